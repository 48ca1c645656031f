"""An admitted message, and what it adds to the stream when it is answered."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Self
from xml.sax.saxutils import escape

from flue_workers.access import NOBODY, Caller
from flue_workers.conversation import chunks
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json, content_hash, jsonable, present, well_formed
from flue_workers.ids import new_id

#: The options that shape the reply. The rest shape only the message.
_REPLY_OPTIONS = ("tools", "outputSchema", "modelSettings")


@dataclass(frozen=True)
class Attachment:
    media_type: str
    data: bytes
    filename: str | None = None
    id: str = field(default_factory=lambda: new_id("att"))

    def part(self) -> Json:
        return present(
            type="file", id=self.id, mediaType=self.media_type, size=len(self.data), filename=self.filename
        )


@dataclass(frozen=True)
class Message:
    body: str
    attachments: tuple[Attachment, ...] = ()
    #: For a signal: its `type`, and any `tagName` and `attributes`.
    signal: Json | None = None
    caller: Caller = NOBODY
    #: What the client says of its situation, as JSON. It is data, and never authority.
    context: Any = None
    #: What a protocol asks of the model loop for this one message.
    options: Json = field(default_factory=dict)
    #: The `file` parts of attachments that the conversation already holds.
    stored_files: tuple[Json, ...] = ()
    #: If it takes an earlier message's place: which submission's it is `of`, and the `mode`.
    redo: Json | None = None

    @classmethod
    def from_stored(cls, stored: Json) -> Self:
        return cls(
            stored["body"],
            signal=stored.get("signal"),
            caller=Caller(**stored.get("caller", {})),
            context=stored.get("context"),
            options=stored.get("options", {}),
            stored_files=tuple(stored.get("files", ())),
        )

    def stored(self) -> Json:
        files = [*self.stored_files, *(file.part() for file in self.attachments)]
        return present(body=self.body, files=files, signal=self.signal, redo=self.redo) | self._origin()

    def origin(self) -> str | None:
        """Equal for two messages that one reply may answer."""
        origin = self._origin()
        origin = present(**origin | {"options": reply_options(origin) or None})
        return content_hash(origin) if origin else None

    def digest(self, initial_data: Any) -> str:
        """Equal for two sends that an idempotency key may treat as one, even if the claims differ."""
        files = [(a.media_type, a.filename, hashlib.sha256(a.data).hexdigest()) for a in self.attachments]
        terms = present(subject=self.caller.subject, context=self.context, options=self.options or None)
        terms |= present(files=self.stored_files or None, redo=self.redo)
        return content_hash([self.body, files, self.signal, initial_data, *([terms] if terms else [])])

    def _origin(self) -> Json:
        caller = present(subject=self.caller.subject, claims=jsonable(dict(self.caller.claims)) or None)
        return present(caller=caller or None, context=self.context, options=self.options or None)


def input_batch(submission_id: str, stored: Json) -> Batch:
    options, signal = stored.get("options", {}), stored.get("signal")
    text = _signal_text(signal, stored["body"]) if signal else stored["body"]
    note = {
        "type": "input",
        "submissionId": submission_id,
        "text": well_formed(f"{options['preamble']}\n\n{text}" if options.get("preamble") else text),
        "files": stored["files"],
        "signal": signal,
    }
    return Batch(
        [input_chunk(submission_id, stored)], [note | present(options=reply_options(stored) or None)]
    )


def reply_options(stored: Json) -> Json:
    return {name: value for name, value in stored.get("options", {}).items() if name in _REPLY_OPTIONS}


def input_chunk(submission_id: str, stored: Json, **marks: Any) -> Json:
    options = stored.get("options", {})
    parts = [chunks.text_part(stored["body"]), *stored["files"], *options.get("dataParts", ())]
    marks |= {"submissionId": submission_id, **{name: options.get(name) for name in ("clientId", "metadata")}}
    if signal := stored.get("signal"):
        shown = present(tagName=signal.get("tagName"), attributes=signal.get("attributes")) or None
        return chunks.message_appended("system", "dispatch", "diagnostic", parts, signal=shown, **marks)
    return chunks.message_appended("user", "user", "visible", parts, **marks)


def _signal_text(signal: Json, body: str) -> str:
    tag = signal.get("tagName", "signal")
    pairs = [("type", signal["type"]), *signal.get("attributes", {}).items()]
    attributes = " ".join(f'{_escaped(name)}="{_escaped(value)}"' for name, value in pairs)
    return f"<{tag} {attributes}>\n{escape(body)}\n</{tag}>"


def _escaped(text: str) -> str:
    return escape(text, {'"': "&quot;"})
