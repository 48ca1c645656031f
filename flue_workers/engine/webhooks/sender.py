"""Signs and posts webhooks, as Standard Webhooks describes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import httpx2
from standardwebhooks import Webhook

from flue_workers.ledger.cluster.deliveries import Delivery
from flue_workers.settings import Settings

#: For each endpoint, so that one that hangs takes only so many sockets, and none of another's.
_MOST_AT_ONCE = 64


class WebhookSender:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = {url: asyncio.Semaphore(_MOST_AT_ONCE) for url in settings.webhook_urls}
        self._http: httpx2.AsyncClient | None = None

    @property
    def lease(self) -> float:
        """Time to wait for a turn, to post, and to record how it went."""
        return 2 * self._settings.webhook_timeout + self._settings.lease

    def knows(self, url: str) -> bool:
        return url in self._turns

    @asynccontextmanager
    async def turn(self, url: str) -> AsyncIterator[bool]:
        """Gives False if the endpoint stays busy."""
        has_turn = False
        with suppress(TimeoutError):
            async with asyncio.timeout(self._settings.webhook_timeout):
                has_turn = await self._turns[url].acquire()
        try:
            yield has_turn
        finally:
            if has_turn:
                self._turns[url].release()

    async def post(self, message_id: str, delivery: Delivery) -> str | None:
        """Returns what went wrong, if anything did."""
        self._http = self._http or httpx2.AsyncClient(
            timeout=None, follow_redirects=False, limits=httpx2.Limits(max_connections=None)
        )
        headers = self._signed(message_id, delivery.payload)
        try:
            # Streamed, so that the body of the answer is never read, however long it is.
            async with (
                asyncio.timeout(self._settings.webhook_timeout),
                self._http.stream(
                    "POST", delivery.url, content=delivery.payload, headers=headers
                ) as response,
            ):
                return None if response.is_success else f"HTTP {response.status_code}"
        except (TimeoutError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            return type(error).__name__

    async def close(self) -> None:
        if self._http is not None:
            await self._http.aclose()

    def _signed(self, message_id: str, payload: str) -> dict[str, str]:
        assert self._settings.webhook_secret is not None
        now, signer = datetime.now(UTC), Webhook(self._settings.webhook_secret.get_secret_value())
        return {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(message_id, now, payload),
        }
