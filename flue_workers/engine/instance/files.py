"""A conversation's files, as user code adds and reads them."""

import hashlib
import mimetypes
import re
from typing import Protocol, runtime_checkable

from flue_workers.conversation.encoding import Json
from flue_workers.conversation.inputs import Attachment
from flue_workers.engine.instance.fenced_ledger import FencedLedger
from flue_workers.engine.instance.scope import Scope
from flue_workers.instance import File
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import attachments
from flue_workers.ledger.submissions.fence import Authority

#: It is served as a header's value.
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(;[ -~]*)?", re.ASCII)


@runtime_checkable
class _WritesReply(Protocol):
    def show_file(self, file: Json) -> None: ...


def attachment_of(data: bytes | str, filename: str | None, media_type: str | None, limit: int) -> Attachment:
    if not isinstance(data, bytes | bytearray | memoryview | str):
        raise TypeError(f"A file's data is bytes or text, not {type(data).__name__}.")
    if not isinstance(filename, str | None):
        raise TypeError(f"A file's name is text, not {type(filename).__name__}.")
    default = "text/plain" if isinstance(data, str) else "application/octet-stream"
    media_type = media_type or mimetypes.guess_type(filename or "")[0] or default
    if not _MEDIA_TYPE.fullmatch(media_type):
        raise ValueError(f"A media type is like 'image/png', not {media_type!r}.")
    encoded = data.encode() if isinstance(data, str) else bytes(data)
    if len(encoded) > limit:
        raise ValueError(f"The file is {len(encoded)} bytes, and FLUE_MAX_BODY_BYTES is {limit}.")
    return Attachment(media_type, encoded, filename)


async def attach(ledger: FencedLedger, scope: Scope, file: Attachment) -> File:
    if not isinstance(host := scope.host, _WritesReply):
        raise RuntimeError("attach() works only in a tool or a workflow, while a reply is being written.")

    def store(tx: Transaction, held: Authority) -> Json:
        attachments.store(tx, held, file)
        return file.part()

    # A named file is known by its name alone, since a replay may render it a little differently.
    part = await ledger.effect("attach", [file.filename or hashlib.sha256(file.data).hexdigest()], store)
    host.show_file(part)
    return described(part)


def described(part: Json) -> File:
    return File(part["id"], part.get("filename"), part["mediaType"], part["size"])
