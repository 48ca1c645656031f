// Rules for the whole page that keep a click or a key from acting on something that was not chosen.

/** A double click or a held key presses once. By the second press, another button may be in that place. */
export function ignoreRepeatedPresses() {
  const isOnButton = (event) => Boolean(event.target.closest?.("button"));
  let beganOnButton = false;

  function ignore(event) {
    event.preventDefault();
    event.stopPropagation();
  }

  function onMouse(event) {
    if (event.type === "mousedown" && event.detail === 1) beganOnButton = isOnButton(event);
    if (event.detail > 1 && (beganOnButton || isOnButton(event))) ignore(event);
  }

  for (const type of ["mousedown", "click"]) addEventListener(type, onMouse, true);
  // Enter on Deny moves the focus to a form, which a repeat would submit.
  const onKey = (event) =>
    event.repeat && event.key === "Enter" && !event.target.matches("textarea") && ignore(event);
  addEventListener("keydown", onKey, true);
}

/** When the focused control is removed, focus its nearest remaining container, and never the next button. */
export function keepFocusNearby() {
  let [focused, containers] = [null, []];
  addEventListener("focusin", (event) => {
    focused = event.target;
    containers = event.composedPath().filter((node) => node.getAttribute?.("tabindex") === "-1");
  });
  new MutationObserver(() => {
    if (focused?.isConnected === false && document.activeElement === document.body)
      containers.find((node) => node.isConnected)?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
