// What a button sets off.

import { outages } from "../outage.js";
import { refresh } from "../resources.js";
import { useEffect, useRef, useState } from "../ui.js";

/** `{run, isRunning, result, error}`. It runs once at a time, and the page is refreshed after. */
export function useAction(action) {
  const [state, setState] = useState({ isRunning: false });
  const isBusy = useRef(false);

  async function run(...args) {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ isRunning: true });
    const outcome = await action(...args).then(
      (result) => ({ result }),
      (error) => ({ error }),
    );
    isBusy.current = false;
    setState({ isRunning: false, ...outcome });
    refresh();
  }

  useEffect(() => {
    if (!state.error?.isOutage) return;
    // Once the server is back, the page itself shows whether the action took effect.
    const clear = () => setState({ isRunning: false });
    outages.addEventListener("end", clear);
    return () => outages.removeEventListener("end", clear);
  }, [state.error]);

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
