"""Signs and posts webhooks, as Standard Webhooks describes."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import NamedTuple

import httpx2
from standardwebhooks import Webhook

from flue_workers.ledger.cluster.deliveries import Delivery
from flue_workers.settings import Settings

#: For each endpoint, so that one that hangs takes only so many sockets, and none of another's.
_MOST_AT_ONCE = 64
_REST_WHEN_GONE = 3600
_LONGEST_REST = 86_400


class Failure(NamedTuple):
    reason: str
    #: For how many seconds the endpoint wants to be left alone.
    rest: float = 0
    #: The endpoint answered this very event with 410.
    is_final: bool = False


class WebhookSender:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = {url: asyncio.Semaphore(_MOST_AT_ONCE) for url in settings.webhook_urls}
        #: On the monotonic clock, for each endpoint that has asked for a rest.
        self._resting_until: dict[str, float] = {}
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

    async def post(self, message_id: str, delivery: Delivery) -> Failure | None:
        """Returns what went wrong, if anything did."""
        if (rest := self._resting_until.get(delivery.url, 0) - time.monotonic()) > 0:
            return Failure("the endpoint asked for a rest", rest)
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
                if response.is_success:
                    return None
        except (TimeoutError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            return Failure(type(error).__name__)
        is_gone = response.status_code == HTTPStatus.GONE
        rest = _REST_WHEN_GONE if is_gone else _retry_after(response.headers.get("retry-after", ""))
        if rest:
            self._resting_until[delivery.url] = time.monotonic() + rest
        return Failure(f"HTTP {response.status_code}", rest, is_final=is_gone)

    async def close(self) -> None:
        if self._http is not None:
            await self._http.aclose()

    def _signed(self, message_id: str, payload: str) -> dict[str, str]:
        now, secrets = (
            datetime.now(UTC),
            (self._settings.webhook_secret, self._settings.webhook_previous_secret),
        )
        signers = [Webhook(secret.get_secret_value()) for secret in secrets if secret]
        return {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(message_id, now, payload) for signer in signers),
        }


def _retry_after(header: str) -> float:
    """The header holds seconds or a date. Anything else asks for no rest."""
    with suppress(ValueError, OverflowError):
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else int(header)
        return min(max(seconds, 0), _LONGEST_REST)
    return 0
