// Connecting, state and RPC.

import { setTimeout as sleep } from "node:timers/promises";
import { QUIET_MS, WAIT_MS, errorOf, reaches, same, until } from "./helpers.mjs";

export default {
  async "root-is-ready-with-identity-and-state"(s) {
    const team = await s.near();
    same(team.log.atReady, { name: s.team, agent: "team", state: { count: 0 } }, "at ready");
  },

  async "connect-creates-sub-agent-and-names-the-leaf"(s) {
    const team = await s.far();
    same(await team.call("has", ["a"]), false, "has before connect");
    const leaf = await s.near("a", "b");
    same(leaf.log.atReady, { name: "b", agent: "member", state: { count: 0 } }, "at ready");
    same(await team.call("children"), ["a"], "children of the team");
    same(await (await s.far("a")).call("children"), ["b"], "children of a");
  },

  async "rpc-returns-result-and-pushes-state-to-all"(s) {
    const [watcher, caller] = [await s.near("a"), await s.far("a")];
    same(await caller.call("increment"), 1, "first increment");
    same(await caller.stub.increment(), 2, "second increment");
    await reaches(caller, 2);
    await reaches(watcher, 2);
  },

  async "client-state-is-stored-and-not-echoed-to-sender"(s) {
    const [peer, sender] = [await s.near("a"), await s.far("a")];
    sender.setState({ count: 41 });
    await reaches(peer, 41);
    await sleep(QUIET_MS);
    same(
      sender.log.pushes.filter((state) => state.count === 41),
      [],
      "pushes to the sender",
    );
    same(await peer.call("increment"), 42, "increment after setState");
  },

  async "rpc-errors-reject-and-leave-the-socket-usable"(s) {
    const a = await s.near("a");
    same(await errorOf(a.call("fail")), "nope", "error text");
    same(await errorOf(a.call("absent")), "Method absent does not exist", "error text");
    same(await a.call("increment"), 1, "call after the errors");
  },

  async "streaming-rpc-delivers-chunks-then-result"(s) {
    for (const client of [await s.near(), await s.near("a")]) {
      const seen = [];
      const stream = { onChunk: (n) => seen.push(n), onDone: (last) => seen.push({ last }) };
      same(await client.call("count_to", [4], { stream, timeout: WAIT_MS }), "done", "result");
      same(seen, [1, 2, 3, 4, { last: "done" }], "callbacks");
    }
  },

  async "plain-frames-reach-the-handler"(s) {
    const [a, peer] = [await s.near("a"), await s.far("a")];
    for (const text of ["hello", '{"type":"custom"}', "null"]) {
      a.send(text);
      await until(() => a.log.texts.includes(`echo:${text}`), `the echo of ${text}`);
    }
    same(
      peer.log.texts.filter((text) => text.startsWith("echo:")),
      [],
      "echoes seen by a peer",
    );
  },

  async "state-pushes-stay-within-one-agent"(s) {
    const others = [await s.near(), await s.near("b"), await s.near("a", "x")];
    const a = await s.near("a");
    await (await s.far("a")).call("increment");
    await reaches(a, 1);
    await sleep(QUIET_MS);
    same(
      others.map((c) => c.state.count),
      [0, 0, 0],
      "parent, sibling and child counts",
    );
  },

  async "spawn-is-idempotent-and-lists-in-creation-order"(s) {
    const [reader, writer] = [await s.near(), await s.far()];
    for (const name of ["z", "a", "m", "z"]) {
      await writer.call("spawn", [name]);
      await sleep(5);
    }
    same(await reader.call("children"), ["z", "a", "m"], "children");
    same([await reader.call("has", ["a"]), await reader.call("has", ["q"])], [true, false], "has");
  },

  async "encoded-names-round-trip"(s) {
    const name = "a/b c?é#1";
    const [team, member] = [await s.far(), await s.near(name)];
    same(member.name, name, "identity");
    same(await team.call("children"), [name], "children");
  },
};
