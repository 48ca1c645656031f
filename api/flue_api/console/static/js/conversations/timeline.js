// An instance's submissions, the newest first, each opening onto its attempts.

import { get, post } from "../api.js";
import { Holdup } from "../chat/activity.js";
import { Failure } from "../chat/failure.js";
import { cost, count, duration, plural, secondsBetween, spending } from "../format.js";
import { useIdentity } from "../identity.js";
import { useList, usePolled } from "../resources.js";
import { isId } from "../router.js";
import { html, useState } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Disclosure } from "../widgets/disclosure.js";
import { Icon } from "../widgets/icon.js";
import { useSteadyOrder } from "../widgets/kept.js";
import { Badge, FinishReason, Time } from "../widgets/labels.js";
import { ActionProblem, Empty, Listed, Loaded } from "../widgets/states.js";
import { Attempts } from "./attempts.js";

const SPANS_AT_ONCE = 100;

/** The submission `opened` starts open, or else the newest message. */
export function Timeline({ uid, submissions, opened }) {
  // A list of their own, or a frequent schedule would push the messages out of sight.
  const callbacks = useList("/admin/submissions", "submissions", {
    query: { instance: uid, kind: "callback", limit: 10 },
  });
  const linked = usePolled(
    opened ?? "",
    async () => isId(opened) && get(`/admin/submissions/${opened}`),
    0,
  ).data;
  const isListed = (list) => !list.data || list.data.some((each) => each.submissionId === opened);
  const empty = html`<${Empty} icon="activity" title="No messages yet">
    Each message appears here with its attempts, model requests and tool calls.
  <//>`;
  const entry = (submission, at) => {
    const { submissionId, kind, preview, admittedAt, outcome, status } = submission;
    const summary = html`<span class="clipped grow">${preview || "No text"}</span>
      <span class="when"><${Time} at=${admittedAt} /></span><${Badge} status=${outcome ?? status} />`;
    const startsOpen = opened ? opened === submissionId : at === 0 && kind !== "callback";
    return html`<${Disclosure} key=${submissionId} kind="card submission" ...${{ summary, startsOpen }}>
      <${Details} listed=${submission} />
    <//>`;
  };
  return html`<div class="stack tight" tabindex="-1">
    ${linked?.uid === uid && !isListed(submissions) && !isListed(callbacks) && entry(linked)}
    <${Listed} list=${submissions} empty=${empty}>
      ${(all) => html`<${Entries} ...${{ all, entry }} />`}
    <//>
    ${
      callbacks.data?.length > 0 &&
      html`<section class="stack tight" aria-label="Scheduled callbacks">
      <h2 class="caption">Scheduled callbacks</h2>
      <${Listed} list=${callbacks}>${(all) => html`<${Entries} ...${{ all, entry }} />`}<//>
    </section>`
    }
  </div>`;
}

function Entries({ all, entry }) {
  const { items, onPointerMove } = useSteadyOrder(all, (each) => each.submissionId);
  return html`<div class="stack tight" onPointerMove=${onPointerMove}>${items.map(entry)}</div>`;
}

function Details({ listed }) {
  const [{ spanOffset, spanStatus }, setPage] = useState({ spanOffset: 0 });
  const path = `/admin/submissions/${listed.submissionId}`;
  const read = () => get(path, { query: { spanOffset, spanStatus, spanLimit: SPANS_AT_ONCE } });
  const detail = usePolled(path, read, listed.outcome ? 0 : 1500, [spanOffset, spanStatus]);
  return html`<${Loaded} resource=${detail}>
    ${(submission) =>
      html`<${Figures} submission=${submission} />
        <${SpanPages} total=${submission.spanCount} ...${{ spanOffset, spanStatus, setPage }} />
        <${Attempts} submission=${submission} />
        <${FinishReason} reason=${submission.finishReason} />
        <${CurrentState} submission=${submission} />
        <small class="muted mono">
          ${submission.submissionId}${submission.traceId && ` · trace ${submission.traceId}`}
        </small>`}
  <//>`;
}

/** A workflow can have thousands of spans. */
function SpanPages({ total, spanOffset, spanStatus, setPage }) {
  if (total <= SPANS_AT_ONCE && !spanStatus) return null;
  const end = Math.min(total, spanOffset + SPANS_AT_ONCE);
  const turn = (label, to) => {
    const exists = to >= 0 && to < total;
    return html`<button aria-disabled=${!exists}
      onClick=${() => exists && setPage({ spanOffset: to, spanStatus })}>${label}</button>`;
  };
  return html`<div class="row">
    ${turn("Earlier", spanOffset - SPANS_AT_ONCE)}${turn("Later", spanOffset + SPANS_AT_ONCE)}
    <small class="muted grow">${Math.min(total, spanOffset + 1)} to ${end} of ${plural(total, "span")}</small>
    <label class="check">
      <input type="checkbox" checked=${Boolean(spanStatus)}
        onChange=${({ target }) => setPage({ spanOffset: 0, spanStatus: target.checked ? "failed" : "" })} />
      Only failed
    </label>
  </div>`;
}

function Figures({ submission: { admittedAt, settledAt, attempts, usage, totalUsage } }) {
  const about = usage.estimatedRequests ? "about " : "";
  const figures = {
    Duration: duration(secondsBetween(admittedAt, settledAt)),
    Attempts: attempts.length,
    "Tokens in / out": `${about}${count(usage.inputTokens)} / ${count(usage.outputTokens)}`,
    Cost: cost(usage),
  };
  const delegated = totalUsage.requests - usage.requests;
  return html`<dl class="figures">
      ${Object.entries(figures).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
    </dl>
    ${
      delegated > 0 &&
      html`<small class="muted">
        With ${plural(delegated, "request")} by sub-agents: ${spending(totalUsage)}
      </small>`
    }`;
}

function CurrentState({ submission }) {
  const { submissionId, outcome, holdup, answeredBySubmissionId: answerer = submissionId } = submission;
  const { readonly } = useIdentity();
  const abort = useAction(() => post(`/admin/submissions/${submissionId}/abort`));
  if (outcome === "failed") return html`<${Failure} submission=${submission} />`;
  if (answerer !== submissionId) return html`<p class="muted">It joined the reply to an earlier message.</p>`;
  if (!holdup) return null;
  return html`<div class="notice warn">
      <${Icon} name="clock" />
      <div class="row"><${Holdup} holdup=${holdup} at=${submission} /></div>
      ${
        !readonly &&
        html`<button aria-disabled=${abort.isRunning} onClick=${() => abort.run()}>Abort</button>`
      }
    </div>
    <${ActionProblem} error=${abort.error} />`;
}
