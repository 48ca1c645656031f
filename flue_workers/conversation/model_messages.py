"""Pydantic AI's messages as notes store them: in its own JSON format, with attachments by id."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    UserContent,
    UserPromptPart,
)

from flue_workers.conversation.encoding import Json

_ATTACHMENT = "att_"


def dump_message(message: ModelMessage) -> Json:
    if isinstance(message, ModelRequest) and any(attachments_in(message.parts)):
        message = replace(message, parts=[_without_attachment_bytes(part) for part in message.parts])
    dumped: Json = ModelMessagesTypeAdapter.dump_python([message], mode="json")[0]
    return dumped


def load_message(dumped: Json) -> ModelMessage:
    return ModelMessagesTypeAdapter.validate_python([dumped])[0]


def dump_parts(parts: Sequence[ModelRequestPart]) -> list[Json]:
    dumped: list[Json] = dump_message(ModelRequest(parts))["parts"]
    return dumped


def load_parts(dumped: list[Json], kind: str = "request") -> list[Any]:
    return list(load_message({"kind": kind, "parts": dumped}).parts)


def prompt_part(text: str, files: list[Json]) -> UserPromptPart:
    """The user's input. Its attachments are empty until they are filled from the ledger."""
    if not files:
        # Some providers refuse an empty message, and would go on refusing it in the history.
        return UserPromptPart(text if text.strip() else "(empty message)")
    content: list[UserContent] = [text] if text.strip() else []
    content += [BinaryContent(b"", media_type=file["mediaType"], identifier=file["id"]) for file in files]
    return UserPromptPart(content)


def attachments_in(parts: Sequence[object]) -> Iterator[BinaryContent]:
    for part in parts:
        if isinstance(part, UserPromptPart) and not isinstance(part.content, str):
            yield from (
                item for item in part.content if isinstance(item, BinaryContent) and _is_attachment(item)
            )


def _is_attachment(item: BinaryContent) -> bool:
    return item.identifier.startswith(_ATTACHMENT)


def _without_attachment_bytes(part: ModelRequestPart) -> ModelRequestPart:
    if not isinstance(part, UserPromptPart) or isinstance(part.content, str):
        return part
    content = [
        BinaryContent(b"", media_type=item.media_type, identifier=item.identifier)
        if isinstance(item, BinaryContent) and _is_attachment(item)
        else item
        for item in part.content
    ]
    return replace(part, content=content)
