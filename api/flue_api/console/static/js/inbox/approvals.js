// Every open request, the oldest first.

import { requestKey, useAnswered } from "../chat/answers.js";
import { Approval } from "../chat/approval.js";
import { count } from "../format.js";
import { conversationLink } from "../router.js";
import { html, useRef } from "../ui.js";
import { useKept } from "../widgets/kept.js";
import { Where } from "../widgets/labels.js";
import { Empty, Listed } from "../widgets/states.js";

/** With `holdsNew`, there are buttons below this list, which a new card would push down. */
export function Approvals({ list, holdsNew }) {
  const { cards, held, showHeld } = useKept(list.data, requestKey, holdsNew);
  const empty = html`<${Empty} icon=${held ? "hand" : "circle-check"}
    title=${held ? "New requests have come" : "Nothing is waiting for you"}>
    A tool call that needs an answer appears here.
  <//>`;
  return html`<section class="stack" aria-label="Pending approvals" tabindex="-1">
    <div class="row spread controls">
      <h2>Pending approvals</h2>
      ${held > 0 && html`<button onClick=${showHeld}>Show ${count(held)} more</button>`}
    </div>
    <${Listed} list=${{ data: cards, more: list.more }} empty=${empty} moreLabel="Show newer">
      ${() => cards.map(({ key, item, isGone }) => html`<${Card} ...${{ key, isGone }} request=${item} />`)}
    <//>
  </section>`;
}

function Card({ request, isGone }) {
  // An answer never changes, so it is read once.
  const known = useRef();
  const read = useAnswered(request, isGone && !known.current);
  const answered = (known.current ??= read);
  return html`<${Approval} ...${{ request, isGone, answered }} at=${request}>
    <a href=${conversationLink(request.uid)}><${Where} of=${request} /></a>
  <//>`;
}
