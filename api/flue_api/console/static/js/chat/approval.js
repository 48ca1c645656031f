// A tool call that waits for a person.

import { post } from "../api.js";
import { useIdentity } from "../identity.js";
import { parseTyped, pretty } from "../json.js";
import { html, useState } from "../ui.js";
import { focusOnMount, useAction } from "../widgets/actions.js";
import { Icon } from "../widgets/icon.js";
import { useKeptHeight } from "../widgets/kept.js";
import { Time } from "../widgets/labels.js";
import { ActionProblem } from "../widgets/states.js";
import { Value } from "../widgets/value.js";
import { requestKey, verdict } from "./answers.js";

// An answer with a `field` first asks for that field's value.
const DENY = {
  label: "Deny",
  approved: false,
  field: "reason",
  prompt: "Reason, which the model is told (optional)",
};
const RESULT = { label: "Give result", field: "result", prompt: "Result, as JSON" };
const KINDS = {
  approval: {
    need: "needs approval",
    answers: [
      { label: "Approve", approved: true },
      { label: "Edit", confirm: "Approve", approved: true, field: "input", prompt: "Arguments, as JSON" },
      DENY,
    ],
  },
  result: { need: "waits for its result", answers: [{ ...RESULT, approved: true }, DENY] },
  client: { need: "waits for the front end that offered it", answers: [{ ...RESULT, approved: true }, DENY] },
  interrupted: {
    need: "was cut off, and may already have taken effect",
    answers: [
      { label: "Run again", approved: true },
      { ...RESULT, approved: false },
      { ...DENY, label: "Skip" },
    ],
  },
};

/**
 * `at` is the instance through which the request was read, since its id is relative to that one.
 * Once it `isGone` from the open requests, the card stays, and looks for its result in `answered`.
 */
export function Approval({ request, at: { path, tenant, isReadOnly }, isGone, answered, children }) {
  const { kind, toolName, toolCallId, requestId, askedBy, metadata } = request;
  const { need, answers } = KINDS[kind];
  const { readonly } = useIdentity();
  const [chosen, choose] = useState();
  const answer = useAction(async ({ approved, field }, text) => {
    const body = { approved, ...(text && { [field]: field === "reason" ? text : parseTyped(text) }) };
    const { by } = await post(`${path}/approvals/${encodeURIComponent(requestId ?? toolCallId)}`, {
      tenant,
      body,
    });
    return { kind, ...body, edited: "input" in body, by };
  });
  const isTooLate = answer.error?.type === "approval_conflict";
  const isClosed = Boolean(answer.result) || isTooLate || (isGone && !answer.isRunning);
  const given = answered?.find((each) => requestKey(each) === requestKey(request)) ?? answer.result;

  const buttons = answers.map(
    (each, at) =>
      html`<button
        class=${at ? "" : "primary"}
        aria-disabled=${answer.isRunning}
        onClick=${() => (each.field ? choose(each) : answer.run(each))}
      >
        ${each.label}
      </button>`,
  );
  const isEditing = !isClosed && chosen?.field === "input";

  function controls() {
    if (isClosed) return html`<${Result} ...${{ given, answered }} refusal=${isTooLate && answer.error} />`;
    if (readonly || isReadOnly) return null;
    return chosen
      ? html`<${AnswerForm} ...${{ request, chosen, answer }} onCancel=${() => choose(undefined)} />`
      : html`<div class="row controls">${buttons}</div>`;
  }

  return html`<article class="card padded stack tight approval ${isClosed ? "closed" : ""}"
    aria-label="${toolName} ${isClosed ? "is closed" : need}" tabindex="-1" ref=${useKeptHeight(isClosed)}>
    <div class="title">
      <strong class="grow"><${Icon} name="hand" /> <code>${toolName}</code> ${isClosed ? "" : need}</strong>
      <small class="muted align-right">
        ${askedBy && `for ${askedBy} · `}<${Time} at=${request.askedAt} />
        ${!isClosed && request.expiresAt && html`, expires <${Time} at=${request.expiresAt} />`}
      </small>
    </div>
    ${children}${!isEditing && html`<${Value} value=${given?.input ?? request.input} />`}
    ${metadata && html`<${Value} label="From the tool" value=${metadata} />`} ${controls()}
    ${!isClosed && html`<${ActionProblem} error=${answer.error} />`}
  </article>`;
}

function Result({ given, answered, refusal }) {
  const said = given ? `${verdict(given)}.` : (refusal?.message ?? (answered && "It is no longer open."));
  return refusal
    ? html`<p class="row controls too-late" role="alert">
        <strong>Your answer came too late.</strong> ${said}
      </p>`
    : html`<p class="title controls" role="status" title=${said}><span class="clipped">${said}</span></p>`;
}

function AnswerForm({ request, chosen, answer, onCancel }) {
  const [text, setText] = useState(chosen.field === "input" ? pretty(request.input) : "");
  const isJson = chosen.field !== "reason";

  function submit(event) {
    event.preventDefault();
    answer.run(chosen, text);
  }

  return html`<form class="stack tight" onSubmit=${submit}
    onKeyDown=${(e) => e.key === "Escape" && onCancel()}>
    <label>
      ${chosen.prompt}
      <${isJson ? "textarea" : "input"}
        class=${isJson ? "mono" : ""}
        required=${isJson}
        value=${text}
        ref=${focusOnMount}
        onInput=${(event) => setText(event.target.value)}
      />
    </label>
    <div class="row controls">
      <button class="primary" aria-disabled=${answer.isRunning}>${chosen.confirm ?? chosen.label}</button>
      <button type="button" onClick=${onCancel}>Cancel</button>
    </div>
  </form>`;
}
