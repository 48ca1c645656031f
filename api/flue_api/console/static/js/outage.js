// Whether the server is away. Every read reports here, so that one banner speaks for them all.

import { useEffect, useState } from "./ui.js";

const failingReads = new Map();

/** Fires "change" when an outage begins or ends, and "end" when it ends. */
export const outages = new EventTarget();

const current = () => failingReads.values().next().value;

/** Note how the read named by `reader` went. A reader that goes away reports no error. */
export function reportRead(reader, error) {
  const before = current();
  if (error?.isOutage) failingReads.set(reader, error);
  else failingReads.delete(reader);
  if (before === current()) return;
  outages.dispatchEvent(new Event("change"));
  if (!current()) outages.dispatchEvent(new Event("end"));
}

/** The error of a read that is still failing, if any is. */
export function useOutage() {
  const [error, setError] = useState(current);
  useEffect(() => {
    const update = () => setError(current());
    update();
    outages.addEventListener("change", update);
    return () => outages.removeEventListener("change", update);
  }, []);
  return error;
}
