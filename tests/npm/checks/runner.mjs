// Runs named cases a few at a time, prints a line for each, and exits with 1 if any failed.
// ONLY, in the environment, selects the cases whose names contain it.

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const AT_ONCE = 4;
const CASE_MS = 40_000;

/** Each case is given `makeSubject(name, signal)`. The signal fires when that case ends. */
export async function runCases(cases, makeSubject) {
  const queue = Object.entries(cases).filter(([name]) => name.includes(process.env.ONLY ?? ""));
  const total = queue.length;
  let failed = 0;

  async function runOne(name, body) {
    const stop = new AbortController();
    const late = sleep(CASE_MS, null, { signal: stop.signal }).then(() => {
      throw new Error(`no result after ${CASE_MS} ms`);
    });
    try {
      await Promise.race([late, body(makeSubject(name, stop.signal))]);
      console.log(`ok   ${name}`);
    } catch (error) {
      failed += 1;
      console.log(`FAIL ${name}: ${error?.stack ?? error}`);
    }
    stop.abort();
  }

  async function work() {
    while (queue.length) await runOne(...queue.shift());
  }

  setMaxListeners(0);
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  process.stdout.write(`${total - failed} passed, ${failed} failed\n`, () => process.exit(failed || !total ? 1 : 0));
}
