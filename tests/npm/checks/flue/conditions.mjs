// Conditions on a send: the uid and the idempotency key.

import { eq, failure, has, refused, textOf, user, words } from "./helpers.mjs";

export default {
  async "uid-create-only"(t) {
    const { uid } = await t.ask("hello", { uid: null });
    const error = await failure(t.send("again", { uid: null }));
    has(error, { name: "FlueApiError", status: 409 });
    eq([error.body.error.type, error.body.error.meta?.uid], ["agent_instance_exists", uid]);
  },

  async "uid-continue-only"(t) {
    await refused(t.post({ ...user("early"), uid: "nobody" }), 404, "agent_instance_not_found");
    await refused(t.raw(""), 404, "stream_not_found");
    const { uid } = await t.ask("one");
    await refused(t.post({ ...user("wrong"), uid: "nobody" }), 404, "agent_instance_not_found");
    await refused(t.post({ ...user("both"), uid, initialData: {} }), 400, "invalid_request");
    eq((await t.ask("two", { uid })).uid, uid);
    eq((await t.history()).messages.filter((m) => m.role === "user").map(textOf), ["one", "two"]);
  },

  async "idempotent-replay"(t) {
    const send = () => t.send(`tokens=2 tag=${t.id}`, { idempotencyKey: "order-1" });
    const first = await send();
    await t.wait(first);
    const replay = await send();
    has(first, { deduplicated: undefined });
    has(replay, { submissionId: first.submissionId, uid: first.uid, deduplicated: true });
    eq((await t.read(replay)).text, words(2));
    eq([(await t.model()).requests, (await t.history()).messages.length], [1, 2]);
  },

  async "idempotency-conflict"(t) {
    const { submissionId } = await t.ask("one", { idempotencyKey: "k" });
    const { error } = await refused(t.post({ ...user("two"), idempotencyKey: "k" }), 409, "submission_conflict");
    eq(error.meta?.submissionId, submissionId);
  },
};
