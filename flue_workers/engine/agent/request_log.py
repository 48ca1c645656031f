"""Notes each model request once it has been answered, has failed or was stopped."""

from time import time
from typing import Any

from pydantic_core import to_jsonable_python

from flue_workers.conversation.encoding import Json, present
from flue_workers.engine.agent.spending import estimated_cut_off
from flue_workers.engine.attempt.stream_writer import StreamWriter
from flue_workers.engine.providers import failures
from flue_workers.engine.providers.guard import Request
from flue_workers.engine.providers.silence import ModelStalled

#: These may hold credentials.
_UNRECORDED_SETTINGS = ("extra_headers", "extra_body")


class RequestLog:
    def __init__(self, writer: StreamWriter) -> None:
        self._writer = writer
        #: The latest request, until its response is stored or its failure is noted.
        self.open: Request | None = None
        self._is_noted = False

    @property
    def _is_unanswered(self) -> bool:
        """Whether a request is out that the provider has neither turned down nor begun to answer."""
        if self.open is None or self._is_noted:
            return False
        return self.open.error is None or isinstance(self.open.error, ModelStalled)

    def begin(self, request: Request) -> None:
        if self.open is not None and (error := self.open.error) is not None:
            # A fallback, or a compaction, has moved on from it.
            self.fail(error)
        self.open, self._is_noted = request, False

    def note(self, **outcome: Any) -> None:
        """Note the open request, unless that has been done."""
        if (request := self.open) is None or self._is_noted:
            return
        memory, self._is_noted = self._writer.memory, True
        changed = {
            name: value for name, value in _setup(request).items() if memory.request_setup.get(name) != value
        }
        sent = present(startedAt=request.started_at, messages=memory.unless_history(request.messages))
        self._writer.note(
            {"type": "request", "model": request.model.model_name, **changed, **sent, **outcome}
        )

    def end(self) -> None:
        self.note()
        self.open = None

    def fail(self, error: BaseException, retry_at: float | None = None) -> None:
        if self.open is None:
            return
        cause = {"model": self.open.model.model_name} | failures.cause_of(self.open.error or error)
        outcome = present(endedAt=time(), cause=cause, retryAt=retry_at)
        if self._is_noted:
            self._writer.note({"type": "request_failed", **outcome})
        self.end_unfinished(**outcome)

    def end_unfinished(self, **outcome: Any) -> None:
        """A model that was still thinking in silence is charged for like any other."""
        was_unanswered = self._is_unanswered and not self._writer.transcript.response_is_open
        self.note(**outcome)
        if was_unanswered:
            self._writer.note(estimated_cut_off(None, self._writer.memory, self._writer.transcript))
        self.open = None


def _setup(request: Request) -> Json:
    parameters, model = request.parameters, request.model
    tools = [
        present(name=tool.name, description=tool.description, parameters=tool.parameters_json_schema)
        for tool in (*parameters.function_tools, *parameters.output_tools)
    ]
    settings = {**(model.settings or {}), **(request.settings or {})}
    setup = {
        "provider": model.system,
        "instructions": "\n\n".join(part.content for part in parameters.instruction_parts or ()),
        "tools": tools,
        "settings": {name: value for name, value in settings.items() if name not in _UNRECORDED_SETTINGS},
    }
    plain: Json = to_jsonable_python(setup, inf_nan_mode="null", bytes_mode="base64", fallback=_type_name)
    return plain


def _type_name(value: object) -> str:
    return type(value).__name__
