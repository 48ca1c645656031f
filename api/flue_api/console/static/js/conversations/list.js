// Every instance, the most recently active first. The filters live in the URL, so a view can be shared.

import { count } from "../format.js";
import { useIdentity } from "../identity.js";
import { useList } from "../resources.js";
import { conversationLink, link, replace } from "../router.js";
import { html, useEffect, useRef, useState } from "../ui.js";
import { Icon } from "../widgets/icon.js";
import { useSteadyOrder } from "../widgets/kept.js";
import { InstanceBadge, Time, Where } from "../widgets/labels.js";
import { Empty, Listed } from "../widgets/states.js";
import { TenantPicker } from "../widgets/tenants.js";

const TYPING_PAUSE_MS = 250;

export function Conversations({ query }) {
  const { children, ...filters } = query;
  const isFiltered = Object.keys(filters).length > 0;
  const list = useList("/admin/instances", "instances", { query: { ...filters, roots: !children } });
  const empty = isFiltered
    ? html`<${Empty} icon="search" title="No conversation matches">
      <a href="#/conversations">Clear the filters</a>
    <//>`
    : html`<${Empty} icon="messages-square" title="No conversations yet"><a href="#/chat">Start one</a><//>`;
  return html`<div class="page" tabindex="-1">
    <header class="page-head"><h1>Conversations</h1></header>
    <${Filters} query=${query} />
    ${
      list.isIndexing &&
      html`<p class="muted" role="status">Some conversations are still being indexed, so more may match.</p>`
    }
    <${Listed} list=${list} empty=${empty}>${(instances) => html`<${Table} instances=${instances} />`}<//>
  </div>`;
}

function Filters({ query }) {
  const me = useIdentity();
  const set = (name, value) => replace(link("/conversations", { ...query, [name]: value }));
  const choice = (name, label, options) =>
    html`<select aria-label=${label} value=${query[name] ?? ""}
      onChange=${(event) => set(name, event.target.value)}>
      <option value="">Any ${label.toLowerCase()}</option>
      ${options.map((option) => html`<option value=${option}>${option}</option>`)}
    </select>`;
  return html`<search class="filters">
    <div class="search">
      <${Icon} name="search" />
      <${SearchBox} value=${query.search ?? ""} onChange=${(text) => set("search", text)} />
    </div>
    ${choice(
      "agent",
      "Agent",
      me.agents.map((agent) => agent.name),
    )}
    ${choice("status", "Status", ["running", "queued", "waiting", "idle"])}
    ${choice("outcome", "Outcome", ["completed", "failed", "aborted"])}
    ${
      me.operator &&
      html`<${TenantPicker} value=${query.tenant ?? ""} onChange=${(name) => set("tenant", name)} />`
    }
    <label class="check">
      <input type="checkbox" checked=${Boolean(query.children)}
        onChange=${(e) => set("children", e.target.checked || "")} />
      Sub-agents
    </label>
  </search>`;
}

function SearchBox({ value, onChange }) {
  const [text, setText] = useState(value);
  const latest = useRef();
  latest.current = onChange;
  useEffect(() => setText(value), [value]);
  useEffect(() => {
    if (text === value) return;
    const timer = setTimeout(() => latest.current(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return html`<input
    type="search"
    aria-label="Search"
    placeholder="Words that were said, a name or a uid"
    value=${text}
    onInput=${(event) => setText(event.target.value)}
  />`;
}

function Table({ instances }) {
  const { items, onPointerMove } = useSteadyOrder(instances, (each) => each.uid);
  return html`<div class="card" onPointerMove=${onPointerMove}>
    <table class="conversations">
      <thead>
        <tr>
          <th>Conversation</th>
          <th>Status</th>
          <th class="align-right roomy">Submissions</th>
          <th class="align-right roomy">Active</th>
        </tr>
      </thead>
      <tbody>
        ${items.map(
          (each) =>
            html`<tr key=${each.uid}>
              <td>
                <a href=${conversationLink(each.uid, each.submissions ? "" : "tree")}>
                  <${Where} of=${each} />
                </a>
                <p class="clipped muted">
                  ${each.title || (each.submissions ? "No text" : "No submissions")}
                </p>
              </td>
              <td><${InstanceBadge} instance=${each} /></td>
              <td class="align-right roomy">${count(each.submissions)}</td>
              <td class="align-right roomy"><${Time} at=${each.activeAt} /></td>
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}
