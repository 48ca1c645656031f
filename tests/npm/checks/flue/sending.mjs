// Sending a message and reading its reply.

import assert from "node:assert/strict";
import { eq, has, isTime, ok, partsOf, refused, textOf, user, words } from "./helpers.mjs";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

export default {
  async "admission-receipt"(t) {
    const response = await t.post(user("first_ms=1500"), "application/json", "?ignored=1");
    const receipt = await response.json();
    eq(response.status, 202);
    has(receipt, { streamUrl: t.url, deduplicated: undefined });
    for (const key of ["offset", "submissionId", "uid"]) ok(receipt[key] && typeof receipt[key] === "string", key);
    eq([response.headers.get("location"), response.headers.get("stream-next-offset")], [t.url, receipt.offset]);
    eq((await t.history()).settlements, [], "the conversation must be readable, and unsettled, right after the 202");
    await t.wait(receipt);
  },

  async "read-reply"(t) {
    const receipt = await t.send("tokens=5");
    eq(await t.read(receipt), { text: words(5), data: {}, submissionId: receipt.submissionId, uid: receipt.uid });
  },

  async "read-old-reply-by-id"(t) {
    const first = await t.ask("tokens=2");
    await t.ask("tokens=4");
    eq((await t.read(first.submissionId)).text, words(2));
  },

  async "history-shape"(t) {
    const { submissionId } = await t.ask("tokens=2");
    const history = await t.history();
    const [question, answer] = history.messages;
    has(history, { v: 1, before: undefined });
    eq([history.messages.length, history.settlements.length], [2, 1]);
    has(question, {
      role: "user",
      purpose: "user",
      display: "visible",
      submissionId,
      parts: [{ type: "text", text: "tokens=2", state: "done" }],
    });
    has(answer, {
      role: "assistant",
      purpose: "assistant",
      display: "visible",
      submissionId,
      parts: [{ type: "text", text: words(2), state: "done" }],
    });
    has(history.settlements[0], {
      submissionId,
      outcome: "completed",
      answeredBySubmissionId: submissionId,
      error: undefined,
    });
    ok(
      [question, answer, history.settlements[0]].every((item) => isTime(item.timestamp)),
      "timestamps",
    );
    ok(history.conversationId && question.id && answer.id && question.id !== answer.id, "ids");
  },

  async "model-sees-earlier-turns"(t) {
    await t.ask("tokens=2 marmalade");
    await t.ask(`tokens=1 tag=${t.id}`);
    const sent = (await t.model()).last_messages.filter((m) => m.role === "user" || m.role === "assistant");
    eq(
      sent.map((m) => m.role),
      ["user", "assistant", "user"],
    );
    assert.match(JSON.stringify(sent), /marmalade.*w0 w1/);
  },

  async "unicode-and-nul"(t) {
    const body = 'héllo 世界 👩‍👩‍👧 nul:\u0000 literal:\\u0000 \u2028 "q"\r\n\ndata: x\n\n ';
    await t.ask("tokens=1");
    const watcher = t.watch({ live: "sse" });
    await watcher.phase("live");
    eq((await watcher.settled(await t.send(body))).outcome, "completed");
    eq(textOf((await t.history()).messages[2]), body);
    await t.agrees(watcher);
  },

  async "signal-message"(t) {
    const signal = { tagName: "build", attributes: { branch: "trunk" } };
    const body = `tokens=2 tag=${t.id} finished`;
    const { submissionId, text } = await t.ask({ kind: "signal", type: "ci.done", body, ...signal });
    const [message] = (await t.history()).messages;
    has(message, { role: "system", purpose: "dispatch", display: "diagnostic", submissionId, signal });
    eq([textOf(message), text], [body, words(2)]);
    assert.match(JSON.stringify((await t.model()).last_messages.at(-1)), /<build .*ci\.done.*trunk.*finished/);
  },

  async "image-attachment"(t) {
    const data = PNG.toString("base64");
    await t.ask(user(`tag=${t.id} look`, [{ type: "image", data, mimeType: "image/png", filename: "dot.png" }]));
    const [file] = partsOf((await t.history()).messages[0], "file");
    has(file, { mediaType: "image/png", size: PNG.length, filename: "dot.png", url: t.client.attachmentUrl(file?.id) });
    const response = await t.raw(file.url.slice(t.url.length));
    eq(Buffer.from(await response.arrayBuffer()), PNG);
    has(Object.fromEntries(response.headers), {
      "content-type": "image/png",
      "content-security-policy": "sandbox",
      "x-content-type-options": "nosniff",
    });
    ok(JSON.stringify((await t.model()).last_messages).includes(data), "the model never got the image");
    await refused(t.raw("/attachments/unknown"), 404, "attachment_not_found");
  },
};
