"""What a front end's request asks for. The rest of the history that it sends is never read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import Field, ValidationError
from pydantic_ai import Agent
from pydantic_ai.exceptions import UserError
from pydantic_ai.tools import DeferredToolResults, ToolApproved, ToolDenied

from flue_api.http.models import Wire
from flue_workers.conversation.encoding import Json, present
from flue_workers.errors import invalid_request


class RunBody(Wire, extra="allow"):
    """The protocol's own request body."""

    messages: list[dict[str, Any]] = Field(description="Only the newest counts.")


@dataclass(frozen=True)
class UserInput:
    #: Made by the client, or the ledger's if the client loaded the message from there.
    id: str
    text: str
    #: In the form that Flue's own send takes.
    attachments: list[Json]


@dataclass(frozen=True)
class Turn:
    """With neither a message nor answers, it only follows the conversation."""

    message: UserInput | None = None
    #: By tool call id, in the form that the approvals route takes.
    answers: dict[str, Json] = field(default_factory=dict)


def attachment(media_type: str, data: str, filename: object) -> Json:
    kind = "image" if media_type.lower().startswith("image/") else "document"
    return present(type=kind, mimeType=media_type, data=data, filename=filename)


def attachment_at(url: str, filename: object) -> Json:
    """Only a data URL has content. Any other is never fetched, and is refused if its message is new."""
    header, _, data = url.partition(",")
    if header.startswith("data:") and header.endswith(";base64"):
        return attachment(header.removeprefix("data:").partition(";")[0], data, filename)
    return {"url": url}


def answers_in(results: DeferredToolResults | None) -> dict[str, Json]:
    return {call_id: _answer(given) for call_id, given in results.approvals.items()} if results else {}


def _answer(given: bool | ToolApproved | ToolDenied) -> Json:
    match given:
        case ToolApproved():
            return present(approved=True, input=given.override_args)
        case ToolDenied():
            return present(approved=False, reason=None if given == ToolDenied() else given.message)
    return {"approved": given}


@cache
def idle_agent() -> Agent[Any, Any]:
    """An adapter wants an agent even when it only parses."""
    return Agent()


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise invalid_request(f"The request is not valid: {where[:200]}: {first['msg'][:200]}") from None
    except UserError as error:
        raise invalid_request(f"The request is not valid: {str(error)[:400]}") from None
