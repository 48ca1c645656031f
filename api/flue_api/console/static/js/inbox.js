// What needs a person: open approvals, and submissions that failed.

import { Approval } from "./chat/approval.js";
import { Failure } from "./chat/failure.js";
import { useList } from "./resources.js";
import { conversationLink } from "./router.js";
import { html, useState } from "./ui.js";
import { Time, Where } from "./widgets/labels.js";
import { Empty, Listed } from "./widgets/states.js";

export function Inbox() {
  return html`<div class="page narrow">
    <header class="page-head"><h1>Inbox</h1></header>
    <${Approvals} /><${Failures} />
  </div>`;
}

function Approvals() {
  const approvals = useList("/admin/approvals", "approvals");
  const empty = html`<${Empty} icon="circle-check" title="Nothing is waiting for you">
    A tool call that needs an answer appears here.
  <//>`;
  const card = (request) =>
    html`<${Approval} key=${request.uid + request.toolCallId} request=${request} at=${request}>
      <a href=${conversationLink(request.uid)}><${Where} of=${request} /></a>
    <//>`;
  // The oldest first, so that a new request cannot slide under a pointer that is about to approve.
  return html`<section class="stack" aria-label="Pending approvals">
    <h2>Pending approvals</h2>
    <${Listed} list=${approvals} empty=${empty}>${(requests) => requests.toReversed().map(card)}<//>
  </section>`;
}

function Failures() {
  const [showsRetried, setShowsRetried] = useState(false);
  const failures = useList("/admin/submissions", "submissions", {
    query: { outcome: "failed" },
    keep: (submission) => showsRetried || !submission.retriedBySubmissionId,
    variant: showsRetried,
  });
  const empty = html`<${Empty} icon="circle-check" title="No failures to look at">
    A submission that fails appears here, with its cause.
  <//>`;
  return html`<section class="stack" aria-label="Failed submissions">
    <div class="row spread">
      <h2>Failed submissions</h2>
      <label class="check">
        <input type="checkbox" checked=${showsRetried} onChange=${(e) => setShowsRetried(e.target.checked)} />
        Show retried
      </label>
    </div>
    <${Listed} list=${failures} empty=${empty}>
      ${(all) => all.map((each) => html`<${FailedSubmission} key=${each.submissionId} submission=${each} />`)}
    <//>
  </section>`;
}

function FailedSubmission({ submission }) {
  const { uid, submissionId, preview, settledAt } = submission;
  return html`<article class="card padded stack tight">
    <div class="row spread">
      <a href=${conversationLink(uid, "timeline", { submission: submissionId })}>
        <${Where} of=${submission} />
      </a>
      <${Time} at=${settledAt} />
    </div>
    <p class="clipped">${preview}</p>
    <${Failure} submission=${submission} />
  </article>`;
}
