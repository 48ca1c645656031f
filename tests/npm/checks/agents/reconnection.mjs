// Clients that reconnect by themselves.

import { closedAsDeleted, errorOf, reconnectOutcome, same, staysAbsent } from "./helpers.mjs";

export default {
  async "auto-reconnect-after-a-network-drop-resumes"(s) {
    const a = await s.reconnecting("a");
    await a.call("increment");
    a.log.wires[0].terminate();
    await reconnectOutcome(a);
    same(a.connectionError, null, "connectionError");
    same(await a.call("increment"), 2, "increment after the reconnect");
  },

  async "auto-reconnect-does-not-resurrect"(s) {
    const [team, a] = [await s.far(), await s.reconnecting("a")];
    await team.call("remove", ["a"]);
    await closedAsDeleted(a);
    await reconnectOutcome(a);
    await staysAbsent(team, "a");
  },

  async "auto-reconnect-after-delete-ends-with-a-terminal-code"(s) {
    const [team, a] = [await s.far(), await s.reconnecting("a")];
    await team.call("remove", ["a"]);
    await reconnectOutcome(a);
    const code = a.connectionError?.code;
    if (!(code === 1008 || (code >= 4000 && code <= 4999))) {
      throw new Error(code ? `retries ran out on code ${code}` : "the client was let back in");
    }
    same(await errorOf(a.call("increment")), "Connection closed", "call after the refusal");
  },
};
