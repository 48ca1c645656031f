// What a case is given: one conversation, reached through the SDK or with plain requests.

import { createFlueClient } from "@flue/sdk";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eq, has, plain, positioned, settlementOf, user } from "./helpers.mjs";

const [BASE_URL, MODEL_URL] = process.argv.slice(2);
const { TOKEN } = process.env;

/** One new conversation. Everything it starts ends when `signal` fires. */
export function conversation(id, signal) {
  const url = `${BASE_URL.replace(/\/+$/, "")}/${encodeURIComponent(id)}`;
  const connect = (via = fetch) => createFlueClient({ url, token: TOKEN, fetch: via });
  const t = {
    id,
    url,
    signal,
    connect,
    client: connect(),
    send: (message, more) =>
      t.client.send({ message: typeof message === "string" ? user(message) : message, signal, ...more }),
    wait: (receipt, more) => t.client.wait(receipt, { signal, ...more }),
    read: (receipt) => t.client.read(receipt, { signal }),
    ask: async (message, more) => t.read(await t.send(message, more)),
    history: (more) => t.client.history({ signal, ...more }),
    /** What the model server saw of scripts that carry `tag=${t.id}`. */
    model: async () => (await fetch(new URL(`/calls?tag=${id}`, MODEL_URL), { signal })).json(),
    raw: (path, init = {}) =>
      fetch(url + path, {
        signal,
        ...init,
        headers: { ...(TOKEN && { authorization: `Bearer ${TOKEN}` }), ...init.headers },
      }),
    post: (body, type = "application/json", path = "") =>
      t.raw(path, {
        method: "POST",
        headers: { "content-type": type },
        body: typeof body === "string" ? body : JSON.stringify(body),
      }),
    async until(probe) {
      for (;;) {
        const value = await probe();
        if (value) return value;
        await sleep(40, null, { signal });
      }
    },
    /** Read plain update pages from `offset` up to the head. */
    async updates(offset) {
      const chunks = [];
      for (let page = 0; page < 500; page++) {
        const response = await t.raw(`?view=updates&offset=${offset}`);
        eq(response.status, 200);
        chunks.push(...positioned(await response.json()));
        offset = response.headers.get("stream-next-offset");
        if (response.headers.has("stream-up-to-date")) return { chunks, offset };
      }
      assert.fail("the update pages never reached the head");
    },
    /** Start observe(), keeping every state it publishes. */
    watch(options, via) {
      const view = t.connect(via).observe({ signal, ...options });
      const seen = [];
      view.subscribe(() => seen.push(view.getSnapshot()));
      const state = () => view.getSnapshot().conversation;
      return {
        view,
        seen,
        state,
        phase: (name) => t.until(() => view.getSnapshot().phase === name),
        settled: (receipt) => t.until(() => settlementOf(state(), receipt)),
      };
    },
    /** The state that the SDK folded from chunks must equal the server's own snapshot. */
    async agrees(watcher) {
      const { messages, settlements } = await t.history();
      has(plain(watcher.state()), { messages, settlements });
    },
  };
  return t;
}
