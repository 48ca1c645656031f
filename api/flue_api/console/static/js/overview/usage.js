import { cost, count, spending } from "../format.js";
import { useResource } from "../resources.js";
import { html } from "../ui.js";
import { Empty, Loaded } from "../widgets/states.js";

const FIELDS = ["requests", "inputTokens", "outputTokens", "pricedCost", "unpricedRequests"];

const added = (days) =>
  Object.fromEntries(FIELDS.map((field) => [field, days.reduce((sum, day) => sum + day.usage[field], 0)]));

/** What each agent has spent, in `tenant` or in all that the viewer can see. */
export function Usage({ tenant }) {
  const usage = useResource("/admin/usage", { query: { days: 30, tenant }, every: 30_000 });
  const none = html`<${Empty} icon="activity" title="Nothing spent yet"><a href="#/chat">Start a chat</a><//>`;
  return html`<section class="stack tight" aria-label="Usage">
    <div class="row spread">
      <h2>Usage in the last 30 days</h2>
      ${
        usage.data &&
        html`<small class="muted">
        ${usage.data.tenant ? `Tenant ${usage.data.tenant}` : "All tenants"} · ${spending(usage.data.total)}
      </small>`
      }
    </div>
    <${Loaded} resource=${usage}>${({ days }) => (days.length ? html`<${Table} days=${days} />` : none)}<//>
  </section>`;
}

function Table({ days }) {
  const rows = [...Map.groupBy(days, (day) => day.agent)].map(([agent, own]) => [agent, added(own)]);
  return html`<div class="card scrolls">
    <table class="numbers">
      <thead>
        <tr>
          <th>Agent</th><th class="roomy">Requests</th><th>Tokens in</th><th>Tokens out</th><th>Cost</th>
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          ([agent, spent]) =>
            html`<tr>
              <td>${agent}</td>
              <td class="roomy">${count(spent.requests)}</td>
              <td>${count(spent.inputTokens)}</td>
              <td>${count(spent.outputTokens)}</td>
              <td>${cost(spent)}</td>
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}
