"""Wraps the model that sends a request, so that each one is rate-limited, watched and reported."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from dataclasses import dataclass, field
from time import time
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from flue_workers.coordination.rate_limit import RateLimit
from flue_workers.engine.providers import files, internals, transport
from flue_workers.engine.providers.models import streaming_stand_in
from flue_workers.engine.providers.silence import SilenceWatch
from flue_workers.engine.providers.transport import Listener, Transports


@dataclass
class Request:
    """One request to one model."""

    model: Model
    #: As the agent's capabilities left them, before they are fitted to this model.
    messages: list[ModelMessage]
    settings: ModelSettings | None
    parameters: ModelRequestParameters
    started_at: float = field(default_factory=time)
    #: Set if the provider turned it down, or its stream broke.
    error: Exception | None = None
    #: Whether its stream ended with no error and no closing event.
    was_cut_off: bool = False


@dataclass
class Guard:
    """What one run's requests share."""

    transports: Transports
    rate_limits: Mapping[str, RateLimit]
    silence: SilenceWatch
    #: By attachment id.
    filenames: Mapping[str, str]
    on_request: Callable[[Request], None]
    #: Whether its user tells `silence` of a stream's events, which matters if the bytes cannot be heard.
    sees_events: bool = True

    def around(self, model: Model) -> Model:
        """A fallback picks a member for each request, so it is the members that are wrapped."""
        if isinstance(model, FallbackModel):
            model = copy(model)
            model.models = [self.around(member) for member in model.models]
        elif isinstance(model, WrapperModel) and isinstance(_innermost(model), FallbackModel):
            model = copy(model)
            model.wrapped = self.around(model.wrapped)
        else:
            model = _GuardedModel(model, self)
        return model


class _GuardedModel(WrapperModel):
    def __init__(self, wrapped: Model, guard: Guard) -> None:
        super().__init__(streaming_stand_in(wrapped) or wrapped)
        self._guard = guard
        self._sender = _innermost(wrapped)
        self._unprepared: list[ModelMessage] | None = None

    def prepare_messages(
        self, messages: list[ModelMessage], model_request_parameters: ModelRequestParameters | None = None
    ) -> list[ModelMessage]:
        self._unprepared = messages
        readable = files.readable_by(self._sender, messages, self._guard.filenames)
        return self.wrapped.prepare_messages(readable, model_request_parameters)

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        async with self._sending(messages, model_settings, model_request_parameters) as (_, listener):
            with listener.listening():
                async with self._guard.silence.watching(self._sender.model_name):
                    return await self.wrapped.request(messages, model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        terms = messages, model_settings, model_request_parameters
        async with self._sending(*terms) as (request, listener), AsyncExitStack() as stack:
            with listener.listening():
                # A stall before the first event ends only this request, so a fallback can try another.
                async with self._guard.silence.watching(self._sender.model_name):
                    stream = await stack.enter_async_context(self.wrapped.request_stream(*terms, run_context))
            if not self._guard.sees_events and internals.http_client(self._sender) is None:
                self._guard.silence.pause()
            yield stream
            request.was_cut_off = self._lacks_closing_event(stream, listener)

    @asynccontextmanager
    async def _sending(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> AsyncIterator[tuple[Request, Listener]]:
        guard, model = self._guard, self._sender
        limits = guard.rate_limits
        if limit := limits.get(f"{model.system}:{model.model_name}") or limits.get(model.model_name):
            guard.silence.pause()
            await limit.wait_for_turn()
        guard.transports.adopt(model)
        guard.on_request(request := Request(model, self._unprepared or messages, settings, parameters))
        guard.silence.heard()
        try:
            yield request, Listener(guard.silence.heard)
        except Exception as error:
            request.error = error
            raise
        finally:
            guard.silence.pause()

    def _lacks_closing_event(self, stream: StreamedResponse, listener: Listener) -> bool:
        """Pydantic AI marks such a response incomplete, except for these two APIs."""
        has_reason = not {"finish_reason", "refusal"}.isdisjoint(stream.provider_details or ())
        if transport.is_chat_completions(self._sender):
            # Some compatible servers send only one of the two.
            return not has_reason and listener.lacks_done
        return not has_reason and transport.is_bedrock(self._sender)


def _innermost(model: Model) -> Model:
    while isinstance(model, WrapperModel):
        model = model.wrapped
    return model
