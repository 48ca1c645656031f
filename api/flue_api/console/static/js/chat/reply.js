// An agent's reply, and each kind of part that it can hold.

import { duration, readablePath } from "../format.js";
import { html, useRef } from "../ui.js";
import { Disclosure } from "../widgets/disclosure.js";
import { Icon } from "../widgets/icon.js";
import { useKept } from "../widgets/kept.js";
import { Badge, Countdown, FinishReason, Time } from "../widgets/labels.js";
import { Markdown } from "../widgets/markdown.js";
import { Value } from "../widgets/value.js";
import { requestKey, verdict } from "./answers.js";
import { Approval } from "./approval.js";
import { Attachment } from "./attachments.js";
import { DataPart } from "./message.js";
import { RedoButton } from "./redo.js";
import { joinedParts } from "./transcript.js";

/** These describe the reply as it is now, so they go at its end, however early they first came. */
const STATUS_PARTS = ["data-approvals", "data-delay", "data-partial-output"];

/** Shows the parts `from` one index `to` another. The piece with no `to` is the reply's end. */
export function Reply({ message, from, to, instance, answered }) {
  const isEnd = to === undefined;
  const [open, delay, partialOutput] = STATUS_PARTS.map((type) =>
    isEnd ? message.parts.find((part) => part.type === type)?.data : undefined,
  );
  const requests = open ?? [];
  const { cards } = useKept(requests, requestKey);
  const parts = joinedParts(message).filter(
    ({ type, index }) => index >= from && (isEnd || index < to) && !STATUS_PARTS.includes(type),
  );
  // A card stays after the parts that there were when it came.
  const places = useRef({}).current;
  for (const { key } of cards) places[key] ??= message.parts.length - 0.5;

  function part(each) {
    const isOwn = ({ toolCallId, submissionId }) =>
      toolCallId === each.toolCallId && submissionId === message.submissionId;
    const call = {
      isAsking: requests.some(isOwn),
      isParked: requests.length > 0,
      answer: answered?.findLast(isOwn),
    };
    return [each.index, html`<${Part} key=${each.index} part=${each} ...${{ call, instance }} />`];
  }

  function card({ key, item: request, isGone }) {
    const view = html`<${Approval} ...${{ key, request, isGone, answered }} at=${instance}>
      ${request.path !== instance.path && html`<small class="muted">From ${readablePath(request.path)}</small>`}
    <//>`;
    return [places[key], view];
  }

  const body = [...parts.map(part), ...cards.map(card)].sort(([one], [other]) => one - other);
  if (!body.length && !isEnd) return null;
  return html`<article class="message from-agent" aria-label="Reply">
    <header>
      <${Icon} name="bot" /><strong>${instance.agent}</strong>
      ${!from && html`<${Time} at=${message.timestamp} />`}
      <${RedoButton} submissionId=${message.submissionId} instance=${instance} />
    </header>
    ${body.map(([, view]) => view)}
    ${partialOutput != null && html`<${Value} label="output so far" value=${partialOutput} />`}
    ${delay && html`<${Delay} ...${delay} />`}
    ${isEnd && html`<${FinishReason} reason=${message.metadata?.finishReason} />`}
  </article>`;
}

function Delay({ message, tries, retryAt }) {
  return html`<div class="notice warn" role="status">
    <${Icon} name="clock" />
    <div>${message} Try ${tries + 1} starts <${Countdown} to=${retryAt} />.</div>
  </div>`;
}

function Part({ part, call, instance }) {
  const isStreaming = part.state === "streaming";
  switch (part.type) {
    case "text":
      return html`<${Markdown} text=${part.text} isStreaming=${isStreaming} />`;
    case "reasoning": {
      const summary = html`<${Icon} name="brain" /><strong>${isStreaming ? "Thinking…" : "Reasoning"}</strong>
        <span class="clipped grow muted">${part.text.slice(0, 200)}</span>`;
      return html`<${Disclosure} kind="step" summary=${summary}><${Markdown} text=${part.text} /><//>`;
    }
    case "dynamic-tool":
      return html`<${ToolCall} part=${part} ...${call} />`;
    case "file":
      return html`<${Attachment} part=${part} at=${instance} />`;
    default:
      return html`<${part.type.startsWith("data-map-") ? MapProgress : DataPart} part=${part} />`;
  }
}

function MapProgress({ part: { type, data } }) {
  const { total, done, failed } = data ?? {};
  return html`<label class="check muted">
    <progress max=${total} value=${done}></progress>
    ${type.replace("data-map-", "")}: ${done} of ${total} done${failed > 0 && `, ${failed} failed`}
  </label>`;
}

function ToolCall({ part, isAsking, answer, isParked }) {
  const { toolName, state, input, originalInput, edited, output, errorText, durationMs } = part;
  const errorLabel = part.denied ? "Told to the model" : "Error";
  const summary = html`<${Icon} name="wrench" /><code>${toolName}</code>
    <span class="clipped grow muted mono">${JSON.stringify(input ?? {}).slice(0, 200)}</span>
    ${durationMs != null && html`<small class="muted">${duration(durationMs / 1000)}</small>`}
    ${edited && html`<${Badge} status="edited" />`}
    <${Badge} status=${statusOf(part, isAsking, isParked, answer)} />`;
  return html`<${Disclosure} kind="step" summary=${summary}>
    ${answer && html`<p class="muted">${verdict(answer)} · <${Time} at=${answer.at} /></p>`}
    <${Value} label="Input" value=${input} />
    ${edited && html`<${Value} label="Input before the edit" value=${originalInput} />`}
    ${state === "output-available" && html`<${Value} label="Output" value=${output} />`}
    ${state === "output-error" && html`<${Value} label=${errorLabel} value=${errorText} />`}
  <//>`;
}

/** An answered call does not start, and gets no result, until its reply's other requests are answered too. */
function statusOf({ state, denied, expired }, isAsking, isParked, answer) {
  if (state === "output-available") return "completed";
  if (isAsking) return "waiting";
  if (expired || answer?.expired) return "expired";
  if (denied || (answer?.approved === false && answer.kind !== "interrupted")) return "denied";
  if (state === "output-error") return "failed";
  if (!isParked) return "running";
  return answer?.approved ? "approved" : "waiting";
}
