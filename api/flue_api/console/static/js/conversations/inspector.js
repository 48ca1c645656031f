// What one instance of the tree holds.

import { agentsUnder } from "../chat/new-chat.js";
import { duration, spending } from "../format.js";
import { useIdentity } from "../identity.js";
import { useResource } from "../resources.js";
import { conversationLink, link } from "../router.js";
import { html } from "../ui.js";
import { Time } from "../widgets/labels.js";
import { Loaded } from "../widgets/states.js";
import { Value } from "../widgets/value.js";
import { DeleteButton } from "./deleting.js";

/** With no `onDeleted` there is no button: the page's own deletes the root. */
export function Inspector({ uid, onDeleted }) {
  const detail = useResource(`/admin/instances/${uid}`, { every: 1500 });
  return html`<section class="card padded stack" aria-label="Selected instance">
    <${Loaded} resource=${detail}>${(instance) => html`<${Contents} ...${{ instance, onDeleted }} />`}<//>
  </section>`;
}

function Contents({ instance, onDeleted }) {
  const me = useIdentity();
  const { uid, agent, name, title, sockets, submissions, usage, createdAt, state, initialData, schedules } =
    instance;
  return html`<div class="title">
      <h2 class="clipped grow">${agent}/${name}</h2>
      ${onDeleted && html`<${DeleteButton} ...${{ instance, onDeleted }} />`}
    </div>
    ${title && html`<p class="muted">${title}</p>`}
    <dl class="figures">
      <div><dt>Sockets</dt><dd>${sockets ?? "unknown"}</dd></div>
      <div><dt>Submissions</dt><dd>${submissions}</dd></div>
      <div><dt>Spent</dt><dd>${spending(usage)}</dd></div>
      <div><dt>Created</dt><dd><${Time} at=${createdAt} /></dd></div>
    </dl>
    ${state != null && html`<${Value} label="State" value=${state} />`}
    ${initialData != null && html`<${Value} label="Initial data" value=${initialData} />`}
    <div>
      <span class="caption">Schedules</span>
      ${schedules.map((each) => html`<${Schedule} ...${each} />`)}
      ${!schedules.length && html`<p class="muted">None</p>`}
    </div>
    <div class="row">
      <a class="button" href=${conversationLink(uid)}>Open chat</a>
      ${
        !me.readonly &&
        agentsUnder(me, instance).length > 0 &&
        html`<a class="button" href=${link("/chat", { parent: uid })}>New sub-agent</a>`
      }
    </div>`;
}

function Schedule({ callback, payload, nextAt, every, cron, timezone, running }) {
  const rhythm = cron ? `${cron} (${timezone})` : every ? `every ${duration(every)}` : "once";
  return html`<div class="schedule row spread">
    <code class="clipped">${callback}(${payload == null ? "" : JSON.stringify(payload)})</code>
    <small class="muted">${rhythm} · ${running ? "running now" : html`next <${Time} at=${nextAt} />`}</small>
  </div>`;
}
