// Where a message is written. The draft is kept until the server has confirmed it.

import { useIdentity } from "../identity.js";
import { randomName } from "../random.js";
import { html, useRef, useState } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { ActionProblem, Problem } from "../widgets/states.js";
import { encoded, objectionTo } from "./attachments.js";
import { changeDraft, discardDraft, readDraft, useDraft } from "./drafts.js";

const ALREADY_SENT = "This text had already been sent, with other files. Send it again if you want both.";

/** Not on a touch screen, where the keyboard would cover the conversation. */
function offerFocus(element) {
  if (!matchMedia("(pointer: coarse)").matches) element?.focus();
}

/** The form gets the focus when a button in it, such as Stop, goes away. */
function passFocusOn({ target, currentTarget }) {
  if (target === currentTarget) offerFocus(target.querySelector("textarea"));
}

/**
 * `onSend` gets the request's body. It may return the name of another draft, to which files that were
 * attached meanwhile then move. `children` go beside the Send button.
 */
export function Composer({ draftName, agent, onSend, children }) {
  const [{ text, files, lostFiles }, change] = useDraft(draftName);
  const [objection, setObjection] = useState();
  const picker = useRef();
  const isWorkflow = useIdentity().agents.some((each) => each.name === agent && each.isWorkflow);
  // A workflow may need no input.
  const isEmpty = !isWorkflow && !text.trim() && !files.length;

  function attach(chosen) {
    setObjection([...chosen].map(objectionTo).find(Boolean));
    change({
      files: [...readDraft(draftName).files, ...[...chosen].filter((file) => !objectionTo(file))],
      lostFiles: lostFiles.filter((name) => ![...chosen].some((file) => file.name === name)),
    });
  }

  const send = useAction(async () => {
    const { text, files, tried } = readDraft(draftName);
    // The key is stored with the draft, so sending again after a lost answer or a reload says it once.
    const idempotencyKey = tried?.text === text ? tried.idempotencyKey : randomName(16);
    change({ tried: { text, idempotencyKey } });
    const attachments = await Promise.all(files.map(encoded));
    const next = await onSend({ kind: "user", body: text, attachments, idempotencyKey }).catch((error) => {
      if (error.type !== "submission_conflict") throw error;
      change({ tried: undefined });
      throw new Error(ALREADY_SENT);
    });
    const now = readDraft(draftName);
    discardDraft(draftName);
    const unsent = {
      files: now.files.filter((file) => !files.includes(file)),
      text: now.text === text ? "" : now.text,
    };
    if (unsent.text || unsent.files.length) changeDraft(next ?? draftName, unsent);
    setObjection(undefined);
  });

  function submit(event) {
    event.preventDefault();
    if (!isEmpty) send.run();
  }

  function takeFiles(event) {
    const given = (event.clipboardData ?? event.dataTransfer).files;
    if (!given.length) return;
    event.preventDefault();
    attach(given);
  }

  function pick({ target }) {
    attach(target.files);
    target.value = "";
  }

  return html`<form class="composer" tabindex="-1" onFocus=${passFocusOn}
    onSubmit=${submit} onPaste=${takeFiles} onDrop=${takeFiles}
    onDragOver=${(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}>
    <${Problem} error=${objection && { message: objection }} /><${ActionProblem} error=${send.error} />
    ${
      lostFiles.length > 0 &&
      html`<p class="unconfirmed" role="status">
        A reload does not keep files. Attach ${lostFiles.join(", ")} again.
      </p>`
    }
    <textarea
      aria-label="Message"
      placeholder=${isWorkflow ? `Input for ${agent}, as JSON` : `Message ${agent}`}
      rows="2"
      dir="auto"
      value=${text}
      readonly=${send.isRunning}
      ref=${offerFocus}
      onInput=${(event) => change({ text: event.target.value })}
      onKeyDown=${(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)}
    ></textarea>
    <div class="row">
      <input type="file" hidden multiple ref=${picker} onChange=${pick} />
      <${IconButton} name="paperclip" label="Attach files" onClick=${() => picker.current.click()} />
      ${files.map(
        (file, at) =>
          html`<span class="tag">
            <span class="clipped">${file.name}</span>
            <${IconButton} name="x" label="Remove ${file.name}"
              onClick=${() => change({ files: files.toSpliced(at, 1) })} />
          </span>`,
      )}
      <span class="grow"></span>
      ${children}
      <button class="primary" aria-disabled=${isEmpty || send.isRunning}>
        <${Icon} name="send-horizontal" />${isWorkflow ? "Run" : "Send"}
      </button>
    </div>
  </form>`;
}
