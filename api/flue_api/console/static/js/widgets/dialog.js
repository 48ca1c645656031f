import { html } from "../ui.js";
import { ActionProblem } from "./states.js";

const showModal = (dialog) => void dialog?.showModal();

/** A modal question. Its `confirm` button runs `action`, which is from `useAction`. */
export function Dialog({ title, confirm, isDangerous, action, onClose, children }) {
  function submit(event) {
    event.preventDefault();
    action.run();
  }

  // The browser's `close` event comes later, and would undo a press that has opened the dialog again.
  function dismiss({ target }) {
    if (!target.isConnected) return;
    target.closest("dialog").close();
    onClose();
  }

  return html`<dialog class="card" aria-labelledby="question" ref=${showModal}
    onCancel=${dismiss} onClose=${dismiss}>
    <form class="stack" onSubmit=${submit}>
      <h2 id="question">${title}</h2>
      ${children}<${ActionProblem} error=${action.error} />
      <div class="row end">
        <button type="button" onClick=${dismiss}>Cancel</button>
        <button class=${isDangerous ? "danger" : "primary"} aria-disabled=${action.isRunning}>
          ${confirm}
        </button>
      </div>
    </form>
  </dialog>`;
}
