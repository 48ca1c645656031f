"""Compares a growing reply with what a client has been sent, so that each change is reported once."""

from collections.abc import Container, Iterator
from itertools import groupby
from typing import Any

from flue_api.protocols.events import (
    DataChanged,
    Event,
    FileAdded,
    TextDelta,
    TextEnded,
    TextStarted,
    ToolFinished,
    ToolsCalled,
)
from flue_api.protocols.parts import TEXTS, TOOL, count_texts, is_open
from flue_workers.conversation.encoding import Json, well_formed, well_formed_json

_NOTHING = object()


class ReplyDiff:
    def __init__(self) -> None:
        self._ended_texts = 0
        #: The text part that is being sent, and how many of its characters have been.
        self._open_text: TextStarted | None = None
        self._sent_length = 0
        self._calls: set[str] = set()
        self._results: set[str] = set()
        self._files: set[str] = set()
        self._data: dict[str, Any] = {}

    def mark_sent(self, parts: list[Json], *, except_results: Container[str] = ()) -> None:
        """Record that the client already has these first parts of the reply."""
        calls = [part for part in parts if part["type"] == TOOL]
        self._ended_texts = count_texts(parts)
        self._calls = {call["toolCallId"] for call in calls}
        self._files = {part["id"] for part in parts if part["type"] == "file"}
        self._results = {
            call["toolCallId"]
            for call in calls
            if not (is_open(call) or call["toolCallId"] in except_results)
        }

    def retract(self, parts: list[Json]) -> Iterator[Event]:
        """The reply has lost its latest text, and these parts are left."""
        yield from self.end_text()
        self._ended_texts = min(self._ended_texts, count_texts(parts))

    def changes(self, parts: list[Json]) -> Iterator[Event]:
        texts = 0
        for kind, group in groupby(enumerate(parts), lambda each: str(each[1]["type"])):
            if kind == TOOL:
                yield from self._tool_changes(dict(group))
            elif kind in TEXTS:
                for index, part in group:
                    if (texts := texts + 1) > self._ended_texts:
                        yield from self._text_changes(index, part, is_last=part is parts[-1])
            elif kind == "file":
                yield from self._new_files(dict(group))
            elif kind.startswith("data-"):
                yield from self._data_changes(kind.removeprefix("data-"), next(group)[1]["data"])

    def end_text(self) -> Iterator[Event]:
        if (text := self._open_text) is not None:
            self._ended_texts += 1
            self._open_text, self._sent_length = None, 0
            yield TextEnded(text.kind, text.index)

    def _text_changes(self, index: int, part: Json, *, is_last: bool) -> Iterator[Event]:
        if self._open_text is None:
            self._open_text = TextStarted(part["type"], index)
            yield self._open_text
        if new := part["text"][self._sent_length :]:
            self._sent_length += len(new)
            yield TextDelta(part["type"], index, well_formed(new))
        if part["state"] == "done" or not is_last:
            yield from self.end_text()

    def _tool_changes(self, calls: dict[int, Json]) -> Iterator[Event]:
        new = {
            at: well_formed_json(call) for at, call in calls.items() if call["toolCallId"] not in self._calls
        }
        if new:
            self._calls.update(call["toolCallId"] for call in new.values())
            yield ToolsCalled(new)
        for index, call in calls.items():
            if not (is_open(call) or call["toolCallId"] in self._results):
                self._results.add(call["toolCallId"])
                yield ToolFinished(index, well_formed_json(call))

    def _new_files(self, files: dict[int, Json]) -> Iterator[Event]:
        for index, file in files.items():
            if file["id"] not in self._files:
                self._files.add(file["id"])
                yield FileAdded(index, well_formed_json(file))

    def _data_changes(self, name: str, value: Any) -> Iterator[Event]:
        sent, self._data[name] = self._data.get(name, _NOTHING), value
        # Identity first, so that a large value is not compared at every token.
        if sent is not value and sent != value:
            yield DataChanged(well_formed(name), well_formed_json(value))
