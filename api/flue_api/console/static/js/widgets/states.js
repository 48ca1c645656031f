// Loading, empty and failed, the same on every page.

import { useOutage } from "../outage.js";
import { useKeptScroll } from "../place.js";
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

/** An action that got no answer may have taken effect all the same, so it is not said to have failed. */
export function ActionProblem({ error }) {
  if (!error?.isOutage) return html`<${Problem} error=${error} />`;
  return html`<p class="unconfirmed" role="status">
    The server did not confirm this. It is safe to try again.
  </p>`;
}

/** Floats above the page, so that it moves nothing as it comes and goes. */
export function OutageBanner() {
  const error = useOutage();
  const details = "This page may be out of date. It keeps trying.";
  return error && html`<div class="outage"><${Problem} error=${{ message: error.message, details }} /></div>`;
}

/** Its child is a function of the data. Through a failure, the last data stays. */
export function Loaded({ resource: { data, error }, children }) {
  const own = error?.isOutage ? undefined : error;
  return html`<${Problem} error=${own} onRetry=${refresh} />
    ${data ? children(data) : !own && html`<${Loading} />`}`;
}

export function Listed({ list, empty, moreLabel = "Show older", children }) {
  return html`<${Loaded} resource=${list}>${(items) => (items.length ? children(items) : empty)}<//>
    ${list.more && html`<button class="more" onClick=${list.more}>${moreLabel}</button>`}
    <span hidden ref=${useKeptScroll(Boolean(list.data))}></span>`;
}
