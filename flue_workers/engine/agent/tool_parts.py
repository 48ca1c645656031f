"""What clients are shown of tool calls and their results."""

from typing import Any

from pydantic_ai.messages import BaseToolCallPart, BaseToolReturnPart, MultiModalContent

from flue_workers.conversation import chunks
from flue_workers.conversation.encoding import Json, dumps, jsonable
from flue_workers.conversation.inputs import Attachment
from flue_workers.conversation.model_messages import content_with_files, is_attachment

_REDACTED = "(hidden)"


def shown_input(call: BaseToolCallPart) -> object:
    # Arguments that are not valid JSON come back wrapped in a dictionary.
    return jsonable(call.args_as_dict())


def shown_content(content: object) -> Any:
    """As JSON, with a `file` part in place of each stored file."""

    def named(file: MultiModalContent) -> object:
        return (
            Attachment(file.media_type, file.data, id=file.identifier).part() if is_attachment(file) else file
        )

    return jsonable(content_with_files(content, named))


def call_chunks(message_id: str, call: BaseToolCallPart) -> list[Json]:
    if call.ui_visibility == "private":
        return []
    return [chunks.tool_input(message_id, call.tool_call_id, call.tool_name, shown_input(call))]


def result_chunks(part: BaseToolReturnPart, duration_ms: int | None = None) -> list[Json]:
    if part.ui_visibility == "private":
        return []
    content = _REDACTED if part.ui_visibility == "redacted" else shown_content(part.content)
    if part.outcome == "success":
        return [chunks.tool_output(part.tool_call_id, content, duration_ms)]
    text = content if isinstance(content, str) else dumps(content)
    return [chunks.tool_error(part.tool_call_id, text, duration_ms)]
