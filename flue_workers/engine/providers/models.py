"""Keeps each agent's model open for the life of the process, and able to stream."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from flue_workers.engine.instance.scope import running_scope
from flue_workers.engine.providers import internals
from flue_workers.engine.providers.pacing import Pacer


class Models:
    def __init__(self) -> None:
        self._entered: set[int] = set()
        self._stack = AsyncExitStack()
        self._pacer = Pacer()

    async def keep_open(self, agent: AbstractAgent[Any, Any]) -> None:
        """Otherwise a provider closes its HTTP client, and its connections, whenever no run is using it."""
        if isinstance(agent.model, Model) and id(agent.model) not in self._entered:
            self._entered.add(id(agent.model))
            await self._stack.enter_async_context(agent.model)

    def adopt_client(self, model: Model) -> None:
        """Watch the responses that the model's HTTP client gets, if it has one that can be reached."""
        http = internals.http_client(model)
        if http is not None and self._on_response not in http.event_hooks["response"]:
            http.event_hooks["response"].append(self._on_response)

    async def _on_response(self, response: httpx2.Response) -> None:
        if running_scope.get() is not None:
            return  # A tool's own request, through the same client.
        if response.is_error:
            # Retries belong to the attempt, which counts them and keeps to the rate limit.
            response.headers["x-should-retry"] = "false"
        else:
            self._pacer.pace(response)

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
