// A user's message, a signal, or a marker that the runtime left.

import { html } from "../ui.js";
import { Icon } from "../widgets/icon.js";
import { Badge } from "../widgets/labels.js";
import { Value } from "../widgets/value.js";
import { Attachment } from "./attachments.js";
import { RedoButton } from "./redo.js";

export function Message({ message, instance }) {
  const text = message.parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  if (message.purpose === "advisory") return html`<p class="marker">${text}</p>`;
  return html`<article class="message from-user" aria-label=${message.role === "user" ? "User" : "Signal"}>
    ${message.role === "system" && html`<${SignalLabel} ...${message.signal} />`}
    <div class="said">
      ${
        message.role === "user" &&
        html`<${RedoButton} submissionId=${message.submissionId} ...${{ text, instance }} />`
      }
      ${text && html`<p class="bubble" dir="auto">${text}</p>`}
    </div>
    ${message.parts.map((part) => {
      if (part.type === "file") return html`<${Attachment} key=${part.id} part=${part} at=${instance} />`;
      return part.type !== "text" && html`<${DataPart} part=${part} />`;
    })}
    ${message.unanswered && html`<${Badge} status="not answered" />`}
  </article>`;
}

export function DataPart({ part }) {
  return html`<${Value} label=${part.type.replace(/^data-/, "")} value=${part.data} />`;
}

function SignalLabel({ tagName = "signal", attributes = {} }) {
  const pairs = Object.entries(attributes).map(([name, value]) => ` · ${name}: ${value}`);
  return html`<small class="muted"><${Icon} name="zap" /> ${tagName}${pairs}</small>`;
}
