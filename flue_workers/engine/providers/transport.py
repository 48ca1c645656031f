"""Hooks into the providers' HTTP clients, for the requests that the model loop makes through them."""

import math
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import anyio.to_thread
import httpx2
from pydantic_ai.models import Model

from flue_workers.engine.providers import internals
from flue_workers.engine.providers.pacing import Pacer

#: How a Chat Completions stream ends.
_DONE = re.compile(rb"data: ?\[DONE\]")
_DONE_LENGTH = len("data: [DONE]")


class Listener:
    """Hears the bytes of one request's response. An SDK drops pings and comments without a sign."""

    def __init__(self, on_bytes: Callable[[], None]) -> None:
        #: Whether the bytes could be read, and have not included `[DONE]`.
        self.lacks_done = False
        self._on_bytes = on_bytes
        self._tail = b""

    @contextmanager
    def listening(self) -> Iterator[None]:
        """The requests that are opened in this block are this one's."""
        token = _current_listener.set(self)
        try:
            yield
        finally:
            _current_listener.reset(token)

    def hear(self, data: bytes) -> None:
        self._on_bytes()
        if self.lacks_done:
            recent = self._tail + data
            self.lacks_done, self._tail = _DONE.search(recent) is None, recent[-_DONE_LENGTH:]


#: Set while the model loop opens a request. A tool may use the same client, and is left alone.
_current_listener: ContextVar[Listener | None] = ContextVar("current_listener", default=None)


class Transports:
    """Retries belong to the model loop, which counts them and keeps to the rate limit, so SDKs make none."""

    def __init__(self) -> None:
        self._pacer = Pacer()

    def adopt(self, model: Model) -> None:
        if (http := internals.http_client(model)) is not None:
            if self._on_response not in http.event_hooks["response"]:
                http.event_hooks["response"].append(self._on_response)
        elif is_bedrock(model):
            _adopt_botocore(model.client)  # type: ignore[attr-defined]

    async def _on_response(self, response: httpx2.Response) -> None:
        if (listener := _current_listener.get()) is None:
            return
        if response.is_error:
            response.headers["x-should-retry"] = "false"
        elif isinstance(response.stream, httpx2.AsyncByteStream):
            listener.lacks_done = "content-encoding" not in response.headers
            response.stream = _HeardStream(response.stream, listener)
            self._pacer.pace(response)


def is_bedrock(model: Model) -> bool:
    return _is_a(model, "BedrockConverseModel")


def is_chat_completions(model: Model) -> bool:
    return _is_a(model, "OpenAIChatModel")


def _is_a(model: Model, class_name: str) -> bool:
    # By name, since importing the class would load its SDK.
    return any(each.__name__ == class_name for each in type(model).__mro__)


def _adopt_botocore(client: Any) -> None:
    client.meta.events.register_first("needs-retry.bedrock-runtime", _no_retry, unique_id=__name__)
    # Each open stream blocks one of AnyIO's threads, of which there are 40. The worker's slots limit them.
    anyio.to_thread.current_default_thread_limiter().total_tokens = math.inf


def _no_retry(**_: Any) -> bool | None:
    return None if _current_listener.get() is None else False


class _HeardStream(httpx2.AsyncByteStream):
    def __init__(self, source: httpx2.AsyncByteStream, listener: Listener) -> None:
        self._source = source
        self._listener = listener

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for data in self._source:
            self._listener.hear(data)
            yield data

    async def aclose(self) -> None:
        await self._source.aclose()
