import { html, useState } from "../ui.js";
import { Icon } from "./icon.js";

/** A `<details>` whose content exists only while it is open, and so fetches nothing before. */
export function Disclosure({ kind, summary, startsOpen = false, children }) {
  const [isOpen, setIsOpen] = useState(startsOpen);
  return html`<details class=${kind} open=${isOpen} onToggle=${(event) => setIsOpen(event.target.open)}>
    <summary><${Icon} name="chevron-right" />${summary}</summary>
    ${isOpen && html`<div class="disclosed">${children}</div>`}
  </details>`;
}
