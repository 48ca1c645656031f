"""The two clients. Each holds a connection pool, so make one and share it."""

import asyncio
import copy
import time
from dataclasses import replace
from typing import Any, Self

import httpx2

from flue_workers.client.blocking import Conversation, run_to_end
from flue_workers.client.conversation import AsyncConversation, given, segment
from flue_workers.client.models import ConversationPage
from flue_workers.client.transport import Transport

RETRY_FOR = 60

# Every waiting reader holds a connection, so a cap would make sends queue behind them.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)


class AsyncClient:
    """`retry_for` is how many seconds a failing request is retried. Pass `http` for proxies or TLS."""

    def __init__(
        self,
        base_url: str,
        *,
        token: str | None = None,
        retry_for: float = RETRY_FOR,
        http: httpx2.AsyncClient | None = None,
    ) -> None:
        self._base_url = _checked(base_url)
        self._http = http or httpx2.AsyncClient(limits=_LIMITS)
        self._transport = Transport(self._http.request, asyncio.sleep, token, retry_for)

    def conversation(self, agent: str, name: str) -> AsyncConversation:
        return self.at(_path(agent, name))

    def at(self, url: str) -> AsyncConversation:
        """The conversation at a full URL, or at a path under the base URL."""
        return AsyncConversation(self._transport, _resolve(self._base_url, url))

    def as_user(self, subject: str) -> Self:
        """A client that acts for that user, and shares this one's connections. Needs a tenant's key."""
        client = copy.copy(self)
        client._transport = _for_user(self._transport, subject)
        return client

    async def conversations(
        self, *, agent: str | None = None, limit: int | None = None, cursor: str | None = None
    ) -> ConversationPage:
        """The caller's own conversations. Pass a page's `next` as `cursor` for more."""
        return await _list(self._transport, self._base_url, given(agent=agent, limit=limit, cursor=cursor))

    async def erase_user(self, subject: str) -> int:
        """Delete what the user owns, and their tokens. Returns how many conversations that was."""
        return await _erase(self._transport, self._base_url, subject)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class Client:
    """`AsyncClient` for code that blocks. Threads may share one."""

    def __init__(
        self,
        base_url: str,
        *,
        token: str | None = None,
        retry_for: float = RETRY_FOR,
        http: httpx2.Client | None = None,
    ) -> None:
        self._base_url = _checked(base_url)
        self._http = http or httpx2.Client(limits=_LIMITS)
        self._transport = Transport(self._send, self._sleep, token, retry_for)

    def conversation(self, agent: str, name: str) -> Conversation:
        return self.at(_path(agent, name))

    def at(self, url: str) -> Conversation:
        """The conversation at a full URL, or at a path under the base URL."""
        return Conversation(AsyncConversation(self._transport, _resolve(self._base_url, url)))

    def as_user(self, subject: str) -> Self:
        """See `AsyncClient.as_user`."""
        client = copy.copy(self)
        client._transport = _for_user(self._transport, subject)
        return client

    def conversations(
        self, *, agent: str | None = None, limit: int | None = None, cursor: str | None = None
    ) -> ConversationPage:
        """See `AsyncClient.conversations`."""
        query = given(agent=agent, limit=limit, cursor=cursor)
        return run_to_end(_list(self._transport, self._base_url, query))

    def erase_user(self, subject: str) -> int:
        """See `AsyncClient.erase_user`."""
        return run_to_end(_erase(self._transport, self._base_url, subject))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _send(self, method: str, url: str, **options: Any) -> httpx2.Response:
        return self._http.request(method, url, **options)

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def _for_user(transport: Transport, subject: str) -> Transport:
    # A missing subject would leave the client with the whole tenant's reach.
    if not isinstance(subject, str) or not subject or subject != subject.strip() or not subject.isprintable():
        raise ValueError(f"A subject is printable text with no space at either end, not {subject!r}.")
    return replace(transport, subject=subject)


async def _list(transport: Transport, base_url: str, query: dict[str, Any]) -> ConversationPage:
    response = await transport.request("GET", f"{base_url}/conversations", query=query)
    return ConversationPage.model_validate(response.json())


async def _erase(transport: Transport, base_url: str, subject: str) -> int:
    response = await transport.request("DELETE", f"{base_url}/admin/users/{segment(subject)}")
    return int(response.json()["conversations"])


def _path(agent: str, name: str) -> str:
    return f"/agents/{segment(agent)}/{segment(name)}"


def _resolve(base_url: str, url: str) -> str:
    return base_url + url if url.startswith("/") else _checked(url)


def _checked(url: str) -> str:
    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise ValueError(f"The URL is not valid: {str(error).rstrip('.')}.") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ValueError("The URL must start with http:// or https:// and a host.")
    return url.rstrip("/")
