// An instance and its descendants. It is read over HTTP: a socket would count as a visitor.

import { plural } from "../format.js";
import { useResource } from "../resources.js";
import { conversationLink, replace } from "../router.js";
import { html, useState } from "../ui.js";
import { Icon } from "../widgets/icon.js";
import { InstanceBadge } from "../widgets/labels.js";
import { Loaded } from "../widgets/states.js";
import { Inspector } from "./inspector.js";

export function Tree({ root, selectedUid }) {
  const tree = useResource(`/admin/instances/${root.uid}/tree`, { every: 1500 });
  const select = (node) => replace(conversationLink(root.uid, "tree", { node: node.uid }));

  function view({ instances, truncated }) {
    const selected = instances.find((node) => node.uid === selectedUid) ?? instances[0];
    const onDeleted = selected.uid === root.uid ? undefined : () => select({ uid: selected.parentUid });
    return html`<div class="tree-view">
      <div class="card">
        <${Nodes} ...${{ instances, selected, select }} />
        ${instances.length === 1 && html`<p class="muted padded">It has no sub-agents.</p>`}
        ${truncated &&
        html`<p class="muted padded">The tree is larger than this. Open a sub-agent to see its part.</p>`}
      </div>
      <${Inspector} key=${selected.uid} uid=${selected.uid} onDeleted=${onDeleted} />
    </div>`;
  }

  return html`<div class="page"><${Loaded} resource=${tree}>${view}<//></div>`;
}

/** Follows the ARIA tree pattern: one tab stop, and arrows within. */
function Nodes({ instances, selected, select }) {
  const [folded, setFolded] = useState({});
  const childrenOf = Map.groupBy(instances, (node) => node.parentUid);
  const walk = (node, level) => [
    { node, level, isOpen: childrenOf.has(node.uid) ? !folded[node.uid] : undefined },
    ...(folded[node.uid] ? [] : (childrenOf.get(node.uid) ?? []).flatMap((child) => walk(child, level + 1))),
  ];
  const rows = walk(instances[0], 1);
  const toggle = (node) => setFolded({ ...folded, [node.uid]: !folded[node.uid] });

  function onKeyDown(event, at) {
    const { node, isOpen } = rows[at];
    const focus = (index) => event.currentTarget.parentElement.children[index]?.focus();
    const action = {
      ArrowDown: () => focus(at + 1),
      ArrowUp: () => focus(at - 1),
      Home: () => focus(0),
      End: () => focus(rows.length - 1),
      ArrowRight: () => (isOpen === false ? toggle(node) : isOpen && focus(at + 1)),
      ArrowLeft: () =>
        isOpen ? toggle(node) : focus(rows.findIndex((row) => row.node.uid === node.parentUid)),
    }[event.key];
    if (action) event.preventDefault();
    action?.();
  }

  return html`<ul class="tree" role="tree" aria-label="Sub-agents">
    ${rows.map(
      ({ node, level, isOpen }, at) =>
        html`<li
          key=${node.uid}
          role="treeitem"
          aria-level=${level}
          aria-expanded=${isOpen}
          aria-selected=${node === selected}
          tabindex=${node === selected ? 0 : -1}
          style=${{ "--level": level }}
          onFocus=${() => select(node)}
          onKeyDown=${(event) => onKeyDown(event, at)}
        >
          <span class="twisty" onClick=${() => toggle(node)}><${Icon} name="chevron-right" /></span>
          <span class="clipped grow"><span class="muted">${node.agent}/</span>${node.name}</span>
          ${node.sockets > 0 &&
          html`<small class="muted"><${Icon} name="plug" /> ${plural(node.sockets, "socket")}</small>`}
          <${InstanceBadge} instance=${node} />
        </li>`,
    )}
  </ul>`;
}
