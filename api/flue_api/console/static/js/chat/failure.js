import { post } from "../api.js";
import { useIdentity } from "../identity.js";
import { html } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Icon } from "../widgets/icon.js";
import { Badge } from "../widgets/labels.js";
import { Problem } from "../widgets/states.js";

/** Why a submission failed, and the button that sends its message again. */
export function Failure({ submission: { submissionId, error, parentSubmissionId, retriedBySubmissionId } }) {
  const { readonly } = useIdentity();
  const retry = useAction(() => post(`/admin/submissions/${submissionId}/retry`));

  function remedy() {
    if (retriedBySubmissionId) return html`<${Badge} status="retried" />`;
    if (parentSubmissionId) return html`<${Badge} status="reported to its parent" />`;
    if (readonly) return null;
    return html`<button aria-disabled=${retry.isRunning} onClick=${() => retry.run()}>
      <${Icon} name="rotate-cw" />Retry
    </button>`;
  }

  return html`<div class="notice bad">
      <${Icon} name="circle-alert" />
      <div>
        <strong>${error.message}</strong>
        <p><code>${error.type}</code>${error.details && ` · ${error.details}`}</p>
      </div>
      ${remedy()}
    </div>
    <${Problem} error=${retry.error} />`;
}
