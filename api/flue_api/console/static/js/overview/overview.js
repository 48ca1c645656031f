// The deployment at a glance.

import { count, duration, plural } from "../format.js";
import { useIdentity } from "../identity.js";
import { useResource } from "../resources.js";
import { link, replace } from "../router.js";
import { html } from "../ui.js";
import { Loaded } from "../widgets/states.js";
import { TenantPicker } from "../widgets/tenants.js";
import { Chart, COLOURS } from "./chart.js";
import { Usage } from "./usage.js";
import { Workers } from "./workers.js";

const WINDOWS = { 300: "Last 5 minutes", 3600: "Last hour", 86400: "Last 24 hours", 604800: "Last 7 days" };
const line = (label, field, colour) => ({ label, field, colour: COLOURS[colour] });
const OUTCOMES = [
  line("Aborted", "aborted", "grey"),
  line("Failed", "failed", "red"),
  line("Completed", "completed", "green"),
];

export function Overview({ query }) {
  const { operator } = useIdentity();
  const window = Object.hasOwn(WINDOWS, query.window) ? query.window : "3600";
  const tenant = operator ? (query.tenant ?? "") : "";
  const set = (changed) => replace(link("/", { ...query, ...changed }));
  const overview = useResource("/admin/overview", {
    query: { window, tenant },
    every: window > 3600 ? 15_000 : 3000,
  });
  return html`<div class="page">
    <header class="page-head">
      <h1>Overview</h1>
      <span class="grow"></span>
      ${operator && html`<${TenantPicker} value=${tenant} onChange=${(tenant) => set({ tenant })} />`}
      <select aria-label="Period" value=${window} onChange=${(e) => set({ window: e.target.value })}>
        ${Object.entries(WINDOWS).map(([seconds, label]) => html`<option value=${seconds}>${label}</option>`)}
      </select>
    </header>
    <${Loaded} resource=${overview}>
      ${(data) => html`<${Tiles} ...${data} tenant=${tenant} /><${Charts} ...${data} />`}
    <//>
    ${operator && html`<${Workers} />`}<${Usage} tenant=${tenant} />
  </div>`;
}

function Tiles({ running, queued, waiting, approvals, oldestQueuedSeconds, callbacks, tenant }) {
  const inStatus = (status) => link("/conversations", { status, tenant, children: true });
  const longest = oldestQueuedSeconds ? `the oldest for ${duration(oldestQueuedSeconds)}` : "not yet begun";
  const beside = (number) => number > 0 && `beside ${plural(number, "callback")}`;
  const tiles = [
    ["Running", running, beside(callbacks.running) || "on a worker now", inStatus("running")],
    ["Queued", queued, (!queued && beside(callbacks.queued)) || longest, inStatus("queued")],
    ["Waiting", waiting, "on a person, a sub-agent or a provider", inStatus("waiting")],
    ["Approvals", approvals, "to answer in the inbox", link("/inbox", { tenant })],
  ];
  return html`<div class="tiles">
    ${tiles.map(
      ([name, number, note, href]) =>
        html`<a class="card padded tile" href=${href}>
          <span>${name}</span><strong>${count(number)}</strong><small class="muted">${note}</small>
        </a>`,
    )}
  </div>`;
}

function Charts({ series: points, truncated }) {
  const most = (field) => Math.max(0, ...points.map((point) => point[field] ?? 0));
  const sum = (field) => count(points.reduce((total, point) => total + point[field], 0));
  const worst = (field) =>
    points.some((point) => field in point) ? `worst p95 ${duration(most(field))}` : "no data yet";
  const latency = (title, field) =>
    html`<${Chart} kind="lines" format=${duration} summary=${worst(`${field}P95`)} ...${{ title, points }}
      lines=${[line("p95", `${field}P95`, "teal"), line("p50", `${field}P50`, "blue")]} />`;
  return html`<div class="charts">
      <${Chart} title="Outcomes" kind="stacked" format=${count} points=${points}
        summary="${sum("completed")} completed · ${sum("failed")} failed · ${sum("aborted")} aborted"
        lines=${OUTCOMES} />
      <${Chart} title="Backlog" kind="area" format=${count} points=${points}
        summary="at most ${count(most("backlog"))}" lines=${[line("Not yet begun", "backlog", "blue")]} />
      ${latency("Time to start", "wait")}${latency("Time to settle", "duration")}
    </div>
    ${
      truncated &&
      html`<small class="muted">The period holds too many submissions, so the charts show its end.</small>`
    }`;
}
