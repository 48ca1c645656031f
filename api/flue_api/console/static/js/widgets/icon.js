import { html } from "../ui.js";

/** A mask, so that it takes the colour of the text around it. */
export function Icon({ name }) {
  const maskImage = `url("vendor/lucide-static/${name}.svg")`;
  return html`<span class="icon" aria-hidden="true" style=${{ maskImage }}></span>`;
}

export function IconButton({ name, label, ...rest }) {
  return html`<button type="button" class="quiet square" aria-label=${label} title=${label} ...${rest}>
    <${Icon} name=${name} />
  </button>`;
}
