// A conversation's title, and the means to change it.

import { patch } from "../api.js";
import { useIdentity } from "../identity.js";
import { html, useState } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Dialog } from "../widgets/dialog.js";
import { IconButton } from "../widgets/icon.js";

export function Title({ instance }) {
  const { readonly } = useIdentity();
  const [isRenaming, setIsRenaming] = useState(false);
  return html`<span class="clipped muted roomy subtitle" dir="auto">${instance.title}</span>
    ${!readonly && html`<${IconButton} name="pencil" label="Rename" onClick=${() => setIsRenaming(true)} />`}
    ${isRenaming && html`<${Rename} instance=${instance} onClose=${() => setIsRenaming(false)} />`}`;
}

function Rename({ instance: { path, tenant, title: current }, onClose }) {
  const [title, setTitle] = useState(current);
  const action = useAction(async () => {
    await patch(path, { tenant, body: { title } });
    onClose();
  });
  return html`<${Dialog} title="Rename this conversation" confirm="Save" ...${{ action, onClose }}>
    <label>
      Title <input required dir="auto" value=${title} onInput=${(event) => setTitle(event.target.value)} />
    </label>
  <//>`;
}
