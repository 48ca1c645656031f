// Cards that hold their places, so that no button moves under a pointer that is about to press.

import { useLayoutEffect, useReducer, useRef, useState } from "../ui.js";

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
    if (isClosed) card.current.style.minHeight = `${height.current}px`;
    else height.current = card.current.getBoundingClientRect().height;
  });
  return card;
}
