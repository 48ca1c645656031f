// A chat stays at its end as it grows, unless that would move what the reader is looking at or pressing.

import { recall, remember } from "../place.js";
import { useLayoutEffect, useRef, useState } from "../ui.js";

const OPEN_REQUEST = ".approval:not(.closed)";
const STILL_AFTER_PRESS_MS = 1000;
const NEAR_END_PX = 24;

/** `box` is a ref for the scrolling element. `firstId` names the first message, once there is a transcript. */
export function useChatScroll(isFilled, firstId) {
  const box = useRef();
  const [keptTop] = useState(() => recall("chat"));
  const state = useRef({ isFollowing: keptTop == null, requests: [] }).current;

  function follow() {
    if (state.stillness || !box.current) return;
    const earlier = state.requests;
    state.requests = [...box.current.querySelectorAll(OPEN_REQUEST)];
    if (earlier.some((card) => state.requests.includes(card))) return;
    if (earlier.length) holdStill();
    else if (state.isFollowing) box.current.scrollTop = box.current.scrollHeight;
  }

  function holdStill() {
    clearTimeout(state.stillness);
    state.stillness = setTimeout(() => {
      state.stillness = undefined;
      follow();
    }, STILL_AFTER_PRESS_MS);
  }

  useLayoutEffect(() => {
    if (!isFilled) return;
    const [element, leaving] = [box.current, new AbortController()];
    if (keptTop != null) element.scrollTop = keptTop;
    let lastTop = element.scrollTop;

    function onScroll() {
      const isAtEnd = element.scrollHeight - element.clientHeight - element.scrollTop < NEAR_END_PX;
      state.isFollowing = isAtEnd || (state.isFollowing && element.scrollTop >= lastTop);
      lastTop = element.scrollTop;
      remember("chat", state.isFollowing ? undefined : lastTop);
    }

    element.addEventListener("scroll", onScroll, { signal: leaving.signal });
    element.addEventListener("click", ({ target }) => target.closest("button") && holdStill(), {
      capture: true,
      signal: leaving.signal,
    });
    const resizes = new ResizeObserver(follow);
    for (const each of [element, element.firstElementChild]) resizes.observe(each);
    follow();
    return () => {
      leaving.abort();
      resizes.disconnect();
    };
  }, [isFilled]);

  useLayoutEffect(() => {
    const { element, top } = state.anchor ?? {};
    if (element?.isConnected) box.current.scrollTop += element.getBoundingClientRect().top - top;
    state.anchor = undefined;
  }, [firstId]);

  return {
    box,
    /** Hold the first message where it is while earlier ones are put above it. */
    anchor() {
      const element = box.current.querySelector(".message");
      Object.assign(state, {
        isFollowing: false,
        anchor: { element, top: element?.getBoundingClientRect().top },
      });
    },
    toEnd() {
      clearTimeout(state.stillness);
      Object.assign(state, { isFollowing: true, requests: [], stillness: undefined });
      box.current?.scrollTo(0, box.current.scrollHeight);
    },
  };
}
