import { count } from "../format.js";
import { pretty } from "../json.js";
import { html, useState } from "../ui.js";

const SHOWN_AT_FIRST = 20_000;

/** Any JSON value, as text. A string is shown as it reads, without quotes and escapes. */
export function Value({ label, value }) {
  const [isWhole, setIsWhole] = useState(false);
  const text = typeof value === "string" && value ? value : pretty(value);
  const isCut = !isWhole && text.length > SHOWN_AT_FIRST;
  return html`<div class="value">
    ${label && html`<span class="caption">${label}</span>`}
    <pre>${isCut ? text.slice(0, SHOWN_AT_FIRST) : text}</pre>
    ${isCut &&
    html`<button onClick=${() => setIsWhole(true)}>Show all ${count(text.length)} characters</button>`}
  </div>`;
}
