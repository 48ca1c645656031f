// Where a message is written. The draft outlives a reload and a failed send.

import { html, useMemo, useRef, useState } from "../ui.js";
import { useAction } from "../widgets/actions.js";
import { Icon, IconButton } from "../widgets/icon.js";
import { Problem } from "../widgets/states.js";
import { ACCEPTED, encoded, objectionTo } from "./attachments.js";

/** Not `randomUUID`, which plain HTTP lacks. */
export const randomName = (bytes) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

/** Not on a touch screen, where the keyboard would cover the conversation. */
function offerFocus(element) {
  if (!matchMedia("(pointer: coarse)").matches) element?.focus();
}

/** `onSend` gets the request's body. `children` go beside the Send button. */
export function Composer({ draftName, agent, onSend, children }) {
  const stored = `flue.draft ${draftName}`;
  const [text, setText] = useState(() => sessionStorage.getItem(stored) ?? "");
  const [files, setFiles] = useState([]);
  const [objection, setObjection] = useState();
  const picker = useRef();
  // The same draft keeps its key, so sending again after a lost answer does not say it twice.
  const idempotencyKey = useMemo(() => randomName(16), [text, files]);
  const isEmpty = !text.trim() && !files.length;

  function write(value) {
    setText(value);
    if (value) sessionStorage.setItem(stored, value);
    else sessionStorage.removeItem(stored);
  }

  function attach(chosen) {
    setObjection([...chosen].map(objectionTo).find(Boolean));
    setFiles([...files, ...[...chosen].filter((file) => !objectionTo(file))]);
  }

  const send = useAction(async () => {
    await onSend({
      kind: "user",
      body: text,
      attachments: await Promise.all(files.map(encoded)),
      idempotencyKey,
    });
    write("");
    setFiles([]);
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

  return html`<form class="composer" onSubmit=${submit} onPaste=${takeFiles} onDrop=${takeFiles}
    onDragOver=${(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}>
    <${Problem} error=${objection ? { message: objection } : send.error} />
    <textarea
      aria-label="Message"
      placeholder="Message ${agent}"
      rows="2"
      dir="auto"
      value=${text}
      readonly=${send.isRunning}
      ref=${offerFocus}
      onInput=${(event) => write(event.target.value)}
      onKeyDown=${(event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)}
    ></textarea>
    <div class="row">
      <input type="file" hidden multiple accept=${ACCEPTED} ref=${picker} onChange=${pick} />
      <${IconButton} name="paperclip" label="Attach images or PDFs" onClick=${() => picker.current.click()} />
      ${files.map(
        (file, at) =>
          html`<span class="tag">
            <span class="clipped">${file.name}</span>
            <${IconButton} name="x" label="Remove ${file.name}"
              onClick=${() => setFiles(files.toSpliced(at, 1))} />
          </span>`,
      )}
      <span class="grow"></span>
      ${children}
      <button class="primary" aria-disabled=${isEmpty || send.isRunning}>
        <${Icon} name="send-horizontal" />Send
      </button>
    </div>
  </form>`;
}
