// Loading, empty and failed, the same on every page.

import { refresh } from "../resources.js";
import { html } from "../ui.js";
import { Icon } from "./icon.js";

export function Loading() {
  return html`<div class="loading" role="status"><span class="spinner"></span>Loading…</div>`;
}

export function Empty({ icon, title, children }) {
  return html`<div class="empty">
    <${Icon} name=${icon} /><strong>${title}</strong>
    <p>${children}</p>
  </div>`;
}

export function Problem({ error, onRetry }) {
  if (!error) return null;
  return html`<div class="notice bad" role="alert">
    <${Icon} name="circle-alert" />
    <div><strong>${error.message}</strong>${error.details && html`<p>${error.details}</p>`}</div>
    ${onRetry && html`<button type="button" onClick=${() => onRetry()}>Try again</button>`}
  </div>`;
}

/** Its child is a function of the data. Through a failure, the last data stays below the error. */
export function Loaded({ resource: { data, error }, children }) {
  return html`<${Problem} error=${error} onRetry=${refresh} />
    ${data ? children(data) : !error && html`<${Loading} />`}`;
}

export function Listed({ list, empty, children }) {
  return html`<${Loaded} resource=${list}>${(items) => (items.length ? children(items) : empty)}<//>
    ${list.more && html`<button class="more" onClick=${list.more}>Show older</button>`}`;
}
