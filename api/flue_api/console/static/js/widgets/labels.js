// Small pieces of text that appear on several pages.

import { duration, fromNow, readablePath } from "../format.js";
import { useIdentity } from "../identity.js";
import { html, useEffect, useState } from "../ui.js";
import { Icon } from "./icon.js";

const TONES = {
  running: "live",
  queued: "warn",
  waiting: "warn",
  draining: "warn",
  completed: "good",
  approved: "good",
  failed: "bad",
};
const FINISH_REASONS = {
  length: "The reply stopped at the model's limit on output, so it may be incomplete.",
  content_filter: "The provider's content filter stopped the reply.",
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

export function Countdown({ to }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.ceil((Date.parse(to) - now) / 1000);
  // Without this, a screen reader would announce every second.
  return html`<span aria-live="off">${seconds > 0 ? `in ${duration(seconds)}` : "now"}</span>`;
}

/** Why the model stopped early, if it did. */
export function FinishReason({ reason }) {
  if (!reason) return null;
  return html`<div class="notice warn">
    <${Icon} name="circle-alert" />
    <div>${FINISH_REASONS[reason] ?? `The reply stopped early: ${reason}.`}</div>
  </div>`;
}

/** An instance's path, its tenant where that is not the viewer's own, and the user who owns it. */
export function Where({ of: { path, tenant, owner } }) {
  const isForeign = tenant !== useIdentity().tenant;
  return html`<span class="where">
    <span class="clipped">${readablePath(path)}</span>
    ${isForeign && html`<span class="tag" title="Tenant">${tenant}</span>`}
    ${owner && html`<span class="tag" title="User"><span class="clipped">${owner}</span></span>`}
  </span>`;
}
