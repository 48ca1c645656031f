// Assertions, and readers of the SDK's state, that the cases share.

import assert from "node:assert/strict";

export const { ok, deepEqual: eq } = assert;
export const plain = (value) => JSON.parse(JSON.stringify(value));
/** Assert the listed fields only. An expected `undefined` means the field must be absent. */
export const has = (actual, expected) =>
  eq(Object.fromEntries(Object.keys(expected).map((key) => [key, actual?.[key]])), expected);
export const failure = (promise) =>
  promise.then(
    () => assert.fail("expected a rejection"),
    (error) => error,
  );
export const words = (n) => Array.from({ length: n }, (_, i) => `w${i} `).join("");
export const user = (body, attachments) => ({ kind: "user", body, attachments });
export const partsOf = (message, type) => message?.parts.filter((part) => part.type === type) ?? [];
export const textOf = (message) =>
  partsOf(message, "text")
    .map((part) => part.text)
    .join("");
export const answerIn = (state) => state?.messages.findLast((message) => message.role === "assistant");
export const settlementOf = (state, receipt) => state?.settlements.find((s) => s.submissionId === receipt.submissionId);
export const positioned = (chunks) => chunks.filter((chunk) => chunk.type !== "stream-checkpoint");
export const ascending = (chunks) =>
  chunks
    .map((c) => c.position)
    .every((p, i, all) => !i || (p.batch - all[i - 1].batch || p.index - all[i - 1].index) > 0);

/** Assert an error response: its status, its envelope and the envelope's type. */
export async function refused(request, status, type, label = "") {
  const response = await request;
  const { error } = await response.json().catch(() => ({}));
  eq(
    [label, response.status, error?.type, typeof error?.message, typeof error?.details],
    [label, status, type, "string", "string"],
  );
  return { error, headers: response.headers };
}

export const isTime = (value) => typeof value === "string" && /^\d{4}-\d\d-\d\dT.+(Z|[+-]\d\d:\d\d)$/.test(value);
