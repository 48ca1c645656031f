// Streams, offsets and pages.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { answerIn, ascending, eq, has, ok, words } from "./helpers.mjs";

const observeBy = (live) => async (t) => {
  await t.ask("tokens=1");
  const modes = new Set();
  const watcher = t.watch(
    { live },
    (url, init) => (modes.add(new URL(url).searchParams.get("live")), fetch(url, init)),
  );
  await watcher.phase("live");
  await watcher.settled(await t.send('tool=add:{"a":1,"b":2} tokens=16 pace_ms=100'));
  const partial = watcher.seen
    .map((s) => answerIn(s.conversation)?.parts[1])
    .filter((part) => part?.state === "streaming");
  ok(
    partial.some((part) => part.text !== words(16)),
    "no partial text was ever visible",
  );
  eq(
    watcher.seen.filter((s) => s.error).map((s) => s.error.message),
    [],
  );
  eq([...modes].filter(Boolean), [live]);
  await t.agrees(watcher);
};

export default {
  async "wait-reports-chunks"(t) {
    await t.ask("tokens=1");
    const receipt = await t.send("tokens=6 pace_ms=10");
    const chunks = [];
    await t.wait(receipt, { onEvent: (chunk) => chunks.push(chunk) });
    assert.match(
      chunks.map((c) => c.type).join(" "),
      /^(message-appended )?message-started (message-delta )+message-completed submission-settled$/,
    );
    eq(
      chunks
        .filter((c) => c.kind === "text")
        .map((c) => c.delta)
        .join(""),
      words(6),
    );
    eq([...new Set(chunks.map((c) => c.conversationId))], [(await t.history()).conversationId]);
  },

  "observe-sse": observeBy("sse"),
  "observe-long-poll": observeBy("long-poll"),
  async "observe-before-creation"(t) {
    const watcher = t.watch({ live: "sse" });
    await watcher.phase("absent");
    const receipt = await t.send("tokens=3 first_ms=200");
    watcher.view.refresh(); // as @flue/react does after its first send
    await watcher.settled(receipt);
    await t.agrees(watcher);
  },

  async "resume-from-offset"(t) {
    await t.ask("tokens=2");
    const early = await t.updates("-1");
    eq([early.chunks[0].type, early.offset], ["conversation-reset", (await t.history()).offset]);
    const { submissionId } = await t.ask("tokens=4");
    const late = await t.updates(early.offset);
    has(late.chunks[0].message, { role: "user", submissionId });
    eq(late.chunks.map((c) => c.delta ?? "").join(""), words(4));
    ok(ascending([...early.chunks, ...late.chunks]), "positions must rise strictly");
    eq(await t.updates(late.offset), { chunks: [], offset: late.offset });
  },

  async "long-poll-waits-for-data"(t) {
    await t.ask("tokens=1");
    const { offset } = await t.history();
    const poll = t.raw(`?view=updates&live=long-poll&offset=${offset}`);
    eq(await Promise.race([poll.then(() => "answered"), sleep(700, "parked")]), "parked");
    const receipt = await t.send("tokens=1");
    const response = await poll;
    eq(response.status, 200);
    assert.notEqual(response.headers.get("stream-next-offset") ?? offset, offset);
    await t.wait(receipt);
  },

  async "sse-framing"(t) {
    await t.ask("tokens=2");
    const { offset, incarnation } = await t.history();
    const response = await t.raw("?view=updates&live=sse&offset=-1");
    assert.match(response.headers.get("content-type"), /^text\/event-stream/);
    let text = "";
    for await (const piece of response.body.pipeThrough(new TextDecoderStream()))
      if (/"upToDate".*\r?\n/.test((text += piece))) break;
    const events = [...text.matchAll(/^event: ?(\w+)\r?\ndata:(.*)$/gm)].map(([, name, data]) => [
      name,
      JSON.parse(data),
    ]);
    const chunks = events.filter(([name]) => name === "data").flatMap(([, data]) => data);
    eq(chunks[0], { type: "stream-checkpoint", incarnation });
    eq([chunks.at(-1).type, events.at(-1)[0]], ["submission-settled", "control"]);
    has(events.at(-1)[1], { streamNextOffset: offset, upToDate: true });
  },

  async "head-and-checkpoint"(t) {
    await t.ask("tokens=1");
    const { offset, incarnation } = await t.history();
    assert.match(offset, /^\d{16}_\d{16}$/);
    for (const [path, method] of [
      ["", "HEAD"],
      ["", "GET"],
      [`?view=updates&offset=${offset}`, "GET"],
    ]) {
      const response = await t.raw(path, { method });
      eq(response.status, 200);
      has(Object.fromEntries(response.headers), {
        "stream-next-offset": offset,
        "stream-up-to-date": "true",
        "cache-control": "no-store",
      });
      if (path) eq(await response.json(), [{ type: "stream-checkpoint", incarnation }]);
    }
  },

  async "history-paging"(t) {
    for (const n of [1, 2, 3]) await t.ask(`tokens=${n}`);
    const { messages, settlements, offset } = await t.history();
    const newest = await t.history({ limit: 2 });
    has(newest, { messages: messages.slice(4), settlements, offset });
    const middle = await t.client.historyBefore(newest.before, { limit: 3 });
    has(middle, { messages: messages.slice(1, 4), settlements: undefined });
    has(await t.client.historyBefore(middle.before, { limit: 3 }), { messages: messages.slice(0, 1), before: null });
    has(await (await t.raw(`?from=${encodeURIComponent(middle.before)}`)).json(), {
      messages: messages.slice(1),
      before: middle.before,
      offset,
    });
    has(await t.history({ limit: 6 }), { messages, before: null });
  },
};
