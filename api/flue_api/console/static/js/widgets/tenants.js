import { useResource } from "../resources.js";
import { html } from "../ui.js";

/** For the operator. A `value` of "" means every tenant. */
export function TenantPicker({ value, onChange }) {
  const { data } = useResource("/admin/tenants", { every: 30_000 });
  const tenants = [...new Set([...(data?.tenants ?? []), value])].filter(Boolean);
  return html`<select aria-label="Tenant" value=${value} onChange=${(event) => onChange(event.target.value)}>
    <option value="">All tenants</option>
    ${tenants.map((tenant) => html`<option key=${tenant} value=${tenant}>${tenant}</option>`)}
    ${data?.truncated && html`<option disabled>Add ?tenant= to the address for any other</option>`}
  </select>`;
}
