// What needs a person: open approvals, and submissions that failed.

import { useIdentity } from "../identity.js";
import { useList, useResource } from "../resources.js";
import { link, replace } from "../router.js";
import { html } from "../ui.js";
import { useMatch } from "../widgets/media.js";
import { Loaded } from "../widgets/states.js";
import { TenantPicker } from "../widgets/tenants.js";
import { Approvals } from "./approvals.js";
import { Failures } from "./failures.js";

const ROOM_FOR_BOTH = matchMedia("(min-width: 1080px)");

export function Inbox({ query: { tenant = "" } }) {
  const { operator } = useIdentity();
  const approvals = useList("/admin/approvals", "approvals", { query: { tenant } });
  const failures = useResource("/admin/failures", { query: { tenant }, every: 5000 });
  const isSideBySide = useMatch(ROOM_FOR_BOTH);
  // The two appear together, or the slower would push the other down.
  const both = { data: approvals.data && failures.data, error: approvals.error ?? failures.error };
  return html`<div class="page">
    <header class="page-head">
      <h1 class="grow">Inbox</h1>
      ${
        operator &&
        html`<${TenantPicker} value=${tenant} onChange=${(tenant) => replace(link("/inbox", { tenant }))} />`
      }
    </header>
    <${Loaded} resource=${both}>
      ${({ groups, truncated }) =>
        html`<div key=${tenant} class="inbox ${isSideBySide ? "in-columns" : ""}">
          <${Approvals} list=${approvals} holdsNew=${!isSideBySide && groups.length > 0} />
          <${Failures} ...${{ groups, truncated }} />
        </div>`}
    <//>
  </div>`;
}
