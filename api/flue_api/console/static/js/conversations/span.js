// One bar of a timeline: a model request, a tool call, a step or a sub-agent's work.

import { duration, secondsBetween, spending } from "../format.js";
import { pretty } from "../json.js";
import { useResource } from "../resources.js";
import { conversationLink } from "../router.js";
import { html } from "../ui.js";
import { Cause } from "../widgets/cause.js";
import { Disclosure } from "../widgets/disclosure.js";
import { Icon } from "../widgets/icon.js";
import { Loaded } from "../widgets/states.js";
import { Value } from "../widgets/value.js";

const ICONS = { model: "brain", tool: "wrench", step: "circle-check", wait: "clock" };

/** `share` gives a moment's place on the axis, from 0 to 1. */
export function Span({ span, share, submissionId }) {
  const { kind, name, status, startedAt, firstTokenAt, endedAt, retryAt, usage, cause, child, request } =
    span;
  const [start, end] = [share(startedAt), share(endedAt)];
  const place = { left: `min(${start * 100}%, 100% - 3px)`, width: `${(end - start) * 100}%` };
  const facts = [
    status,
    firstTokenAt && `first token after ${duration(secondsBetween(startedAt, firstTokenAt))}`,
    retryAt && `next try after ${duration(secondsBetween(endedAt, retryAt))}`,
    usage && spending(usage),
  ]
    .filter(Boolean)
    .join(" · ");
  const summary = html`<span class="span grow" title=${facts}>
    <span class="clipped"><${Icon} name=${child ? "bot" : ICONS[kind]} /> ${name || kind}</span>
    <span class="track" role="img" aria-label=${facts}>
      <span class="bar ${kind} ${status}" style=${place}></span>
    </span>
    <small class="muted align-right">${duration(secondsBetween(startedAt, endedAt))}</small>
    <small class="muted facts">${facts}</small>
  </span>`;
  return html`<${Disclosure} kind="span-row" summary=${summary}>
      <small class="muted all-facts">${facts}</small>
      <${Cause} cause=${cause} />
      ${"result" in span && html`<${Value} label="Result" value=${span.result} />`}
      ${request != null && html`<${Sent} path="/admin/submissions/${submissionId}/requests/${request}" />`}
    <//>
    ${
      child &&
      html`<a class="child clipped"
        href=${conversationLink(child.uid, "timeline", { submission: child.submissionId })}>
      ${child.agent}: ${child.outcome ?? child.status}
    </a>`
    }`;
}

/** One part of a message in Pydantic AI's format. */
function readable({ part_kind: kind, tool_name: tool, content, args }) {
  const body = content ?? args;
  return `[${[kind, tool].filter(Boolean).join(" ")}]\n${typeof body === "string" ? body : pretty(body)}`;
}

const transcribed = (messages) => messages.flatMap((each) => each.parts.map(readable)).join("\n\n");

function Sent({ path }) {
  return html`<${Loaded} resource=${useResource(path, { every: 0 })}>
    ${({ instructions, messages, tools, settings }) =>
      html`${instructions && html`<${Value} label="Instructions" value=${instructions} />`}
        <${Value} label="Messages sent" value=${transcribed(messages)} />
        <${Disclosure} kind="step" summary="As JSON"><${Value} value=${messages} /><//>
        ${tools?.length > 0 && html`<${Value} label="Tools offered" value=${tools} />`}
        ${Object.keys(settings ?? {}).length > 0 && html`<${Value} label="Settings" value=${settings} />`}`}
  <//>`;
}
