// Over HTTP/1.1 a browser opens six connections to a server, for all of its tabs together.
// So only the tab that was used last holds a stream open, and the others poll.

const otherTabs = new BroadcastChannel("flue.stream");
let turn = new AbortController();
turn.abort();

otherTabs.onmessage = () => turn.abort();
document.addEventListener("visibilitychange", () => document.hidden && turn.abort());

function takeTurn() {
  if (document.hidden || !turn.signal.aborted) return;
  turn = new AbortController();
  otherTabs.postMessage("taken");
}

/** Take the turn now, and whenever this tab is used, until `signal` aborts. */
export function wantTurn(signal) {
  takeTurn();
  for (const type of ["focus", "pointerdown", "keydown", "visibilitychange"])
    addEventListener(type, takeTurn, { signal });
}

/** A signal that is aborted once this tab may no longer hold a stream. */
export const currentTurn = () => turn.signal;
