import { useResource } from "../resources.js";
import { html } from "../ui.js";
import { Badge, Time } from "../widgets/labels.js";
import { Empty, Loaded } from "../widgets/states.js";

export function Workers() {
  const none = html`<${Empty} icon="server" title="No worker is running">
    Messages wait until one starts. Run <code>flue-workers worker APP</code>.
  <//>`;
  return html`<section class="stack tight" aria-label="Workers">
    <h2>Workers</h2>
    <${Loaded} resource=${useResource("/admin/workers", { every: 3000 })}>
      ${({ workers }) => (workers.length ? html`<${Table} workers=${workers} />` : none)}
    <//>
  </section>`;
}

function Table({ workers }) {
  return html`<div class="card">
    <table class="workers">
      <thead>
        <tr>
          <th>Worker</th>
          <th>Status</th>
          <th>Slots in use</th>
          <th class="roomy">Agents</th>
          <th class="roomy align-right">Started</th>
        </tr>
      </thead>
      <tbody>
        ${workers.map(
          ({ id, name, draining, slots, slotsInUse, agents, startedAt }) =>
            html`<tr key=${id}>
              <td class="mono clipped" title=${name}>${name}</td>
              <td>
                <${Badge} status=${draining ? "draining" : "live"} tone=${draining ? "warn" : "good"} />
              </td>
              <td class="unbroken">
                <progress class="roomy" aria-hidden="true" max=${slots} value=${slotsInUse}></progress>
                ${slotsInUse} / ${slots}
              </td>
              <td class="roomy muted clipped" title=${agents.join(", ")}>${agents.join(", ")}</td>
              <td class="roomy align-right"><${Time} at=${startedAt} /></td>
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}
