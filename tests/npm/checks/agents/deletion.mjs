// Deleting and aborting sub-agents.

import { setTimeout as sleep } from "node:timers/promises";
import { QUIET_MS, closedAsDeleted, deafen, errorOf, reaches, same, staysAbsent, until } from "./helpers.mjs";

export default {
  async "delete-is-idempotent"(s) {
    const team = await s.far();
    await team.call("remove", ["never"]);
    await team.call("spawn", ["a"]);
    await team.call("remove", ["a"]);
    await team.call("remove", ["a"]);
    same(await (await s.near()).call("children"), [], "children");
  },

  async "delete-closes-sockets-with-1001-and-reason"(s) {
    const [team, one, two] = [await s.far(), await s.near("a"), await s.far("a")];
    await team.call("remove", ["a"]);
    await closedAsDeleted(one);
    await closedAsDeleted(two);
    same(team.log.closes, [], "closes on the parent's socket");
  },

  async "stale-send-does-not-resurrect"(s) {
    const [team, a] = [await s.far(), await s.near("a")];
    deafen(a);
    await team.call("remove", ["a"]);
    same(a.send("straggler"), true, "the frame was written");
    a.setState({ count: 7 });
    errorOf(a.call("increment"));
    await staysAbsent(team, "a");
    same((await s.far()).state, { count: 0 }, "parent state (frames must not fall through)");
  },

  async "stale-close-does-not-resurrect"(s) {
    const [team, a] = [await s.far(), await s.near("a")];
    deafen(a);
    await team.call("remove", ["a"]);
    a.close();
    a.log.wires[0].resume();
    await staysAbsent(team, "a");
  },

  async "self-destroy-closes-sockets-and-drops-the-row"(s) {
    const [team, watcher, quitter] = [await s.far(), await s.near("a"), await s.far("a")];
    errorOf(quitter.call("quit")); // a reply is optional
    await closedAsDeleted(watcher);
    await closedAsDeleted(quitter);
    await until(async () => !(await team.call("has", ["a"])), "the row to go");
    await staysAbsent(team, "a");
  },

  async "delete-closes-and-wipes-descendants"(s) {
    const [team, b, c] = [await s.far(), await s.near("a", "b"), await s.near("a", "b", "c")];
    await c.call("increment");
    await team.call("remove", ["a"]);
    await closedAsDeleted(b);
    await closedAsDeleted(c);
    await staysAbsent(team, "a");
    same(await (await s.near("a")).call("children"), [], "children of the new a");
    same((await s.near("a", "b", "c")).state, { count: 0 }, "state of the new c");
  },

  async "nested-delete-spares-the-ancestors"(s) {
    const [a, b] = [await s.far("a"), await s.near("a", "b")];
    await a.call("increment");
    await a.call("remove", ["b"]);
    await closedAsDeleted(b);
    await staysAbsent(a, "b");
    same(await a.call("increment"), 2, "increment on a");
  },

  async "delete-spares-a-sibling-with-a-common-prefix"(s) {
    const [team, a] = [await s.far(), await s.near("a")];
    const spared = [await s.near("ab"), await s.near("ab", "a")];
    for (const client of spared) await client.call("increment");
    await team.call("remove", ["a"]);
    await closedAsDeleted(a);
    await sleep(QUIET_MS);
    for (const client of spared) same(await client.call("increment"), 2, "increment");
    same(await team.call("children"), ["ab"], "children");
  },

  async "abort-keeps-row-state-and-socket"(s) {
    const [team, a] = [await s.far(), await s.near("a")];
    await a.call("increment");
    await reaches(a, 1);
    await team.call("interrupt", ["a"]);
    same(await team.call("has", ["a"]), true, "has after abort");
    await sleep(QUIET_MS);
    same(a.log.closes, [], "closes after abort");
    same(await a.call("increment"), 2, "increment on the same socket");
  },

  async "recreate-gives-fresh-state"(s) {
    const [team, old] = [await s.far(), await s.near("a")];
    await old.call("increment");
    await team.call("remove", ["a"]);
    const fresh = await s.near("a");
    same(fresh.state, { count: 0 }, "state after recreation");
    await sleep(QUIET_MS); // a late deletion notice must not hit the new socket
    same(await fresh.call("increment"), 1, "increment");
    same(await team.call("has", ["a"]), true, "has");
  },
};
