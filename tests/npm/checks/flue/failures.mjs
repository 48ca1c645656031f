// Failures of the model, and requests that are refused.

import { eq, failure, has, ok, refused, settlementOf, user, words } from "./helpers.mjs";

export default {
  async "model-429-is-retried"(t) {
    eq((await t.ask(`fail=429:1 tokens=4 tag=${t.id}`)).text, words(4));
    eq((await t.model()).requests, 2);
    eq(
      (await t.history()).messages.filter((m) => m.display === "visible").map((m) => m.role),
      ["user", "assistant"],
    );
  },

  async "model-400-fails-once"(t) {
    const receipt = await t.send(`fail=400:9 tag=${t.id}`);
    const error = await failure(t.wait(receipt));
    eq(
      [error.name, error.failure, error.error?.type, typeof error.error?.message],
      ["FlueExecutionError", "failed", "operation_failed", "string"],
    );
    has(settlementOf(await t.history(), receipt), { outcome: "failed", error: error.error });
    eq((await t.model()).requests, 1);
    eq((await t.ask("tokens=2")).text, words(2));
  },

  async "missing-conversation"(t) {
    has(await failure(t.history()), { name: "FlueApiError", status: 404 });
    const paths = [
      "",
      "/attachments/x",
      ...["", "&live=long-poll", "&live=sse"].map((live) => `?view=updates&offset=-1${live}`),
    ];
    for (const path of paths) await refused(t.raw(path), 404, "stream_not_found", path);
    eq((await t.raw("", { method: "HEAD" })).status, 404);
  },

  async "bad-bodies"(t) {
    await refused(t.post('{"kind":'), 400, "invalid_json");
    await refused(t.post(user("x"), "text/plain"), 415, "unsupported_media_type");
    await refused(t.post(user("x"), "application/json", "?wait=result"), 400, "invalid_request");
    const signal = { kind: "signal", type: "t", body: "x" };
    const bodies = [
      '"bare string"',
      {},
      user(7),
      { kind: "robot", body: "x" },
      user("x", [{ type: "document", data: "AAAA", mimeType: "text/plain" }]),
      user("x", [{ type: "video", data: "AAAA", mimeType: "video/mp4" }]),
      ...[{ type: "" }, { type: "submission_aborted" }, { tagName: "a b" }, { attributes: { n: 1 } }].map((flaw) => ({
        ...signal,
        ...flaw,
      })),
      ...[{ uid: 7 }, { idempotencyKey: "" }, { idempotencyKey: "k".repeat(257) }].map((flaw) => ({
        ...user("x"),
        ...flaw,
      })),
    ];
    for (const body of bodies) await refused(t.post(body), 400, "invalid_request", JSON.stringify(body).slice(0, 90));
    await refused(t.raw(""), 404, "stream_not_found", "a refused send creates nothing");
  },

  async "bad-queries"(t) {
    await t.ask("tokens=1");
    const queries = [
      "view=other",
      "offset=-1",
      "live=sse",
      "limit=0",
      "limit=1.5",
      "limit=1&limit=2",
      "before=%21",
      "view=updates",
      ...["junk", "-1&offset=-1", "-1&live=yes", "-1&tail=1"].map((rest) => `view=updates&offset=${rest}`),
    ];
    for (const query of queries) await refused(t.raw(`?${query}`), 400, "invalid_request", query);
  },

  async "offset-past-the-head"(t) {
    const receipt = await t.send("tokens=1");
    await t.wait(receipt);
    const offset = "0000000000000000_0000000999999999";
    await refused(t.raw(`?view=updates&offset=${offset}`), 416, "stream_offset_gone");
    await t.wait({ ...receipt, offset }); // on 416 the SDK starts again from -1
  },

  async "wrong-methods"(t) {
    for (const [method, path, allowed] of [
      ["PUT", "", "POST"],
      ["GET", "/abort", "POST"],
      ["POST", "/attachments/x", "GET"],
    ]) {
      const { headers } = await refused(t.raw(path, { method }), 405, "method_not_allowed", `${method} ${path}`);
      ok(headers.get("allow")?.includes(allowed), `Allow must name ${allowed}`);
    }
  },
};
