// Asking the model again in place, with the same message or an edited one.

import { post } from "../api.js";
import { html, useState } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Dialog } from "../widgets/dialog.js";
import { IconButton } from "../widgets/icon.js";

/** With the message's `text`, it offers to edit that. */
export function RedoButton({ submissionId, text, instance }) {
  const [isAsking, setIsAsking] = useState(false);
  if (!submissionId || !instance.canRedo) return null;
  const [name, label] = text === undefined ? ["rotate-cw", "Regenerate"] : ["pencil", "Edit message"];
  return html`<span class="redo">
      <${IconButton} ...${{ name, label }} onClick=${() => setIsAsking(true)} />
    </span>
    ${
      isAsking &&
      html`<${Question} ...${{ label, submissionId, text, instance }} onClose=${() => setIsAsking(false)} />`
    }`;
}

function Question({ label, submissionId, text, instance: { path, tenant }, onClose }) {
  const [body, setBody] = useState(text);
  const action = useAction(async () => {
    await post(`${path}/submissions/${encodeURIComponent(submissionId)}/redo`, { tenant, body: { body } });
    onClose();
  });
  return html`<${Dialog} title=${label} confirm="Ask again" ...${{ action, onClose }}>
    ${
      text !== undefined &&
      html`<textarea aria-label="New text" dir="auto" value=${body}
      onInput=${(event) => setBody(event.target.value)} />`
    }
    <p class="muted">
      ${"The reply and everything after it are replaced, and stay only in the export. "}
      What tools have done is not undone, and the model may call them again.
    </p>
  <//>`;
}
