// The navigation, and the page that the URL names.

import { NewChat } from "./chat/new-chat.js";
import { Conversation } from "./conversations/conversation.js";
import { Conversations } from "./conversations/list.js";
import { useIdentity } from "./identity.js";
import { Inbox } from "./inbox/inbox.js";
import { Overview } from "./overview/overview.js";
import { useResource } from "./resources.js";
import { isId, link, useRoute } from "./router.js";
import { switchTheme } from "./theme.js";
import { html, useErrorBoundary, useLayoutEffect, useRef } from "./ui.js";
import { Icon, IconButton } from "./widgets/icon.js";
import { Empty, OutageBanner, Problem } from "./widgets/states.js";

const SECTIONS = {
  "": { title: "Overview", icon: "layout-dashboard", View: Overview },
  chat: { title: "New chat", icon: "message-square-plus", View: NewChat },
  conversations: { title: "Conversations", icon: "messages-square", View: Conversations },
  inbox: { title: "Inbox", icon: "inbox", View: Inbox },
};

export function Shell({ onSignOut }) {
  const { segments, query } = useRoute();
  const [section = "", uid, tab] = segments;
  const [main, place] = [useRef(), `${section}/${uid}`];

  useLayoutEffect(() => {
    document.title = [SECTIONS[section]?.title, "Flue Workers"].filter(Boolean).join(" · ");
    main.current.scrollTop = 0;
    // As after a page load, the next Tab should reach the new content.
    if (section && !main.current.contains(document.activeElement)) main.current.focus();
  }, [place]);

  return html`<div class="shell">
    <button class="skip" onClick=${() => main.current.focus()}>Skip to content</button>
    <${Sidebar} current=${section} onSignOut=${onSignOut} />
    <${OutageBanner} />
    <main tabindex="-1" ref=${main}><${Page} key=${place} ...${{ section, uid, tab, query }} /></main>
  </div>`;
}

function Page({ section, uid, tab, query }) {
  const [crash, recover] = useErrorBoundary(reportError);
  if (crash) return html`<div class="page"><${Problem} error=${crash} onRetry=${recover} /></div>`;
  if (section === "conversations" && isId(uid)) return html`<${Conversation} ...${{ uid, tab, query }} />`;
  const View = !uid && SECTIONS[section]?.View;
  if (View) return html`<${View} query=${query} />`;
  return html`<${Empty} icon="search" title="There is no such page"><a href="#/">Go to the overview</a><//>`;
}

function Sidebar({ current, onSignOut }) {
  const me = useIdentity();
  const { data: open } = useResource("/admin/approvals", { query: { limit: 20 }, every: 5000 });
  const waiting = open?.approvals.length > 0 && `${open.approvals.length}${open.nextCursor ? "+" : ""}`;
  return html`<header class="sidebar">
    <a class="brand" href="#/"><img src="logo.svg" alt="" width="26" height="26" />Flue Workers</a>
    <nav aria-label="Sections">
      ${Object.entries(SECTIONS).map(
        ([section, { title, icon }]) =>
          html`<a href=${link(`/${section}`)} aria-current=${section === current ? "page" : undefined}>
            <${Icon} name=${icon} /><span>${title}</span>
            ${section === "inbox" && waiting && html`<span class="count" title="Approvals">${waiting}</span>`}
          </a>`,
      )}
      ${
        me.flowerUrl &&
        html`<a class="outside" href=${me.flowerUrl} target="_blank" rel="noreferrer">
        <${Icon} name="external-link" /><span>Flower</span>
      </a>`
      }
    </nav>
    <div class="account">
      <div class="who">
        <strong class="clipped">${me.operator ? "Operator" : me.tenant}</strong>
        <small class="muted">${me.readonly ? "Read-only · " : ""}v${me.version}</small>
      </div>
      <${IconButton} name="sun-moon" label="Switch between light and dark" onClick=${switchTheme} />
      ${onSignOut && html`<${IconButton} name="log-out" label="Sign out" onClick=${onSignOut} />`}
    </div>
  </header>`;
}
