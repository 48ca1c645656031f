import { html } from "../ui.js";
import { Disclosure } from "./disclosure.js";

/** What was raised, or what the provider said. */
export function Cause({ cause }) {
  if (!cause) return null;
  const { type, message, traceback, model, status } = cause;
  const source = [model, status && `HTTP ${status}`].filter(Boolean).join(" · ");
  return html`<div class="cause stack tight">
    <div class="value">
      <span class="caption">Cause${source && ` · ${source}`}</span>
      <pre>${type}${message && `: ${message}`}</pre>
    </div>
    ${
      traceback &&
      html`<${Disclosure} kind="step" summary="Traceback"><pre class="traceback">${traceback}</pre><//>`
    }
  </div>`;
}
