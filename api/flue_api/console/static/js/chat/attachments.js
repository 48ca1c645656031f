// Files on their way to a message, and files in one.

import { request, unreachable } from "../api.js";
import { size } from "../format.js";
import { html, useEffect, useState } from "../ui.js";
import { download, useAction } from "../widgets/actions.js";
import { Icon } from "../widgets/icon.js";
import { ActionProblem } from "../widgets/states.js";

/** The protocol's limit of 14,680,064 characters of base64. */
const LARGEST = 11_010_048;
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;

/** Why the file cannot be attached, if it cannot. */
export function objectionTo(file) {
  if (file.size > LARGEST) return `${file.name} is larger than ${size(LARGEST)}.`;
  if (!file.size) return `${file.name} is empty.`;
}

export function encoded(file) {
  const labels = { type: "file", mimeType: file.type || undefined, filename: file.name };
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ ...labels, data: reader.result.split(",")[1] });
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });
}

/** Fetched with the credential, which an `<img>` or a link could not send. */
export function Attachment({ part, at: { uid } }) {
  const [picture, setPicture] = useState();
  const name = part.filename ?? part.id;
  const read = async () =>
    (await request(`/admin/instances/${uid}/attachments/${part.id}`)).blob().catch(unreachable);
  const save = useAction(async () => download(await read(), name));

  useEffect(() => {
    if (!PICTURE.test(part.mediaType)) return;
    // With no preview the button remains, and says what is wrong when it is pressed.
    const url = read().then(URL.createObjectURL, () => undefined);
    url.then(setPicture);
    return () => url.then(URL.revokeObjectURL);
  }, [part.id]);

  return html`<div class="attachment">
    ${picture && html`<img src=${picture} alt=${name} onError=${() => setPicture(undefined)} />`}
    <button class="file" title="Download" onClick=${() => save.run()}>
      <${Icon} name="download" /><span class="clipped">${name}</span>
      <small class="muted">${size(part.size)}</small>
    </button>
    <${ActionProblem} error=${save.error} />
  </div>`;
}
