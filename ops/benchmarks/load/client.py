"""Sends messages and follows their replies. It uses aiohttp, whose C parser leaves the CPU to the server."""

import asyncio
import itertools
import json
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from ops.benchmarks.load.turn import Turn

#: No new submission starts this close to the deadline.
_GRACE_SECONDS = 5
_RECONNECT_SECONDS = 0.1


def http_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
        timeout=aiohttp.ClientTimeout(),
        raise_for_status=True,
        read_bufsize=2**22,  # One line of a stream may hold a whole snapshot.
    )


@dataclass
class Client:
    """Posts to the first of `urls`. A reader that loses its connection moves on to the next."""

    http: aiohttp.ClientSession
    urls: list[str]
    seconds: float
    turns: list[Turn] = field(default_factory=list)
    _began: float = field(default_factory=time.perf_counter)

    @property
    def seconds_left(self) -> float:
        return self._began + self.seconds - time.perf_counter()

    def has_time(self) -> bool:
        return self.seconds_left > _GRACE_SECONDS

    def url(self, conversation: str, replica: int = 0) -> str:
        return f"{self.urls[replica % len(self.urls)]}/agents/probe/{conversation}"

    async def submit(self, tokens: int, script: str = "", conversation: str = "") -> Turn:
        """Post one message and follow it until it settles. A failure is recorded, not raised."""
        turn, conversation = Turn(tokens), conversation or uuid.uuid4().hex
        self.turns.append(turn)
        message = {"kind": "user", "body": f"{script} tokens={tokens}".strip()}
        try:
            async with asyncio.timeout(self.seconds_left):
                async with self.http.post(self.url(conversation), json=message) as response:
                    receipt = await response.json()
                turn.admitted = turn.elapsed
                turn.submission_id, turn.offset = receipt["submissionId"], receipt["offset"]
                await self._follow(turn, conversation)
        except (aiohttp.ClientError, TimeoutError, KeyError, ValueError) as error:
            turn.error = repr(error)
        return turn

    async def submit_many(self, count: int, at_once: int, tokens: int, script: str = "") -> list[Turn]:
        """Submit to `count` new conversations, and return the turns that came out right."""
        remaining = iter(range(count))

        async def keep_submitting() -> None:
            for _ in itertools.takewhile(lambda _: self.has_time(), remaining):
                await self.submit(tokens, script)

        await asyncio.gather(*(keep_submitting() for _ in range(at_once)))
        return [turn for turn in self.turns if turn.verdict == "ok"]

    async def time_read(self, conversation: str, **query: str) -> float:
        began = time.perf_counter()
        async with (
            asyncio.timeout(self.seconds),
            self.http.get(self.url(conversation), params=query) as response,
        ):
            await response.read()
        return time.perf_counter() - began

    async def _follow(self, turn: Turn, conversation: str) -> None:
        query = {"view": "updates", "live": "sse", "offset": turn.offset}
        for replica in itertools.count():
            with suppress(aiohttp.ClientError):
                async with self.http.get(self.url(conversation, replica), params=query) as response:
                    event = b""
                    async for line in response.content:
                        name, _, value = line.partition(b":")
                        if name == b"event":
                            event = value.strip()
                        elif name == b"data" and event == b"control":
                            query["offset"] = json.loads(value)["streamNextOffset"]
                        elif name == b"data" and event == b"data":
                            for chunk in json.loads(value):
                                turn.apply(chunk)
                            if turn.outcome:
                                return
            await asyncio.sleep(_RECONNECT_SECONDS)
