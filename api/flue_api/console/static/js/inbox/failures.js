// Failures that nobody has retried or dismissed, with one card for each cause.

import { post } from "../api.js";
import { ErrorNotice } from "../chat/failure.js";
import { count, plural } from "../format.js";
import { useIdentity } from "../identity.js";
import { conversationLink } from "../router.js";
import { html, useRef, useState } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Cause } from "../widgets/cause.js";
import { Disclosure } from "../widgets/disclosure.js";
import { Icon } from "../widgets/icon.js";
import { useKept, useKeptHeight } from "../widgets/kept.js";
import { Time, Where } from "../widgets/labels.js";
import { ActionProblem, Empty } from "../widgets/states.js";

export function Failures({ groups, truncated }) {
  // A card that was acted on keeps its result. Other failures with its cause get a new card at the end.
  const handled = useRef(new Map()).current;
  const keyOf = ({ id, submissionIds }) => {
    const rounds = handled.get(id) ?? [];
    const round = rounds.findIndex((done) => submissionIds.some((each) => done.has(each)));
    return `${id} ${round < 0 ? rounds.length : round}`;
  };
  const onHandled = ({ id }, done) => handled.set(id, [...(handled.get(id) ?? []), new Set(done)]);
  const { cards } = useKept(groups, keyOf);
  return html`<section class="stack" aria-label="Failed submissions">
    <div class="row spread controls">
      <h2>Failed submissions</h2>
      ${truncated && html`<small class="muted">Older ones appear once these are dealt with.</small>`}
    </div>
    ${cards.map(({ key, item, isGone }) => html`<${Group} ...${{ key, isGone, onHandled }} current=${item} />`)}
    ${
      !cards.length &&
      html`<${Empty} icon="circle-check" title="No failures to look at">
      A submission that fails appears here, with its cause.
    <//>`
    }
  </section>`;
}

function Group({ current, isGone, onHandled }) {
  const { readonly } = useIdentity();
  // The cause and the examples stay as first shown, since a longer one would move the cards below.
  const [{ error, cause, examples }] = useState(current);
  const act = useAction(async (verb, submissionIds) => {
    const { done, refused } = await post(`/admin/failures/${verb}`, { body: { submissionIds } });
    if (!done.length) throw Object.assign(new Error(refused[0].error.message), refused[0].error);
    onHandled(current, done);
    return { verb, done, refused, group: current };
  });
  const { submissionIds, retryableIds, agents, lastAt } = act.result?.group ?? current;
  const isClosed = Boolean(act.result) || (isGone && !act.isRunning);
  const title = `${plural(submissionIds.length, "failure")} of ${agents.join(", ")}`;
  const howMany = (ids) => `${ids.length < submissionIds.length ? "" : "all "}${count(ids.length)}`;
  const button = (verb, label, ids) =>
    html`<button aria-disabled=${act.isRunning} onClick=${() => act.run(verb, ids)}>
      <${Icon} name=${verb === "retry" ? "rotate-cw" : "x"} />
      ${label}${submissionIds.length > 1 && ` ${howMany(ids)}`}
    </button>`;

  return html`<article class="card padded stack tight" aria-label=${title} tabindex="-1"
    ref=${useKeptHeight(isClosed)}>
    <div class="title"><strong class="clipped grow">${title}</strong><${Time} at=${lastAt} /></div>
    <${ErrorNotice} error=${error} /><${Cause} cause=${cause} />
    ${
      examples.length === 1
        ? html`<${Example} submission=${examples[0]} />`
        : html`<${Disclosure} kind="step" summary="${count(examples.length)} examples">
          ${examples.map((each) => html`<${Example} submission=${each} />`)}
        <//>`
    }
    <div class="row controls">
      ${
        isClosed
          ? html`<p role="status">${act.result ? outcome(act.result) : "Retried or dismissed elsewhere."}</p>`
          : !readonly &&
            html`${retryableIds.length > 0 && button("retry", "Retry", retryableIds)}
            ${button("dismiss", "Dismiss", submissionIds)}`
      }
    </div>
    <${ActionProblem} error=${act.error} />
  </article>`;
}

function outcome({ verb, done, refused }) {
  const said = `${verb === "retry" ? "Retried" : "Dismissed"} ${count(done.length)}.`;
  return refused.length ? `${said} ${count(refused.length)} could not be: ${refused[0].error.message}` : said;
}

function Example({ submission }) {
  const { uid, submissionId, kind, preview } = submission;
  return html`<div>
    <a href=${conversationLink(uid, "timeline", { submission: submissionId })}><${Where} of=${submission} /></a>
    <p class="clipped muted">${kind === "callback" ? `Callback ${preview}` : preview}</p>
  </div>`;
}
