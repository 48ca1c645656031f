// What a conversation's current submission is doing or waiting for.

import { post } from "../api.js";
import { useIdentity } from "../identity.js";
import { parseTyped } from "../json.js";
import { useResource } from "../resources.js";
import { html, useState } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Dialog } from "../widgets/dialog.js";
import { Countdown } from "../widgets/labels.js";

export function Activity({ submissionId, instance }) {
  const { data } = useResource(`/admin/submissions/${submissionId}`, { query: { spanLimit: 0 } });
  // The reply shows these two itself.
  if (!data || data.outcome || ["approval", "postponed"].includes(data.holdup?.reason)) return null;
  return html`<span class="spinner"></span>
    ${data.holdup ? html`<${Holdup} holdup=${data.holdup} at=${instance} />` : "Working…"}`;
}

/** Why a submission is not running, with a button for each event that it waits for. */
export function Holdup({ holdup: { message, until, events = [] }, at }) {
  const { readonly } = useIdentity();
  const [chosen, choose] = useState();
  return html`<span>${message}${until && html` It goes on <${Countdown} to=${until} />.`}</span>
    ${
      !readonly &&
      events.map((name) => html`<button key=${name} onClick=${() => choose(name)}>Send ${name}</button>`)
    }
    ${events.includes(chosen) && html`<${EventForm} name=${chosen} at=${at} onClose=${() => choose()} />`}`;
}

function EventForm({ name, at: { path, tenant }, onClose }) {
  const [text, setText] = useState("{}");
  const action = useAction(async () => {
    await post(`${path}/events/${encodeURIComponent(name)}`, { tenant, body: parseTyped(text) });
    onClose();
  });
  return html`<${Dialog} title="Send the event ${name}" confirm="Send" ...${{ action, onClose }}>
    <label>
      Body, as JSON
      <textarea class="mono" required value=${text} onInput=${(event) => setText(event.target.value)} />
    </label>
  <//>`;
}
