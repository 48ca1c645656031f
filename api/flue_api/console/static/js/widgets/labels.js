// Small pieces of text that appear on several pages.

import { fromNow, readablePath } from "../format.js";
import { useIdentity } from "../identity.js";
import { html } from "../ui.js";

const TONES = {
  running: "live",
  queued: "warn",
  waiting: "warn",
  draining: "warn",
  completed: "good",
  failed: "bad",
};

export function Badge({ status, tone = TONES[status] }) {
  return html`<span class="badge ${tone ?? ""}">${status}</span>`;
}

/** An idle instance goes by how its last submission ended. */
export function InstanceBadge({ instance: { status, lastOutcome } }) {
  return html`<${Badge} status=${status === "idle" ? (lastOutcome ?? status) : status} />`;
}

export function Time({ at }) {
  return html`<time datetime=${at} title=${new Date(at).toLocaleString()}>${fromNow(at)}</time>`;
}

/** An instance's path, and its tenant where that is not the viewer's own. */
export function Where({ of: { path, tenant } }) {
  const isForeign = tenant !== useIdentity().tenant;
  return html`<span class="where">
    <span class="clipped">${readablePath(path)}</span>
    ${isForeign && html`<span class="tag" title="Tenant">${tenant}</span>`}
  </span>`;
}
