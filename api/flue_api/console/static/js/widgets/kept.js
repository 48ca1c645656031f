// Cards that hold their places, so that no button moves under a pointer that is about to press.

import { useLayoutEffect, useReducer, useRef, useState } from "../ui.js";

const STEADY_MS = 2000;

/**
 * Every item seen so far as `{key, item, isGone}`, in the order in which they came.
 * With `holdsNew`, later ones are only counted in `held`, until `showHeld()`.
 */
export function useKept(items, keyOf, holdsNew = false) {
  const present = new Map(items.map((item) => [keyOf(item), item]));
  const [kept] = useState(() => new Map(present));
  const [, redraw] = useReducer((count) => count + 1, 0);
  for (const [key, item] of present) if (kept.has(key) || !holdsNew) kept.set(key, item);

  function showHeld() {
    for (const [key, item] of present) kept.set(key, item);
    redraw();
  }

  return {
    cards: [...kept].map(([key, item]) => ({ key, item, isGone: !present.has(key) })),
    held: [...present.keys()].filter((key) => !kept.has(key)).length,
    showHeld,
  };
}

/** A ref for a card that does not shrink when it closes, which would pull the next one up. */
export function useKeptHeight(isClosed) {
  const [card, height] = [useRef(), useRef(0)];
  useLayoutEffect(() => {
    if (isClosed) return void (card.current.style.minHeight = `${height.current}px`);
    const measure = () => (height.current = card.current.getBoundingClientRect().height);
    const resizes = new ResizeObserver(measure);
    card.current.style.minHeight = "";
    measure();
    resizes.observe(card.current);
    return () => resizes.disconnect();
  }, [isClosed]);
  return card;
}

/**
 * For a list that reorders itself, or grows at its top. While the pointer moves over the element that is given
 * `onPointerMove`, the items keep their order, and only those that belong at the end are added.
 */
export function useSteadyOrder(items, keyOf) {
  const [held, setHeld] = useState();
  const timer = useRef();

  function onPointerMove() {
    if (!held) setHeld(items);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => setHeld(undefined), STEADY_MS);
  }

  if (!held?.length) return { items, onPointerMove };
  const [now, heldKeys] = [new Map(items.map((item) => [keyOf(item), item])), new Set(held.map(keyOf))];
  const later = items.slice(items.findLastIndex((item) => heldKeys.has(keyOf(item))) + 1);
  return { items: [...held.map((item) => now.get(keyOf(item)) ?? item), ...later], onPointerMove };
}
