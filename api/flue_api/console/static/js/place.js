// How far the reader had got on a page. It belongs to the history entry, so Back and a reload restore it.

import { randomName } from "./random.js";
import { useLayoutEffect, useRef, useState } from "./ui.js";

/** The entry holds only a name, because browsers limit how often its state may be replaced. */
function storageName() {
  if (!history.state?.entry) history.replaceState({ entry: randomName(8) }, "");
  return `flue.place ${history.state.entry}`;
}

const stored = () => JSON.parse(sessionStorage.getItem(storageName()) ?? "{}");

export const recall = (name) => stored()[name];

export function remember(name, value) {
  sessionStorage.setItem(storageName(), JSON.stringify({ ...stored(), [name]: value }));
}

/** A ref for any element inside a scrolling box, whose position is restored once `isFilled`. */
export function useKeptScroll(isFilled) {
  const inside = useRef();
  // Read before the page that is being left can scroll, and so overwrite it.
  const [unrestored] = useState(stored);
  useLayoutEffect(() => {
    if (!isFilled) return;
    const box = inside.current.closest(".scrolls, aside, main");
    const name = `scroll ${box.tagName}`;
    if (name in unrestored) box.scrollTop = unrestored[name];
    delete unrestored[name];
    const save = () => remember(name, box.scrollTop);
    const leaving = new AbortController();
    // A scroll event comes a frame late, by when a click on a link may have changed the entry.
    for (const type of ["scroll", "click"]) box.addEventListener(type, save, { signal: leaving.signal });
    return () => leaving.abort();
  }, [isFilled]);
  return inside;
}
