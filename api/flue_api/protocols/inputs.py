"""Turns what another protocol's client sent into the message that Flue's own send takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic import ValidationError

from flue_api.admission import UserMessage, admit_request
from flue_api.auth.targets import Target
from flue_workers.conversation.encoding import Json, present
from flue_workers.engine.validation import validation_refusal
from flue_workers.errors import invalid_request
from flue_workers.ledger.submissions.admission import AdmitRequest


@dataclass
class UserContent:
    """The parts of a user's message, as they are found."""

    texts: list[str] = field(default_factory=list)
    #: Attachments in their wire form.
    files: list[Json] = field(default_factory=list)
    #: URLs of files. They are refused only at admission, as a stored message links to its stored files.
    links: list[str] = field(default_factory=list)

    @classmethod
    def merged(cls, contents: Sequence[Self]) -> Self:
        texts = [text for each in contents for text in each.texts]
        files = [file for each in contents for file in each.files]
        return cls(texts, files, [link for each in contents for link in each.links])

    @property
    def text(self) -> str:
        return "\n\n".join(self.texts)

    def add_file(self, data: str, media_type: str | None = None, filename: object = None) -> None:
        """`data` is base64 or a `data:` URL."""
        self.files.append(present(type="file", data=data, mimeType=media_type, filename=filename))

    def add_file_at(self, url: str, filename: object = None) -> None:
        if url[:5].lower() == "data:":
            self.add_file(url, filename=filename)
        else:
            self.links.append(url)

    def checked(self, **fields: Any) -> UserMessage:
        """`fields` are further fields of the message, in their wire spelling."""
        if self.links:
            raise invalid_request("An attachment must be a base64 data URL. The server fetches no other.")
        with refusing_bad_input():
            return UserMessage.model_validate(
                {"kind": "user", "body": self.text, "attachments": self.files, **present(**fields)}
            )

    def admit_request(self, target: Target, options: Json, **fields: Any) -> AdmitRequest:
        plain = admit_request(target.connection, target, self.checked(**fields))
        return replace(plain, message=replace(plain.message, options=options))


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise validation_refusal(error.errors(include_url=False, include_input=False)) from None
