"""Shows a structured answer while the model is still writing it."""

import inspect
import time
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_ai import ToolOutput
from pydantic_ai.messages import ToolCallPart, ToolCallPartDelta
from pydantic_ai.tools import ToolDefinition
from pydantic_core import from_json

from flue_workers.conversation import chunks
from flue_workers.conversation.closing import PARTIAL_OUTPUT
from flue_workers.conversation.encoding import jsonable, well_formed
from flue_workers.engine.attempt.stream_writer import StreamWriter

_EVERY_SECONDS = 0.1
#: Each update stores the whole value. Waiting for it to grow by this factor keeps the sum of them linear.
_GROWTH = 1.1


class PartialOutput:
    """Follows one call to an output tool. Its values have not been validated."""

    def __init__(self, writer: StreamWriter, tool: ToolDefinition, call: ToolCallPart) -> None:
        self._writer = writer
        self._wrapper_key = tool.outer_typed_dict_key
        self._json = call.args if isinstance(call.args, str) else ""
        self._shown_length, self._shown_at = 0, 0.0
        self._show()

    def add(self, delta: ToolCallPartDelta) -> None:
        if isinstance(delta.args_delta, str):
            self._json += delta.args_delta
            self._show()

    def _show(self) -> None:
        if (
            len(self._json) <= self._shown_length * _GROWTH
            or time.monotonic() < self._shown_at + _EVERY_SECONDS
        ):
            return
        self._shown_length, value = len(self._json), None
        with suppress(ValueError):
            value = from_json(well_formed(self._json), allow_partial="trailing-strings")
        if self._wrapper_key and isinstance(value, dict):
            value = value.get(self._wrapper_key)
        if value:
            self._shown_at = time.monotonic()
            self._writer.show(chunks.data_part(self._writer.message_id, PARTIAL_OUTPUT, jsonable(value)))


def has_output_function(output_type: Any) -> bool:
    """The arguments of such a function are not the answer, and may be nothing that a user should see."""
    if isinstance(output_type, list | tuple):
        return any(map(has_output_function, output_type))
    if isinstance(output_type, ToolOutput):
        return has_output_function(output_type.output)
    return inspect.isroutine(output_type) or isinstance(output_type, partial)
