"""Folds notes into what the model remembers, and into how far the unsettled reply has come.

| Note | Meaning |
|---|---|
| `input` | A submission's message joins the next request |
| `history` | The run's messages, as ranges of the previous list and new entries, with any unsent parts |
| `request`, `request_failed` | What a model request sent, and why it failed |
| `retry` | A failed request is to be tried again |
| `reasoning` | A finished reasoning block of the open response, with its signature |
| `partial` | The open response was cut off after this text |
| `started`, `deferred`, `result` | A tool call began, asked to wait, or finished |
| `edited` | A person gave a tool call another input |
| `step` | A stored result of `Instance.step` |
| `usage` | What one model request cost |
| `answered` | The run ended with this output |
| `closed` | The submission settled |
| `snapshot` | All that the notes up to a `closed` leave. It is stored beside the stream, not in it |
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from flue_workers.conversation import fingerprints
from flue_workers.conversation.closing import INTERRUPTED, NOT_RUN
from flue_workers.conversation.encoding import Json, dumps, well_formed
from flue_workers.conversation.fingerprints import Fingerprint
from flue_workers.conversation.model_messages import (
    attachments_in,
    dump_messages,
    dump_parts,
    load_message,
    load_messages,
    load_parts,
    prompt_part,
    with_files,
    without_bytes,
)
from flue_workers.conversation.usage import Tally, Usage

CONTINUE = (
    "Your reply was cut off. Continue it from exactly where it stopped. "
    "Do not repeat any of it, and do not mention the interruption."
)
_LONGEST_REFUSED_RESULT = 2000
_REQUEST_SETUP = ("model", "provider", "instructions", "tools", "settings")


@dataclass
class ToolRun:
    """A call that began and has no result."""

    on_interrupt: str
    #: The tool's, if a person is to rule on the call when it is cut off.
    metadata: Json
    starts: int = 0
    #: Set if its latest start ended by asking to wait, so that it was not cut off.
    deferral: Json | None = None


@dataclass
class Progress:
    """What is known of the unsettled reply."""

    inputs: list[str] = field(default_factory=list)
    #: The latest input before the model's first response, as the model is given it.
    prompt: UserPromptPart | None = None
    #: What a protocol asks of the model loop for this reply.
    options: Json = field(default_factory=dict)
    #: By call id, what the model is told of an edited input, after the call's result.
    edits: dict[str, UserPromptPart] = field(default_factory=dict)
    #: The ids of the files that came with its inputs.
    files: set[str] = field(default_factory=set)
    #: The retries since the model last gave anything, and the seconds that they have taken.
    retries: int = 0
    retried_for: float = 0
    #: Why the latest response ended, unless the model had finished.
    finish_reason: str | None = None
    #: The model's whole responses, and the tool calls that have succeeded.
    responses: int = 0
    tool_calls: int = 0
    #: By tool name, the retries that it has asked for since it last succeeded.
    tool_retries: dict[str, int] = field(default_factory=dict)
    tool_runs: dict[str, ToolRun] = field(default_factory=dict)
    steps: dict[str, Any] = field(default_factory=dict)
    reasoning: list[ThinkingPart] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    answered: bool = False
    output: Any = None

    @property
    def usage(self) -> Usage:
        return self.tally.total


class Memory:
    def __init__(self, notes: Iterable[Json] = ()) -> None:
        self.messages: list[ModelMessage] = []
        #: Of each message as it is stored. A run may edit the messages themselves in place.
        self._fingerprints: list[Fingerprint] = []
        #: Parts of the next request, which no `history` note holds yet.
        self.pending: list[ModelRequestPart] = []
        #: The latest request's model, provider, instructions, tools and settings.
        self.request_setup: Json = {}
        #: By attachment id.
        self.filenames: dict[str, str] = {}
        self.progress = Progress()
        #: Whether one note has dropped most of the messages, since the last snapshot.
        self.was_compacted = False
        self.extend(notes)

    def extend(self, notes: Iterable[Json]) -> None:
        for note in notes:
            self.apply(note)

    def apply(self, note: Json) -> None:
        progress = self.progress
        match note["type"]:
            case "input":
                self.pending.append(part := prompt_part(note["text"], note["files"]))
                if not (progress.prompt and progress.responses):
                    progress.prompt = part
                progress.inputs.append(note["submissionId"])
                progress.files.update(file["id"] for file in note["files"])
                self.filenames.update(
                    {file["id"]: file["filename"] for file in note["files"] if "filename" in file}
                )
                progress.answered, progress.options = False, note.get("options", {})
            case "history":
                self._apply_history(note)
            case "request":
                self.request_setup |= {name: note[name] for name in _REQUEST_SETUP if name in note}
            case "retry":
                progress.retries += 1
                progress.retried_for += note["seconds"]
            case "reasoning":
                progress.reasoning += load_parts([note["part"]], "response")
            case "partial":
                self._keep_partial(note["text"])
            case "started":
                run = progress.tool_runs.setdefault(
                    note["toolCallId"], ToolRun(note["onInterrupt"], note.get("metadata", {}))
                )
                run.starts, run.deferral = run.starts + 1, None
            case "deferred":
                progress.tool_runs[note["toolCallId"]].deferral = note["deferral"]
            case "result":
                self._add_result(note["toolCallId"], load_parts(note["parts"]))
                progress.tool_runs.pop(note["toolCallId"], None)
            case "edited":
                progress.edits[note["toolCallId"]] = UserPromptPart(
                    f"A person edited the call {note['toolCallId']} to {note['toolName']} before they "
                    f"approved it. Its input was this instead of yours: {dumps(note['input'])}"
                )
            case "step":
                progress.steps[note["key"]] = note["value"]
            case "usage":
                progress.tally.add(note)
                if note["usage"]["requests"] and not (note.get("cutOff") or note.get("nested")):
                    progress.responses += 1
                    progress.retries, progress.retried_for = 0, 0
                    progress.finish_reason = note.get("finishReason")
            case "answered":
                progress.answered, progress.output = True, note["output"]
            case "closed":
                self._close(forget_input=note["forgetInput"])
            case "snapshot":
                self.messages, self.pending = load_messages(note["messages"]), load_parts(note["pending"])
                self._fingerprints = list(map(fingerprints.of_message, self.messages))
                self.request_setup, self.filenames = dict(note["requestSetup"]), dict(note["filenames"])
                self.progress, self.was_compacted = Progress(), False

    def snapshot(self) -> Json | None:
        """Between replies, the note that stands for all so far.

        None if a run has edited a message in place since it was stored, as the notes do not say that.
        """
        if list(map(fingerprints.of_message, self.messages)) != self._fingerprints:
            return None
        self.was_compacted = False
        return {
            "type": "snapshot",
            "messages": dump_messages(self.messages),
            "pending": dump_parts(self.pending),
            "requestSetup": self.request_setup,
            "filenames": self.filenames,
        }

    def mirror(self, messages: Sequence[ModelMessage], pending: Sequence[ModelRequestPart] = ()) -> Json:
        """Adopt a run's messages, which must hold every pending part. Returns the note that says so."""
        theirs = list(map(fingerprints.of_message, messages))
        note = {"type": "history", "messages": fingerprints.as_entries(messages, theirs, self._fingerprints)}
        self._replace_messages(note, list(messages), theirs, list(pending))
        return note | ({"pending": dump_parts(pending)} if pending else {})

    def unless_history(self, messages: Sequence[ModelMessage]) -> list[Any] | None:
        """`messages` as a `history` note would hold them, or None if they say just what the history does."""
        theirs = list(map(fingerprints.of_message, messages))
        ours = [*self._fingerprints, fingerprints.of_message(ModelRequest(self.pending_in_order()))]
        # Part by part, since Pydantic AI merges neighbouring requests as it sends them.
        if [part for each in theirs for part in each.parts] == [part for each in ours for part in each.parts]:
            return None
        return fingerprints.as_entries(messages, theirs, self._fingerprints)

    def history(self) -> list[ModelMessage]:
        """Everything so far, with the pending parts as a last request."""
        return (
            [*self.messages, ModelRequest(self.pending_in_order())] if self.pending else list(self.messages)
        )

    def pending_in_order(self) -> list[ModelRequestPart]:
        # Providers want a response's tool results before anything else.
        return sorted(self.pending, key=lambda part: not isinstance(part, ToolReturnPart))

    def open_calls(self) -> list[ToolCallPart]:
        """The calls of the latest response that have no result."""
        answered = {part.tool_call_id for part in self.pending if isinstance(part, ToolReturnPart)}
        for message in reversed(self.messages):
            if isinstance(message, ModelResponse):
                return [call for call in message.tool_calls if call.tool_call_id not in answered]
            answered.update(part.tool_call_id for part in message.parts if isinstance(part, ToolReturnPart))
        return []

    def attachments(self) -> list[BinaryContent]:
        parts = [self.progress.prompt, *(part for message in self.history() for part in message.parts)]
        return list(attachments_in(parts))

    def take_files(self) -> dict[str, bytes]:
        """Leave the attachments empty, as notes hold them, and give their contents by id."""
        files = {item.identifier: item.data for item in self.attachments() if item.data}
        self.messages = [with_files(message, without_bytes) for message in self.messages]
        self.pending = list(with_files(ModelRequest(self.pending), without_bytes).parts)
        return files

    def _apply_history(self, note: Json) -> None:
        messages: list[ModelMessage] = []
        prints: list[Fingerprint] = []
        for entry in note["messages"]:
            if isinstance(entry, list):
                messages += self.messages[entry[0] : entry[1]]
                prints += self._fingerprints[entry[0] : entry[1]]
            else:
                messages.append(load_message(entry))
                prints.append(fingerprints.of_message(messages[-1]))
        self._replace_messages(
            note, messages, prints, load_parts(note["pending"]) if "pending" in note else []
        )

    def _replace_messages(
        self,
        note: Json,
        messages: list[ModelMessage],
        prints: list[Fingerprint],
        pending: list[ModelRequestPart],
    ) -> None:
        kept = sum(entry[1] - entry[0] for entry in note["messages"] if isinstance(entry, list))
        self.was_compacted |= 2 * kept < len(self.messages)
        self.messages, self._fingerprints, self.pending = messages, prints, pending
        self.progress.reasoning = []

    def _add_result(self, call_id: str, parts: list[ModelRequestPart]) -> None:
        progress = self.progress
        self.pending += [*parts, *([edit] if (edit := progress.edits.get(call_id)) else [])]
        match parts[0]:
            case ToolReturnPart(outcome="success", tool_name=name):
                progress.tool_calls += 1
                progress.tool_retries.pop(name, None)
            case ToolReturnPart(retry=retry, tool_name=name) if retry and retry.attempt:
                progress.tool_retries[name] = retry.attempt

    def _keep_partial(self, text: str) -> None:
        # OpenAI takes a reasoning item back only with the item that followed it, which was cut off.
        reasoning = [part for part in self.progress.reasoning if not (part.id or "").startswith("rs_")]
        self.progress.reasoning = []
        if text.strip():
            self.progress.retries, self.progress.retried_for = 0, 0
            self.messages.append(ModelResponse([*reasoning, TextPart(well_formed(text))]))
            self._fingerprints.append(fingerprints.of_message(self.messages[-1]))
            self.pending.append(UserPromptPart(CONTINUE))

    def _close(self, *, forget_input: bool) -> None:
        """Leave a history that any new message can follow."""
        self.pending = [part for part in self.pending if not is_continue(part)]
        if forget_input:
            self.pending = [_shortened(part) for part in self.pending if isinstance(part, ToolReturnPart)]
        if self.messages and asks_to_continue(self.messages[-1]):
            del self.messages[-1], self._fingerprints[-1]
        for call in self.open_calls():
            text = INTERRUPTED if call.tool_call_id in self.progress.tool_runs else NOT_RUN
            result = ToolReturnPart(call.tool_name, text, call.tool_call_id, outcome="failed")
            self._add_result(call.tool_call_id, [result])
        self.progress = Progress()


def asks_to_continue(message: ModelMessage) -> bool:
    return isinstance(message, ModelRequest) and any(map(is_continue, message.parts))


def continued_text(messages: Sequence[ModelMessage]) -> str:
    """The cut-off text that the last of `messages`, a response, carries on from."""
    text, at = "", len(messages) - 2
    while (
        at > 0 and asks_to_continue(messages[at]) and isinstance(partial := messages[at - 1], ModelResponse)
    ):
        text, at = (partial.text or "") + text, at - 2
    return text


def _shortened(part: ToolReturnPart) -> ToolReturnPart:
    """A result that a provider may have refused, in a form that none would."""
    text = part.model_response_str()
    if len(text) <= _LONGEST_REFUSED_RESULT and not part.files:
        return part
    return replace(part, content=f"{text[:_LONGEST_REFUSED_RESULT]}\n(The rest was too large to keep.)")


def is_continue(part: ModelRequestPart) -> bool:
    return isinstance(part, UserPromptPart) and part.content == CONTINUE
