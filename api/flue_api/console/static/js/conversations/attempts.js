// A submission's attempts as a waterfall of model requests and tool calls.
//
// The axis leaves out the time between attempts. An approval can take days, and would squash the rest.

import { duration, secondsBetween, spending } from "../format.js";
import { useIdentity } from "../identity.js";
import { html } from "../ui.js";
import { Icon } from "../widgets/icon.js";
import { Badge } from "../widgets/labels.js";
import { Span } from "./span.js";

/** Why an attempt ended without settling its submission. */
const BREAKS = {
  worker_lost: ["bad", "The worker was lost."],
  crashed: ["bad", "Its process crashed."],
  crashed_among_others: ["bad", "A process that it shared with other attempts crashed."],
  bystander: ["warn", "Its process was killed because of another attempt."],
  timed_out: ["bad", "It ran past its time limit."],
  handed_over: ["warn", "The worker shut down and handed it over."],
  waiting: ["warn", "It waited, holding no worker."],
  postponed: ["warn", "It waited for the model's provider, holding no worker."],
};
const WAITS = ["waiting", "postponed"];
/** Any other reason is the type of the error that failed the submission. */
const TONES = { running: "live", completed: "good", submission_aborted: "" };

const lengthOf = ({ startedAt, endedAt }) => secondsBetween(startedAt, endedAt);
const sumOf = (attempts) => attempts.reduce((sum, attempt) => sum + lengthOf(attempt), 0);

export function Attempts({ submission: { submissionId, attempts } }) {
  if (!attempts.length) return null;
  const total = sumOf(attempts) || 1;
  return html`<ol class="attempts" aria-label="Attempts">
    ${attempts.map((attempt, at) => {
      const before = sumOf(attempts.slice(0, at));
      const share = (moment) =>
        (before + Math.min(lengthOf(attempt), secondsBetween(attempt.startedAt, moment))) / total;
      return html`<li key=${attempt.number}>
        <${Attempt} ...${{ attempt, share, submissionId }} />
        <${Break} attempt=${attempt} next=${attempts[at + 1]} />
      </li>`;
    })}
  </ol>`;
}

function Attempt({ attempt, share, submissionId }) {
  const { flowerUrl } = useIdentity();
  const { number, worker, taskId, reason = "running", spans, usage } = attempt;
  const task = flowerUrl && `${flowerUrl.replace(/\/$/, "")}/task/${encodeURIComponent(taskId)}`;
  return html`<div class="attempt-head">
      <strong>Attempt ${number}</strong>
      <${Badge} status=${reason.replaceAll("_", " ")} tone=${BREAKS[reason]?.[0] ?? TONES[reason] ?? "bad"} />
      <span class="grow"></span>
      ${
        task &&
        html`<a href=${task} target="_blank" rel="noreferrer">Flower <${Icon} name="external-link" /></a>`
      }
    </div>
    <small class="title muted">
      <span class="clipped grow" title=${worker}><${Icon} name="server" /> ${worker}</span>
      ${usage.requests > 0 && html`<span class="unbroken">${spending(usage)}</span>`}
    </small>
    ${spans.map((span, at) => {
      const key = `${at} ${span.name}`;
      return html`<${Span} ...${{ key, span, share, submissionId }} />`;
    })}`;
}

function Break({ attempt, next }) {
  // A wait that is still on is shown with the submission, which knows what it is for.
  if (!BREAKS[attempt.reason] || (WAITS.includes(attempt.reason) && !next)) return null;
  const [tone, cause] = BREAKS[attempt.reason];
  const verb =
    WAITS.includes(attempt.reason) || next?.worker === attempt.worker ? "Carried on" : "Taken over";
  // A lost worker's attempt ends when its lease lapses, which is some seconds after the loss.
  const since = attempt.reason === "worker_lost" ? "after detection" : "later";
  const sequel = next && ` ${verb} ${duration(secondsBetween(attempt.endedAt, next.startedAt))} ${since}.`;
  return html`<p class="break ${tone}">
    <${Icon} name=${tone === "bad" ? "zap" : "clock"} /> ${cause}${sequel}
  </p>`;
}
