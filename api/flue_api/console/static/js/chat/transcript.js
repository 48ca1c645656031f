// Folds the protocol's chunks into messages and settlements. It changes nothing that it is given.

const isText = (part) => part.type === "text" || part.type === "reasoning";
const closed = (parts) => parts.map((part) => (isText(part) ? { ...part, state: "done" } : part));
const isObject = (value) => value?.constructor === Object;

export function fold(transcript, chunk) {
  if (chunk.type === "conversation-reset") return { ...transcript, before: null, ...chunk.snapshot };
  if (chunk.type === "submission-settled")
    return { ...transcript, settlements: [...transcript.settlements, chunk] };
  return { ...transcript, messages: foldMessages(transcript.messages, chunk) };
}

function foldMessages(messages, chunk) {
  const isNamed = (message) => message.id === chunk.messageId;
  const isCall = (part) => part.toolCallId === chunk.toolCallId;
  const change = (matches, changes) => {
    const at = messages.findLastIndex(matches);
    return at < 0 ? messages : messages.with(at, { ...messages[at], ...changes(messages[at]) });
  };
  const changeParts = (update) => change(isNamed, ({ parts }) => ({ parts: update(parts) }));
  const resolve = (result) =>
    change(
      ({ parts }) => parts.some(isCall),
      ({ parts }) => ({
        parts: parts.map((part) =>
          isCall(part) ? { ...part, ...result, durationMs: chunk.durationMs } : part,
        ),
      }),
    );

  switch (chunk.type) {
    case "message-appended":
      return put(messages, chunk.message, "id");
    case "message-started": {
      const { messageId: id, submissionId, timestamp } = chunk;
      const reply = { id, submissionId, timestamp, role: "assistant", display: "visible", parts: [] };
      return messages.some(isNamed) ? messages : [...messages, reply];
    }
    case "message-delta":
      return changeParts((parts) => withDelta(parts, chunk));
    case "message-completed":
      return changeParts(closed);
    case "message-metadata":
      return change(isNamed, ({ metadata }) => ({ metadata: merged(metadata, chunk.metadata) }));
    case "data-part":
      return changeParts((parts) => put(parts, { type: `data-${chunk.name}`, data: chunk.data }, "type"));
    case "tool-input": {
      const { toolCallId, toolName, input } = chunk;
      const call = { type: "dynamic-tool", state: "input-available", toolCallId, toolName, input };
      return changeParts((parts) => (parts.some(isCall) ? parts : [...closed(parts), call]));
    }
    case "tool-output":
      return resolve({ state: "output-available", output: chunk.output });
    case "tool-output-error":
      return resolve({ state: "output-error", errorText: chunk.errorText });
    default:
      return messages;
  }
}

/** Replace the item with the same `key`, or append. */
function put(items, item, key) {
  const at = items.findIndex((each) => each[key] === item[key]);
  return at < 0 ? [...items, item] : items.with(at, item);
}

function withDelta(parts, { kind, delta }) {
  const last = parts.at(-1);
  if (last?.type === kind && last.state === "streaming")
    return parts.with(-1, { ...last, text: last.text + delta });
  return [...closed(parts), { type: kind, text: delta, state: "streaming" }];
}

function merged(base, update) {
  if (!isObject(base) || !isObject(update)) return update;
  const changed = Object.entries(update).map(([key, value]) => [key, merged(base[key], value)]);
  return { ...base, ...Object.fromEntries(changed) };
}

/** The parts to show. A text that was cut off and the text that carries it on are one. */
export function joinedParts({ parts, metadata }) {
  const joined = [];
  let cut = null;
  parts.forEach((part, index) => {
    const shown = { ...part, index };
    if (part.type !== "text") return joined.push(shown);
    if (cut) Object.assign(cut, { text: cut.text + part.text, state: part.state });
    else joined.push(shown);
    cut = metadata?.cutOff?.[index] ? (cut ?? shown) : null;
  });
  return joined;
}
