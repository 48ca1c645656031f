// One instance: its chat, its timeline and its tree.

import { request, unreachable } from "../api.js";
import { Chat } from "../chat/chat.js";
import { spending } from "../format.js";
import { useList, useResource } from "../resources.js";
import { conversationLink, go, link } from "../router.js";
import { html } from "../ui.js";
import { download, useAction } from "../widgets/actions.js";
import { IconButton } from "../widgets/icon.js";
import { InstanceBadge, Where } from "../widgets/labels.js";
import { useMatch } from "../widgets/media.js";
import { ActionProblem, Empty, Loaded } from "../widgets/states.js";
import { DeleteButton } from "./deleting.js";
import { Timeline } from "./timeline.js";
import { Title } from "./title.js";
import { Tree } from "./tree.js";

const TABS = [
  ["", "Chat"],
  ["timeline", "Timeline"],
  ["tree", "Sub-agents"],
];
const ROOM_FOR_BOTH = matchMedia("(min-width: 1240px)");

export function Conversation({ uid, tab = "", query }) {
  const instance = useResource(`/admin/instances/${uid}`);
  const submissions = useList("/admin/submissions", "submissions", {
    query: { instance: uid, limit: 30 },
    every: 2000,
  });
  if (instance.error?.status === 404) {
    return html`<${Empty} icon="trash" title="This conversation does not exist">
      It may have been deleted. <a href="#/conversations">See all conversations</a>
    <//>`;
  }
  return html`<div class="conversation">
    <${Loaded} resource=${instance}>
      ${(instance) =>
        html`<${Head} ...${{ instance, tab }} /><${Tab} ...${{ instance, tab, query, submissions }} />`}
    <//>
  </div>`;
}

function Head({ instance, tab }) {
  const { uid, parentUid, usage } = instance;
  const save = useAction(async () => {
    download(
      await (await request(`/admin/instances/${uid}/export`)).blob().catch(unreachable),
      `${uid}.json`,
    );
  });
  const leave = () => go(parentUid ? conversationLink(parentUid, "tree") : link("/conversations"));
  return html`<header class="conversation-head">
      <div class="title">
        <h1><${Where} of=${instance} /></h1>
        <${InstanceBadge} instance=${instance} /><span class="grow"></span><${Title} instance=${instance} />
        <${IconButton} name="download" label="Export as JSON" onClick=${() => save.run()} />
        <${DeleteButton} instance=${instance} onDeleted=${leave} />
      </div>
      <div class="row spread">
        <nav class="tabs" aria-label="Views">
          ${TABS.map(
            ([name, label]) =>
              html`<a href=${conversationLink(uid, name)}
                aria-current=${name === tab ? "page" : undefined}>${label}</a>`,
          )}
          ${parentUid && html`<a href=${conversationLink(parentUid, "tree", { node: uid })}>Parent</a>`}
        </nav>
        ${usage.requests > 0 && html`<small class="muted roomy">${spending(usage)}</small>`}
      </div>
    </header>
    <${ActionProblem} error=${save.error} />`;
}

function Tab({ instance, tab, query, submissions }) {
  const hasRoom = useMatch(ROOM_FOR_BOTH);
  const timeline = html`<${Timeline} uid=${instance.uid} opened=${query.submission} ...${{ submissions }} />`;
  if (tab === "timeline") return html`<div class="scrolls"><div class="page">${timeline}</div></div>`;
  if (tab === "tree")
    return html`<div class="scrolls"><${Tree} root=${instance} selectedUid=${query.node} /></div>`;
  return html`<div class="side-by-side">
    <${Chat} instance=${instance} submissions=${submissions.data ?? []} />
    ${
      hasRoom &&
      html`<aside class="stack tight" aria-label="Timeline">
      <h2 class="caption">Timeline</h2>${timeline}
    </aside>`
    }
  </div>`;
}
