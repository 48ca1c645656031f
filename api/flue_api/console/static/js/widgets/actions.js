// What a button sets off.

import { refresh } from "../resources.js";
import { useRef, useState } from "../ui.js";

/** `{run, isRunning, error}`. A second click while it runs does nothing, and the page is refreshed after. */
export function useAction(action) {
  const [state, setState] = useState({ isRunning: false });
  const isBusy = useRef(false);

  async function run(...args) {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ isRunning: true });
    const error = await action(...args).then(
      () => undefined,
      (error) => error,
    );
    isBusy.current = false;
    setState({ isRunning: false, error });
    refresh();
  }

  return { ...state, run };
}

/** For `ref`. The `autofocus` attribute works only once in a page's life. */
export function focusOnMount(element) {
  element?.focus();
}

export function download(blob, filename) {
  // Without its own type, an SVG or PDF cannot be opened as a page of this origin.
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
