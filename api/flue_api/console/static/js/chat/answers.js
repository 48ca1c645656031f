// How requests were answered, and by whom.

import { get } from "../api.js";
import { usePolled } from "../resources.js";

/** The answered requests at and under an instance, or undefined until they are read. */
export function useAnswered({ path, tenant }, isWanted) {
  const load = async () =>
    isWanted ? get(`${path}/approvals`, { tenant, query: { status: "answered" } }) : {};
  const { data, error } = usePolled(JSON.stringify([path, tenant, isWanted]), load, 0);
  // A deleted conversation has no answers left to show.
  return data?.approvals ?? (error?.status === 404 ? [] : undefined);
}

/** A model may use one call id again, in the same reply or a later one. */
export const requestKey = ({ submissionId, toolCallId, askedAt }) =>
  `${submissionId} ${toolCallId} ${askedAt}`;

/** An answer in a few words, such as "Denied by ada: too much". */
export function verdict(answer) {
  const by = answer.by?.replace(/^key_[0-9a-f]{21}([0-9a-f]{6})$/, "key …$1");
  const reason = !answer.expired && answer.reason?.replace(/\.$/, "");
  return `${action(answer)}${by ? ` by ${by}` : ""}${reason ? `: ${reason}` : ""}`;
}

function action(answer) {
  const { kind, approved, edited, expired } = answer;
  if (expired) return "Expired with no answer";
  if ("result" in answer || (["result", "client"].includes(kind) && approved)) return "Given a result";
  if (kind === "interrupted") return approved ? "Run again" : "Not run again";
  if (!approved) return "Denied";
  return edited ? "Edited and approved" : "Approved";
}
