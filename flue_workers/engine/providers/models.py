"""Keeps each agent's model open for the life of the process, and able to stream."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from flue_workers.engine.providers.transport import Transports


class Models:
    def __init__(self) -> None:
        self.transports = Transports()
        self._entered: set[int] = set()
        self._stack = AsyncExitStack()

    async def keep_open(self, agent: AbstractAgent[Any, Any]) -> None:
        """Otherwise a provider closes its HTTP client, and its connections, whenever no run is using it."""
        if isinstance(agent.model, Model) and id(agent.model) not in self._entered:
            self._entered.add(id(agent.model))
            await self._stack.enter_async_context(agent.model)

    async def close(self) -> None:
        await self._stack.aclose()


class _AnswersAtOnce(WrapperModel):
    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        response = await self.wrapped.request(messages, model_settings, model_request_parameters)
        yield CompletedStreamedResponse(
            response, model_request_parameters=model_request_parameters, replay_events=True
        )


def streaming_stand_in(model: object) -> Model | None:
    """For a model that cannot stream, one that streams its whole answer as a single piece."""
    if isinstance(model, FunctionModel):
        return _AnswersAtOnce(model) if model.stream_function is None else None
    if isinstance(model, Model) and type(model).request_stream is Model.request_stream:
        return _AnswersAtOnce(model)
    return None
