import { post } from "../api.js";
import { useIdentity } from "../identity.js";
import { html } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Cause } from "../widgets/cause.js";
import { Icon } from "../widgets/icon.js";
import { Badge } from "../widgets/labels.js";
import { ActionProblem } from "../widgets/states.js";

/** Why a submission failed, and the button that runs it again. */
export function Failure({ submission, isReadOnly }) {
  const { submissionId, error, cause, parentSubmissionId, retriedBySubmissionId } = submission;
  const { readonly } = useIdentity();
  const retry = useAction(() => post(`/admin/submissions/${submissionId}/retry`));

  function remedy() {
    if (retriedBySubmissionId || retry.result) return html`<${Badge} status="retried" />`;
    if (parentSubmissionId) return html`<${Badge} status="reported to its parent" />`;
    if (readonly || isReadOnly) return null;
    return html`<button aria-disabled=${retry.isRunning} onClick=${() => retry.run()}>
      <${Icon} name="rotate-cw" />Retry
    </button>`;
  }

  return html`<div class="stack tight" tabindex="-1">
    <${ErrorNotice} error=${error}>${remedy()}<//>
    <${Cause} cause=${cause} /><${ActionProblem} error=${retry.error} />
  </div>`;
}

/** The error that a failed submission's sender was given. */
export function ErrorNotice({ error, children }) {
  return html`<div class="notice bad">
    <${Icon} name="circle-alert" />
    <div>
      <strong>${error.message}</strong>
      <p><code>${error.type}</code>${error.details && ` · ${error.details}`}</p>
    </div>
    ${children}
  </div>`;
}
