// A transcript's messages in reading order, with failures, queued messages and what is happening now.

import { html } from "../ui.js";
import { Empty } from "../widgets/states.js";
import { Activity } from "./activity.js";
import { useAnswered } from "./answers.js";
import { Failure } from "./failure.js";
import { Message } from "./message.js";
import { Reply } from "./reply.js";

const ownerOf = (message) =>
  message.submissionId ?? (message.settlement && message.signal.attributes.submissionId);
const hasPart = (message, type) => message.parts.some((part) => part.type === type);

export function Messages({ instance, transcript, settlements, submissions, unsettled }) {
  const shown = transcript.messages.filter((message) => message.display !== "hidden");
  const entries = inReadingOrder(shown, settlements);
  const answered = useAnswered(
    instance,
    shown.some((each) => hasPart(each, "data-approvals")),
  );
  const lastOf = new Map(entries.map((entry) => [ownerOf(entry.message), entry]));
  // A message enters the transcript only when its turn comes.
  const queued = unsettled.filter((each) => !lastOf.has(each.submissionId));
  const failures = Map.groupBy(
    [...settlements.values()].filter((each) => each.outcome === "failed" && lastOf.has(each.submissionId)),
    (each) => lastOf.get(each.answeredBySubmissionId) ?? lastOf.get(each.submissionId),
  );

  function failure(settlement) {
    const listed = submissions.find((each) => each.submissionId === settlement.submissionId);
    return html`<${Failure} key=${settlement.submissionId} submission=${{ ...listed, ...settlement }}
      isReadOnly=${instance.isReadOnly} />`;
  }

  function view({ key, message, from, to }) {
    if (message.role === "assistant")
      return html`<${Reply} ...${{ key, message, from, to, instance, answered }} />`;
    return message.settlement?.outcome !== "failed" && html`<${Message} ...${{ key, message, instance }} />`;
  }

  if (!shown.length && !queued.length)
    return html`<${Empty} icon="messages-square" title="No messages yet" />`;
  return html`${entries.flatMap((entry) => [view(entry), ...(failures.get(entry) ?? []).map(failure)])}
    ${queued.map(
      ({ submissionId, preview }) =>
        html`<article key=${submissionId} class="message from-user queued" aria-label="Queued">
          <p class="bubble" dir="auto">${preview || "…"}</p>
        </article>`,
    )}
    <div class="activity row">
      ${unsettled[0] && html`<${Activity} submissionId=${unsettled[0].submissionId} instance=${instance} />`}
    </div>`;
}

/**
 * A message that joins a running reply is stored after that reply, which then goes on to answer it.
 * So the reply is split around the message, into entries that show its parts `from` one index `to` another.
 */
function inReadingOrder(messages, settlements) {
  const entries = [];
  let reply;

  function joinedAt({ submissionId, role, unanswered }) {
    const owner = reply?.message.submissionId;
    if (!owner || !submissionId || submissionId === owner || role === "assistant" || unanswered) return;
    const hasJoined =
      !settlements.has(owner) || settlements.get(submissionId)?.answeredBySubmissionId === owner;
    // Without a stored index, the whole reply goes below the message.
    return reply.message.metadata?.joined?.[submissionId] ?? (hasJoined ? reply.from : undefined);
  }

  for (const message of messages) {
    const [entry, at] = [{ key: message.id, message, from: 0 }, joinedAt(message)];
    entries.push(entry);
    if (message.role === "assistant") reply = entry;
    if (at === undefined) continue;
    reply.to = at;
    reply = { key: `after ${message.id}`, message: reply.message, from: at };
    entries.push(reply);
  }
  return entries;
}
