"""Kills a replica in the middle of a reply, and times what its client sees next."""

import asyncio
import itertools
import uuid

from ops.benchmarks.load.client import Client, http_session
from ops.benchmarks.load.scenarios import STREAM_PACE_MS, STREAM_WORDS
from ops.benchmarks.load.turn import Json, Turn
from ops.benchmarks.systems import Bench, System
from tests.support import async_until

_KILL_AFTER_WORDS = 20
_TIME_LIMIT = 90
_TRIES = 10


def restart(bench: Bench, system: System) -> Json:
    """The same replica is started again at once."""
    return asyncio.run(_kill_during_a_reply(bench, system, restarting=True))


def failover(bench: Bench, system: System) -> Json:
    """A second replica has been running from before the message."""
    system.start_replica()
    for _ in range(_TRIES):
        report = asyncio.run(_kill_during_a_reply(bench, system, restarting=False))
        if report["model_requests"] > 1 or not report["ok"]:
            return report
        # The other replica was running the reply, so nothing had to recover. Kill that one next.
        killed = next(iter(system.replicas))
        del system.replicas[killed]
        system.start_replica()
    raise SystemExit(f"The killed replica was not running the reply in any of {_TRIES} tries.")


async def _kill_during_a_reply(bench: Bench, system: System, *, restarting: bool) -> Json:
    tag, port = uuid.uuid4().hex, next(iter(system.replicas))
    async with http_session() as http:
        for url in system.urls:  # Some servers look for abandoned work only once they have had their own.
            await Client(http, [url], _TIME_LIMIT).submit(3)
        client = Client(http, system.urls, _TIME_LIMIT)
        following = asyncio.create_task(
            client.submit(STREAM_WORDS, f"pace_ms={STREAM_PACE_MS} tag={tag}", tag)
        )
        await async_until(lambda: client.turns and len(client.turns[0].words) >= _KILL_AFTER_WORDS)
        system.kill_replica(port)
        killed_at = client.turns[0].elapsed
        if restarting:
            await asyncio.to_thread(system.start_replica, port)
        turn = await following
        stored = Turn(STREAM_WORDS, submission_id=turn.submission_id)
        async with http.get(client.url(tag, -1)) as response:
            stored.reset(await response.json())
    # Words that were stored before the kill may arrive after it, so the recovery is the longest silence.
    _, resumed_at = max(itertools.pairwise(turn.arrivals), key=lambda pair: pair[1] - pair[0])
    calls = bench.model_calls(tag)
    return {
        "count": 1,
        "ok": int(turn.verdict == stored.verdict == "ok"),
        "stream": turn.verdict,
        "history": stored.verdict,
        "next_token_s": round(resumed_at - killed_at, 2),
        "model_requests": calls["requests"],
        "words_paid_twice": calls["words_sent"] - STREAM_WORDS,
    }
