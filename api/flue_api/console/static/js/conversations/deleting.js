import { get, remove } from "../api.js";
import { readablePath } from "../format.js";
import { useIdentity } from "../identity.js";
import { html, useState } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { IconButton } from "../widgets/icon.js";
import { Problem } from "../widgets/states.js";

export function DeleteButton({ instance, onDeleted }) {
  const [isAsking, setIsAsking] = useState(false);
  if (useIdentity().readonly) return null;
  return html`<${IconButton} name="trash" label="Delete ${instance.name}"
    onClick=${() => setIsAsking(true)} />
    ${isAsking && html`<${Question} ...${{ instance, onDeleted }} onClose=${() => setIsAsking(false)} />`}`;
}

function showModal(dialog) {
  dialog?.showModal();
}

function Question({ instance: { uid, path, tenant }, onDeleted, onClose }) {
  const deletion = useAction(async () => {
    // Deletion goes by path, which another instance may have taken while the question was open.
    await get(`/admin/instances/${uid}`);
    await remove(path, { tenant });
    onDeleted();
  });
  return html`<dialog class="card" aria-labelledby="question" ref=${showModal} onClose=${onClose}>
    <div class="stack">
      <h2 id="question">Delete ${readablePath(path)}?</h2>
      <p class="muted">
        ${"Its messages, state, schedules and sub-agents are deleted for good. "}
        Running replies stop, and its sockets close.
      </p>
      <${Problem} error=${deletion.error} />
      <div class="row end">
        <button onClick=${(event) => event.target.closest("dialog").close()}>Cancel</button>
        <button class="danger" aria-disabled=${deletion.isRunning} onClick=${() => deletion.run()}>
          Delete
        </button>
      </div>
    </div>
  </dialog>`;
}
