"""Turns what another protocol's client sent into the message that Flue's own send takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from flue_api.admission import UserMessage
from flue_workers.conversation.encoding import Json, present
from flue_workers.errors import invalid_request


@dataclass
class UserContent:
    """The parts of a user's message, as they are found."""

    texts: list[str] = field(default_factory=list)
    _attachments: list[Json] = field(default_factory=list)
    _has_remote_file: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join(self.texts)

    def add_file(self, media_type: str, data: str, filename: object) -> None:
        kind = "image" if media_type.lower().startswith("image/") else "document"
        self._attachments.append(present(type=kind, mimeType=media_type, data=data, filename=filename))

    def add_file_at(self, url: str, filename: object) -> None:
        header, _, data = url.partition(",")
        if header.startswith("data:") and header.endswith(";base64"):
            self.add_file(header.removeprefix("data:").partition(";")[0], data, filename)
        else:
            # Not refused yet: a message that the client loaded from here links to its stored files.
            self._has_remote_file = True

    def message(self, **fields: Any) -> UserMessage:
        """`fields` are further fields of the message, in their wire spelling."""
        if self._has_remote_file:
            raise invalid_request("An attachment must be a base64 data URL. The server fetches no other.")
        with refusing_bad_input():
            return UserMessage.model_validate(
                {"kind": "user", "body": self.text, "attachments": self._attachments, **present(**fields)}
            )


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise invalid_request(f"The request is not valid: {where[:200]}: {first['msg'][:200]}") from None
