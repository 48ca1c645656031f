// A tool call that waits for a person.

import { post } from "../api.js";
import { useIdentity } from "../identity.js";
import { parseJson, pretty } from "../json.js";
import { html, useState } from "../ui.js";
import { focusOnMount, useAction } from "../widgets/actions.js";
import { Icon } from "../widgets/icon.js";
import { Time } from "../widgets/labels.js";
import { Problem } from "../widgets/states.js";
import { Value } from "../widgets/value.js";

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
  interrupted: {
    need: "was cut off, and may already have taken effect",
    answers: [
      { label: "Run again", approved: true },
      { ...RESULT, approved: false },
      { ...DENY, label: "Skip" },
    ],
  },
};

/** `at` is the instance through which the request was read, since its id is relative to that one. */
export function Approval({ request, at: { path, tenant }, children }) {
  const { need, answers } = KINDS[request.kind];
  const { readonly } = useIdentity();
  const [chosen, choose] = useState();
  const answer = useAction(async ({ approved, field }, text) => {
    const body = { approved, ...(text && { [field]: field === "reason" ? text : parsed(text) }) };
    await post(`${path}/approvals/${encodeURIComponent(request.toolCallId)}`, { tenant, body });
  });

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
  const controls = chosen
    ? html`<${AnswerForm} ...${{ request, chosen, answer }} onCancel=${() => choose(undefined)} />`
    : html`<div class="row">${buttons}</div>`;

  return html`<article class="card padded stack tight approval" aria-label="${request.toolName} ${need}">
    <div class="row spread">
      <strong><${Icon} name="hand" /> <code>${request.toolName}</code> ${need}</strong>
      <small class="muted">
        <${Time} at=${request.askedAt} />
        ${request.expiresAt && html`, expires <${Time} at=${request.expiresAt} />`}
      </small>
    </div>
    ${children}${chosen?.field !== "input" && html`<${Value} value=${request.input} />`}
    <${Problem} error=${answer.error} />${!readonly && controls}
  </article>`;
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
    <div class="row">
      <button class="primary" aria-disabled=${answer.isRunning}>${chosen.confirm ?? chosen.label}</button>
      <button type="button" onClick=${onCancel}>Cancel</button>
    </div>
  </form>`;
}

function parsed(text) {
  try {
    return parseJson(text);
  } catch (error) {
    throw Object.assign(new Error("That is not valid JSON."), { details: error.message });
  }
}
