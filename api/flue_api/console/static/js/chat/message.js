// One message of a transcript, and each kind of part.

import { duration, readablePath } from "../format.js";
import { html } from "../ui.js";
import { Disclosure } from "../widgets/disclosure.js";
import { Icon } from "../widgets/icon.js";
import { Badge, Time } from "../widgets/labels.js";
import { Markdown } from "../widgets/markdown.js";
import { Value } from "../widgets/value.js";
import { Approval } from "./approval.js";
import { Attachment } from "./attachments.js";
import { joinedParts } from "./transcript.js";

export function Message({ message, instance }) {
  if (message.role === "assistant") return html`<${Reply} ...${{ message, instance }} />`;
  const [{ text }, ...files] = message.parts;
  if (message.purpose === "advisory") return html`<p class="marker">${text}</p>`;
  return html`<article class="message from-user" aria-label=${message.role === "user" ? "User" : "Signal"}>
    ${message.role === "system" && html`<${SignalLabel} ...${message.signal} />`}
    ${text && html`<p class="bubble" dir="auto">${text}</p>`}
    ${files.map((part) => html`<${Attachment} key=${part.id} part=${part} at=${instance} />`)}
  </article>`;
}

function SignalLabel({ tagName = "signal", attributes = {} }) {
  const pairs = Object.entries(attributes).map(([name, value]) => ` · ${name}: ${value}`);
  return html`<small class="muted"><${Icon} name="zap" /> ${tagName}${pairs}</small>`;
}

function Reply({ message, instance }) {
  const requests = message.parts.find((part) => part.type === "data-approvals")?.data ?? [];
  return html`<article class="message from-agent" aria-label="Reply">
    <header>
      <${Icon} name="bot" /><strong>${instance.agent}</strong><${Time} at=${message.timestamp} />
    </header>
    ${joinedParts(message).map(
      (part) => html`<${Part} key=${part.index} ...${{ part, requests, instance }} />`,
    )}
    ${requests.map(
      (request) =>
        html`<${Approval} key=${request.toolCallId} request=${request} at=${instance}>
          ${request.path !== instance.path &&
          html`<small class="muted">From ${readablePath(request.path)}</small>`}
        <//>`,
    )}
  </article>`;
}

function Part({ part, requests, instance }) {
  const isStreaming = part.state === "streaming";
  switch (part.type) {
    case "text":
      return html`<${Markdown} text=${part.text} isStreaming=${isStreaming} />`;
    case "reasoning": {
      const summary = html`<${Icon} name="brain" /><strong>${isStreaming ? "Thinking…" : "Reasoning"}</strong>
        <span class="clipped grow muted">${part.text.slice(0, 200)}</span>`;
      return html`<${Disclosure} kind="step" summary=${summary}><${Markdown} text=${part.text} /><//>`;
    }
    case "dynamic-tool":
      // While a call waits for an answer, its request stands in for it.
      return requests.some((each) => each.toolCallId === part.toolCallId)
        ? null
        : html`<${ToolCall} ...${part} />`;
    case "file":
      return html`<${Attachment} part=${part} at=${instance} />`;
    case "data-approvals": // Shown after the rest, however early the first request came.
      return null;
    default:
      return html`<${Value} label=${part.type.replace(/^data-/, "")} value=${part.data} />`;
  }
}

function ToolCall({ toolName, state, input, output, errorText, durationMs }) {
  const status = { "output-available": "completed", "output-error": "failed" }[state];
  const summary = html`<${Icon} name="wrench" /><code>${toolName}</code>
    <span class="clipped grow muted mono">${JSON.stringify(input ?? {}).slice(0, 200)}</span>
    ${durationMs != null && html`<small class="muted">${duration(durationMs / 1000)}</small>`}
    <${Badge} status=${status ?? "running"} />`;
  return html`<${Disclosure} kind="step" summary=${summary}>
    <${Value} label="Input" value=${input} />
    ${status === "completed" && html`<${Value} label="Output" value=${output} />`}
    ${status === "failed" && html`<${Value} label="Error" value=${errorText} />`}
  <//>`;
}
