// What a case is given: clients on either replica, each with a log of what it saw.

import { randomUUID } from "node:crypto";
import { AgentClient } from "agents/client";
import WebSocket from "ws";
import { WAIT_MS, show, until } from "./helpers.mjs";

const [NEAR, FAR = NEAR] = process.argv.slice(2);

/** One case's private Team and every client opened on it. */
export class Scene {
  team = `check-${randomUUID()}`;
  clients = [];

  /**
   * Connect to the Member at `chain` (names, outermost first; [] is the Team).
   * Reconnection is off unless asked for, so that it cannot blur what a case measures.
   */
  async open(host, chain, { reconnect = false } = {}) {
    const log = { wires: [], closes: [], texts: [], pushes: [], atReady: null };
    const query = process.env.TOKEN ? { token: process.env.TOKEN } : {};
    const client = new AgentClient({
      host,
      protocol: "ws",
      agent: "Team",
      name: this.team,
      // The same suffix that useAgent({ sub }) builds.
      path: chain.map((name) => `sub/member/${encodeURIComponent(name)}`).join("/") || undefined,
      query,
      WebSocket: class extends WebSocket {
        constructor(url, protocols) {
          // Some servers send the close frame but keep TCP open for seconds; do not wait for that.
          super(url, protocols, { closeTimeout: 250 });
          log.wires.push(this);
          this.on("error", (error) => (log.error = error.message));
          this.on("close", (code, reason) => log.closes.push({ code, reason: String(reason) }));
        }
      },
      defaultCallTimeout: WAIT_MS,
      minReconnectionDelay: 50,
      maxReconnectionDelay: 100,
      maxRetries: 20,
      shouldReconnectOnClose: () => reconnect,
      onIdentity: (name, agent) => (log.atReady = { name, agent, state: client.state }),
      onStateUpdate: (state, source) => source === "server" && log.pushes.push(state),
    });
    client.log = log;
    client.addEventListener("message", (event) => log.texts.push(event.data));
    this.clients.push(client);
    await until(() => {
      if (log.closes.length) throw new Error(`connect failed: ${log.error ?? show(log.closes[0])}`);
      return client.identified && client.state !== undefined;
    }, "identity and state frames");
    return client;
  }

  near(...chain) {
    return this.open(NEAR, chain);
  }

  reconnecting(...chain) {
    return this.open(NEAR, chain, { reconnect: true });
  }

  far(...chain) {
    return this.open(FAR, chain);
  }

  end() {
    for (const client of this.clients) {
      client.close();
      for (const wire of client.log.wires) wire.resume();
    }
  }
}
