// Tools, messages that join a reply, and aborts.

import { setTimeout as sleep } from "node:timers/promises";
import { answerIn, eq, failure, has, ok, partsOf, settlementOf, textOf, words } from "./helpers.mjs";

const toolStarted = (t) => t.until(async () => partsOf(answerIn(await t.history()), "dynamic-tool").length);

export default {
  async "tool-parts"(t) {
    await t.ask(`tool=nap:{"seconds":0.2} tool=add:{"a":2,"b":40} tokens=2 tag=${t.id}`);
    const { messages } = await t.history();
    const [nap, add, text] = messages[1].parts;
    eq([messages.length, messages[1].parts.length], [2, 3]);
    has(nap, {
      type: "dynamic-tool",
      toolName: "nap",
      state: "output-available",
      input: { seconds: 0.2 },
      output: "rested",
    });
    has(add, { type: "dynamic-tool", toolName: "add", state: "output-available", input: { a: 2, b: 40 }, output: 42 });
    eq(text, { type: "text", text: words(2), state: "done" });
    ok(nap.durationMs >= 150 && nap.toolCallId !== add.toolCallId, "durationMs and toolCallId");
    ok(
      (await t.model()).last_messages.some((m) => m.role === "tool" && JSON.stringify(m.content).includes("42")),
      "the model never got the result",
    );
  },

  async "tool-error"(t) {
    const receipt = await t.send("tool=boom:{} tokens=2");
    const chunks = [];
    await t.wait(receipt, { onEvent: (chunk) => chunks.push(chunk) });
    const answer = answerIn(await t.history());
    const { toolCallId, errorText } = chunks.find((c) => c.type === "tool-output-error") ?? {};
    ok(errorText && typeof errorText === "string", "no tool-output-error chunk with a text");
    has(answer.parts[0], { toolName: "boom", state: "output-error", toolCallId, errorText, output: undefined });
    eq(textOf(answer), words(2));
  },

  async "join-at-turn-boundary"(t) {
    const host = await t.send('tool=nap:{"seconds":2} tokens=9');
    await toolStarted(t);
    const guest = await t.send("tokens=2");
    eq(
      (await Promise.all([t.read(host), t.read(guest)])).map((reply) => reply.text),
      [words(2), words(2)],
    );
    const history = await t.history();
    eq(
      history.messages.map((m) => [m.role, m.submissionId]),
      [
        ["user", host.submissionId],
        ["assistant", host.submissionId],
        ["user", guest.submissionId],
      ],
    );
    has(settlementOf(history, guest), { outcome: "completed", answeredBySubmissionId: host.submissionId });
  },

  async "abort-while-streaming"(t) {
    const receipt = await t.send(`tokens=600 pace_ms=50 tag=${t.id}`);
    await t.until(async () => textOf(answerIn(await t.history())));
    eq(await t.client.abort(), { aborted: true });
    const error = await failure(t.wait(receipt));
    eq([error.name, error.failure, error.error?.type], ["FlueExecutionError", "aborted", "submission_aborted"]);
    const history = await t.history();
    const [part] = answerIn(history).parts;
    ok(part.state === "done" && part.text && words(599).startsWith(part.text), "the partial text must stay, closed");
    has(history.messages.at(-1), {
      role: "system",
      purpose: "advisory",
      display: "diagnostic",
      settlement: { outcome: "aborted" },
    });
    await t.until(async () => (await t.model()).open === 0);
  },

  async "abort-during-tool"(t) {
    const receipt = await t.send('tool=nap:{"seconds":25}');
    await toolStarted(t);
    eq(await t.client.abort(), { aborted: true });
    eq((await failure(t.wait(receipt))).failure, "aborted");
    eq(
      answerIn(await t.history()).parts.map((part) => part.state),
      ["output-error"],
    );
  },

  async "abort-when-idle"(t) {
    eq(await t.client.abort(), { aborted: false });
    await t.ask("tokens=1");
    await sleep(300);
    eq(await t.client.abort(), { aborted: false });
    eq((await t.ask("tokens=2")).text, words(2));
  },
};
