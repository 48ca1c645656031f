"""Pydantic AI's messages as notes store them: in its own JSON format, with attachments by id."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, TypeGuard, TypeVar

from pydantic_ai.messages import (
    BinaryContent,
    FilePart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    MultiModalContent,
    TextPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
    is_multi_modal_content,
)

from flue_workers.conversation.encoding import Json

_ATTACHMENT = "att_"
_WITH_FILES = (UserPromptPart, ToolReturnPart, FilePart)
_Message = TypeVar("_Message", bound=ModelMessage)

#: Gives a file back, or what is to stand in its place.
FileEdit = Callable[[MultiModalContent], Any]


def dump_messages(messages: Sequence[ModelMessage]) -> list[Json]:
    emptied = [with_files(message, without_bytes) for message in messages]
    dumped: list[Json] = ModelMessagesTypeAdapter.dump_python(emptied, mode="json")
    return dumped


def dump_message(message: ModelMessage) -> Json:
    return dump_messages([message])[0]


def load_messages(dumped: list[Json]) -> list[ModelMessage]:
    return ModelMessagesTypeAdapter.validate_python(dumped)


def load_message(dumped: Json) -> ModelMessage:
    return load_messages([dumped])[0]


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


def is_attachment(item: object) -> TypeGuard[BinaryContent]:
    return isinstance(item, BinaryContent) and item.identifier.startswith(_ATTACHMENT)


def without_bytes(file: MultiModalContent) -> MultiModalContent:
    return replace(file, data=b"") if is_attachment(file) else file


def files_in(content: Any) -> list[MultiModalContent]:
    """The files of a prompt or a tool's result. Pydantic AI looks no deeper than the items of a list."""
    if isinstance(content, str):
        return []
    items = content if isinstance(content, list | tuple) else [content]
    return [item for item in items if is_multi_modal_content(item)]


def attachments_in(parts: Sequence[object]) -> Iterator[BinaryContent]:
    for part in parts:
        if isinstance(part, _WITH_FILES):
            yield from filter(is_attachment, files_in(part.content))


def content_with_files(content: Any, edit: FileEdit) -> Any:
    """`content` with each file edited. If none is changed, it is the same object."""
    edited = {id(file): new for file in files_in(content) if (new := edit(file)) is not file}
    if edited and isinstance(content, list | tuple):
        return [edited.get(id(item), item) for item in content]
    return edited.get(id(content), content)


def with_files(message: _Message, edit: FileEdit) -> _Message:
    """`message` with each file edited. If none is changed, it is the same object."""
    parts: list[Any] = list(message.parts)
    is_changed = False
    for at, part in enumerate(parts):
        if (
            isinstance(part, _WITH_FILES)
            and (new := content_with_files(part.content, edit)) is not part.content
        ):
            is_text = isinstance(part, FilePart) and isinstance(new, str)
            parts[at], is_changed = TextPart(new) if is_text else replace(part, content=new), True
    if not is_changed:
        return message
    changed = copy(message)
    changed.parts = parts
    return changed
