// Assertions and waits that the cases share.

import { setTimeout as sleep } from "node:timers/promises";
import { inspect, isDeepStrictEqual } from "node:util";

export const WAIT_MS = 15_000; // The longest wait for something that should happen.
export const QUIET_MS = 400; // How long to watch for something that should not.
const DELETED = { code: 1001, reason: "Sub-agent deleted" };

export const show = (value) => inspect(value, { breakLength: Infinity, compact: true, depth: 4 });

export function same(actual, expected, what) {
  if (!isDeepStrictEqual(actual, expected)) {
    throw new Error(`${what}: expected ${show(expected)}, got ${show(actual)}`);
  }
}

export async function until(test, what) {
  const deadline = Date.now() + WAIT_MS;
  while (!(await test())) {
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`);
    await sleep(15);
  }
}

export async function staysAbsent(parent, name) {
  const deadline = Date.now() + QUIET_MS;
  do {
    same(await parent.call("has", [name]), false, `has(${show(name)}) after deletion`);
    await sleep(40);
  } while (Date.now() < deadline);
}

export async function closedAsDeleted(client) {
  await until(() => client.log.closes.length, "the server to close the socket");
  same(client.log.closes[0], DELETED, "close frame");
}

export async function reaches(client, count) {
  await until(() => client.state?.count === count, `state {count: ${count}}`);
}

/** Stop reading: the client misses the server's close frame and can still write. */
export const deafen = (client) => client.log.wires.at(-1).pause();

/** Wait until a reconnecting client has either given up or been let back in. */
export async function reconnectOutcome(client) {
  await until(() => client.log.closes.length, "the first socket to close");
  await until(
    () => client.connectionError || (client.log.wires.length > 1 && client.identified),
    "the reconnect to be decided",
  );
}

export const errorOf = (promise) =>
  promise.then(
    () => null,
    (error) => error.message,
  );
