"""Fits a tool's result for the stream: files are stored apart, and the rest must be bounded JSON."""

from dataclasses import replace
from typing import Any

from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import BinaryContent, ToolReturn, tool_return_ta

from flue_workers.conversation.encoding import well_formed
from flue_workers.conversation.model_messages import content_with_files, files_in
from flue_workers.engine.attempt.reply import ReplyContext

LONGEST_ERROR = 2000


async def storable(reply: ReplyContext, result: Any) -> Any:
    """`result`, with an id on each of its files. Raises `ToolFailed` if it cannot be stored."""
    settings = reply.runtime.settings
    contents = [result.return_value, result.content] if isinstance(result, ToolReturn) else [result]
    files = {
        id(file): file for each in contents for file in files_in(each) if isinstance(file, BinaryContent)
    }
    rest = [content_with_files(each, lambda file: None if id(file) in files else file) for each in contents]
    _check_json(
        [*rest, result.metadata] if isinstance(result, ToolReturn) else rest[0],
        settings.max_tool_result_bytes,
    )
    if not files:
        return result
    if (size := sum(len(file.data) for file in files.values())) > settings.max_body_bytes:
        raise ToolFailed(
            f"The tool ran, but its files are {size} bytes and the limit is {settings.max_body_bytes}."
        )
    stored = {key: await reply.store_file(file) for key, file in files.items()}
    value, *content = (content_with_files(each, lambda file: stored.get(id(file), file)) for each in contents)
    return replace(result, return_value=value, content=content[0]) if content else value


def _check_json(value: Any, limit: int) -> None:
    try:
        size = len(tool_return_ta.dump_json(value))
    except ValueError as error:
        reason = well_formed(str(error))[:LONGEST_ERROR]
        raise ToolFailed(f"The tool ran, but its result cannot be stored as JSON: {reason}") from error
    if size > limit:
        raise ToolFailed(f"The tool ran, but its result is {size} bytes and the limit is {limit}.")
