"""An admitted message, and what it adds to the stream when it is answered."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any
from xml.sax.saxutils import escape

from flue_workers.conversation import chunks
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json, present, well_formed
from flue_workers.ids import new_id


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

    def stored(self) -> Json:
        return present(body=self.body, files=[file.part() for file in self.attachments], signal=self.signal)

    def digest(self, initial_data: Any) -> str:
        """Equal for two sends that an idempotency key may treat as one."""
        files = [(a.media_type, a.filename, hashlib.sha256(a.data).hexdigest()) for a in self.attachments]
        content = json.dumps([self.body, files, self.signal, initial_data], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()


def input_batch(submission_id: str, stored: Json) -> Batch:
    parts = [chunks.text_part(stored["body"]), *stored["files"]]
    if signal := stored.get("signal"):
        shown = present(tagName=signal.get("tagName"), attributes=signal.get("attributes")) or None
        chunk = chunks.message_appended(
            "system", "dispatch", "diagnostic", parts, submissionId=submission_id, signal=shown
        )
        text = _signal_text(signal, stored["body"])
    else:
        chunk = chunks.message_appended("user", "user", "visible", parts, submissionId=submission_id)
        text = stored["body"]
    note = {
        "type": "input",
        "submissionId": submission_id,
        "text": well_formed(text),
        "files": stored["files"],
    }
    return Batch([chunk], [note | {"signal": signal}])


def _signal_text(signal: Json, body: str) -> str:
    tag = signal.get("tagName", "signal")
    pairs = [("type", signal["type"]), *signal.get("attributes", {}).items()]
    attributes = " ".join(f'{_escaped(name)}="{_escaped(value)}"' for name, value in pairs)
    return f"<{tag} {attributes}>\n{escape(body)}\n</{tag}>"


def _escaped(text: str) -> str:
    return escape(text, {'"': "&quot;"})
