"""What clients are shown of tool calls and their results."""

from pydantic_ai.messages import BaseToolCallPart, BaseToolReturnPart

from flue_workers.conversation import chunks
from flue_workers.conversation.encoding import Json, dumps, jsonable

_REDACTED = "(hidden)"


def shown_input(call: BaseToolCallPart) -> object:
    # Arguments that are not valid JSON come back wrapped in a dictionary.
    return jsonable(call.args_as_dict())


def call_chunks(message_id: str, call: BaseToolCallPart) -> list[Json]:
    if call.ui_visibility == "private":
        return []
    return [chunks.tool_input(message_id, call.tool_call_id, call.tool_name, shown_input(call))]


def result_chunks(
    part: BaseToolReturnPart, duration_ms: int | None = None, error_text: str | None = None
) -> list[Json]:
    """`error_text` stands in for an error whose own text is for the model alone."""
    if part.ui_visibility == "private":
        return []
    content = _REDACTED if part.ui_visibility == "redacted" else jsonable(part.content)
    if part.outcome == "success":
        return [chunks.tool_output(part.tool_call_id, content, duration_ms)]
    text = error_text or (content if isinstance(content, str) else dumps(content))
    return [chunks.tool_error(part.tool_call_id, text, duration_ms)]
