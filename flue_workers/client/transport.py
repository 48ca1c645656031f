"""Send one request, retrying it for as long as that is safe and allowed."""

import json
import math
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime

import httpx2

from flue_workers.client.errors import ApiError, ClientError, Unreachable

REQUEST_TIMEOUT = 45  # A long poll is held for up to 30 s.
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


@dataclass(frozen=True)
class Transport:
    """`send` and `sleep` are all that differs between the sync and the async client."""

    send: Callable[..., Awaitable[httpx2.Response]]
    sleep: Callable[[float], Awaitable[None]]
    token: str | None = field(repr=False)
    retry_for: float
    #: The user that a back end acts for.
    subject: str | None = None

    async def request(
        self,
        method: str,
        url: str,
        *,
        query: Mapping[str, str | int] | None = None,
        body: object = None,
        idempotency_key: str | None = None,
        repeatable: bool = True,
        deadline: float = math.inf,
    ) -> httpx2.Response:
        """A request that is not `repeatable` is retried only if it cannot have had an effect."""
        headers = httpx2.Headers(
            {"Authorization": f"Bearer {self.token}"} if self.token else {}, encoding="utf-8"
        )
        if self.subject is not None:
            headers["Flue-Subject"] = self.subject
        if idempotency_key is not None:
            headers["Idempotency-Key"] = idempotency_key
        content = None
        if body is not None:
            headers["Content-Type"] = "application/json"
            content = json.dumps(body)  # As ASCII, so that any Python string can be sent.
        backoff, give_up = FIRST_PAUSE, None
        while (left := deadline - time.monotonic()) > 0:
            failure: ClientError
            pause = backoff * random.uniform(0.5, 1)
            try:
                timeout = min(left, REQUEST_TIMEOUT)
                response = await self.send(
                    method, url, params=query, content=content, headers=headers, timeout=timeout
                )
            except httpx2.TransportError as error:
                server = httpx2.URL(url).netloc.decode()
                failure = Unreachable(
                    f"Cannot reach {server}: {str(error).rstrip('.') or type(error).__name__}."
                )
                failure.__cause__ = error
                retry = repeatable or isinstance(error, _NEVER_SENT)
            else:
                if response.is_success:
                    return response
                failure = _refusal(response)
                retry = response.status_code == 429 or (repeatable and response.is_server_error)
                pause = max(pause, _retry_after(response))
            now = time.monotonic()
            if now >= deadline:
                break
            give_up = give_up or now + self.retry_for
            if not retry or now + pause > give_up:
                raise failure
            await self.sleep(min(pause, deadline - now))
            backoff = min(backoff * 2, LONGEST_PAUSE)
        raise TimeoutError("The timeout ran out. Submissions carry on regardless.")


def _refusal(response: httpx2.Response) -> ApiError:
    try:
        error = response.json()["error"]
        return ApiError(
            response.status_code,
            error["type"],
            error["message"],
            error.get("details", ""),
            error.get("meta", {}),
        )
    except (ValueError, KeyError, TypeError):  # A proxy's page, for example.
        return ApiError(response.status_code, "http_error", response.reason_phrase, "", {})


def _retry_after(response: httpx2.Response) -> float:
    value = response.headers.get("Retry-After", "0")
    try:
        return int(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0
