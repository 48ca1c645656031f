import { remove } from "../api.js";
import { readablePath } from "../format.js";
import { useIdentity } from "../identity.js";
import { html, useState } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Dialog } from "../widgets/dialog.js";
import { IconButton } from "../widgets/icon.js";

export function DeleteButton({ instance, onDeleted }) {
  const [isAsking, setIsAsking] = useState(false);
  if (useIdentity().readonly) return null;
  return html`<${IconButton} name="trash" label="Delete ${instance.name}"
    onClick=${() => setIsAsking(true)} />
    ${isAsking && html`<${Question} ...${{ instance, onDeleted }} onClose=${() => setIsAsking(false)} />`}`;
}

function Question({ instance: { uid, path }, onDeleted, onClose }) {
  const deletion = useAction(async () => {
    // Not by path, which another instance may have taken while the question was open.
    await remove(`/admin/instances/${uid}`);
    onDeleted();
  });
  return html`<${Dialog} title="Delete ${readablePath(path)}?" confirm="Delete" isDangerous
    action=${deletion} onClose=${onClose}>
    <p class="muted">
      ${"Its messages, state, schedules and sub-agents are deleted for good. "}
      Running replies stop, and its sockets close.
    </p>
  <//>`;
}
