"""Folds chunks into messages and settlements, exactly as Flue's clients do."""

from collections.abc import Iterable
from copy import copy

from flue_workers.conversation.encoding import Json, present

_TEXT_PARTS = ("text", "reasoning")


class Transcript:
    """Never changes a chunk that it is given, so chunks can be shared between folds."""

    def __init__(self, chunks: Iterable[Json] = ()) -> None:
        self.messages: list[Json] = []
        self.settlements: list[Json] = []
        #: Messages that a redo or a retry took back, each with the submission that it is `replacedBy`.
        self.replaced: list[Json] = []
        #: The assistant message of the submission that has not settled yet.
        self.reply: Json | None = None
        #: Whether a model response has started and not completed.
        self.response_is_open = False
        self._response_first_part = 0
        self._index: dict[str, int] = {}
        self._settlement_index: dict[str, int] = {}
        self.extend(chunks)

    def extend(self, chunks: Iterable[Json]) -> None:
        for chunk in chunks:
            self.apply(chunk)

    def apply(self, chunk: Json) -> None:
        match chunk["type"]:
            case "message-delta":
                self._add_delta(self._parts(chunk), chunk["kind"], chunk["delta"])
            case "message-appended":
                self._put(chunk["message"])
            case "message-started":
                self._start_response(chunk)
            case "message-completed":
                _close_text(self._parts(chunk))
                self.response_is_open = False
            case "tool-input":
                self._add_call(self._parts(chunk), chunk)
            case "tool-output":
                self._resolve_call(chunk, state="output-available", output=chunk["output"])
            case "tool-output-error":
                self._resolve_call(chunk, state="output-error", errorText=chunk["errorText"])
            case "data-part":
                self._put_data(self._parts(chunk), f"data-{chunk['name']}", chunk["data"])
            case "message-metadata":
                message = self.messages[self._index[chunk["messageId"]]]
                message["metadata"] = _merged(message.get("metadata", {}), chunk["metadata"])
            case "submission-settled":
                self._add_settlement({key: value for key, value in chunk.items() if key != "type"})
                self.reply = None
            case "conversation-reset":
                self._reset(chunk["snapshot"], chunk.get("replacedBy"))

    def copy(self) -> "Transcript":
        """One that can be extended apart. They share the settled messages, which no chunk changes."""
        copied = Transcript()
        vars(copied).update({name: copy(value) for name, value in vars(self).items()})
        if self.reply is not None:
            copied._put(self.reply)
        return copied

    def settlement_of(self, submission_id: str) -> Json | None:
        at = self._settlement_index.get(submission_id)
        return None if at is None else self.settlements[at]

    def settlement_positions(self, messages: Iterable[Json]) -> list[int]:
        """Where in `settlements` those of these messages are."""
        found = (self._settlement_index.get(subject_of(message) or "") for message in messages)
        return [at for at in found if at is not None]

    def index_of(self, message_id: str) -> int | None:
        return self._index.get(message_id)

    def input_of(self, submission_id: str) -> Json | None:
        """The message that a submission sent."""
        sent = (message for message in reversed(self.messages) if message["role"] != "assistant")
        return next((message for message in sent if message.get("submissionId") == submission_id), None)

    def response_text(self, kind: str = "text") -> str:
        """The text, or the reasoning, of the latest model response."""
        parts = self.reply["parts"][self._response_first_part :] if self.reply else []
        return "".join(part["text"] for part in parts if part["type"] == kind)

    def reply_without_response_text(self) -> Json:
        """The reply as it reads once the latest response's text is taken back."""
        assert self.reply is not None
        parts = [
            dict(part)
            for at, part in enumerate(self.reply["parts"])
            if at < self._response_first_part or part["type"] not in _TEXT_PARTS
        ]
        return {**self.reply, "parts": parts}

    def call_ids(self) -> set[str]:
        parts = self.reply["parts"] if self.reply else []
        return {part["toolCallId"] for part in parts if "toolCallId" in part}

    def open_calls(self) -> list[str]:
        parts = self.reply["parts"] if self.reply else []
        return [part["toolCallId"] for part in parts if part.get("state") == "input-available"]

    def _parts(self, chunk: Json) -> list[Json]:
        parts: list[Json] = self.messages[self._index[chunk["messageId"]]]["parts"]
        return parts

    def _put(self, message: Json) -> None:
        message = {**message, "parts": [dict(part) for part in message["parts"]]}
        at = self._index.setdefault(message["id"], len(self.messages))
        self.messages[at : at + 1] = [message]
        if message["role"] == "assistant":
            self.reply = message

    def _reset(self, snapshot: Json, replaced_by: str | None) -> None:
        earlier, self.messages, self._index = self.messages, [], {}
        for message in snapshot["messages"]:
            self._put(message)
        self.replaced += [
            each | {"replacedBy": replaced_by} for each in earlier if each["id"] not in self._index
        ]
        self.settlements, self._settlement_index, self.reply = [], {}, None
        for settlement in snapshot["settlements"]:
            self._add_settlement(settlement)

    def _add_settlement(self, settlement: Json) -> None:
        self._settlement_index[settlement["submissionId"]] = len(self.settlements)
        self.settlements.append(settlement)

    def _start_response(self, chunk: Json) -> None:
        if chunk["messageId"] not in self._index:
            identity = {key: chunk[key] for key in ("submissionId", "turnId", "timestamp")}
            labels = {"role": "assistant", "purpose": "assistant", "display": "visible"}
            self._put({"id": chunk["messageId"], **labels, **identity, "parts": []})
        self._response_first_part = len(self._parts(chunk))
        self.response_is_open = True

    @staticmethod
    def _add_delta(parts: list[Json], kind: str, delta: str) -> None:
        if parts and parts[-1]["type"] == kind and parts[-1]["state"] == "streaming":
            parts[-1]["text"] += delta
        else:
            _close_text(parts[-1:])
            parts.append({"type": kind, "text": delta, "state": "streaming"})

    @staticmethod
    def _add_call(parts: list[Json], chunk: Json) -> None:
        if all(part.get("toolCallId") != chunk["toolCallId"] for part in parts):
            _close_text(parts[-1:])
            call = {key: chunk[key] for key in ("toolName", "toolCallId", "input")}
            parts.append({"type": "dynamic-tool", "state": "input-available", **call})

    def _resolve_call(self, chunk: Json, **result: object) -> None:
        for part in self.reply["parts"] if self.reply else ():
            if part.get("toolCallId") == chunk["toolCallId"]:
                part.update(result, **present(durationMs=chunk.get("durationMs")))

    @staticmethod
    def _put_data(parts: list[Json], kind: str, data: object) -> None:
        at = next((at for at, part in enumerate(parts) if part["type"] == kind), len(parts))
        parts[at : at + 1] = [{"type": kind, "data": data}]


def subject_of(message: Json) -> str | None:
    """The submission that a message belongs to, or that a marker is about."""
    about: Json = message.get("signal", {}).get("attributes", {}) if "settlement" in message else message
    return about.get("submissionId")


def _merged(base: Json, update: Json) -> Json:
    nested = (key for key in update if isinstance(update[key], dict) and isinstance(base.get(key), dict))
    return base | update | {key: _merged(base[key], update[key]) for key in nested}


def _close_text(parts: list[Json]) -> None:
    for part in parts:
        if part["type"] in _TEXT_PARTS:
            part["state"] = "done"
