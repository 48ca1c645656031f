"""Kills processes in the middle of replies, and times what their clients see next."""

import asyncio
import itertools
import os
import random
import signal
import sys
import time
import uuid
from collections.abc import Iterator

import redis

from ops.benchmarks.load import bulk
from ops.benchmarks.load.client import Client, http_session
from ops.benchmarks.load.scenarios import STREAM_PACE_MS, STREAM_WORDS, spread
from ops.benchmarks.load.turn import Json, Turn
from ops.benchmarks.systems import Bench, System
from tests.support import Process, async_until

KILLS = int(os.environ.get("BENCH_KILLS", 50))
LIVE_REPLIES = 500
OVERLOAD_MESSAGES = 1000

_BUSY_PROCESSES_PER_CORE = 4
_STAY_BUSY = "import time\nend = time.monotonic() + 600\nwhile time.monotonic() < end: pass"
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
        killed_at = time.perf_counter()
        if restarting:
            await asyncio.to_thread(system.start_replica, port)
        turn = await following
        stored = Turn(STREAM_WORDS, submission_id=turn.submission_id)
        async with http.get(client.url(tag, -1)) as response:
            stored.reset(await response.json())
    calls = bench.model_calls(tag)
    return {
        "count": 1,
        "ok": int(turn.verdict == stored.verdict == "ok"),
        "stream": turn.verdict,
        "history": stored.verdict,
        "next_token_s": round(_next_token(turn, killed_at), 2),
        "model_requests": calls["requests"],
        "words_paid_twice": calls["words_sent"] - STREAM_WORDS,
    }


def kills(bench: Bench) -> Iterator[Json]:
    """Again and again, one reply's worker is killed at a random moment while another worker is up."""

    async def measure(system: System) -> Json:
        moments = random.Random(0)
        killed_at: list[float] = []
        async with http_session() as http, asyncio.TaskGroup() as replies:
            client = Client(http, [system.url], _TIME_LIMIT * KILLS)
            for _ in range(KILLS):
                await asyncio.to_thread(system.cluster.worker)
                await async_until(lambda: all(turn.outcome for turn in client.turns))
                replies.create_task(client.submit(30, f"pace_ms={STREAM_PACE_MS}"))
                await async_until(lambda: len(client.turns) > len(killed_at) and client.turns[-1].arrivals)
                worker = _busy_worker(system)
                await asyncio.sleep(moments.random())
                killed_at.append(_kill(worker))
                await async_until(lambda: _takeovers(system) >= len(killed_at))
                # Starting the next worker would take the processor from the recovery.
                shown = len(client.turns[-1].arrivals)
                await async_until(lambda: client.turns[-1].arrivals[shown:] or client.turns[-1].outcome)  # noqa: B023
        return _figures(system, client.turns, killed_at)

    with bench.ours() as system:
        yield asyncio.run(measure(system))


def crowded_kill(bench: Bench) -> Iterator[Json]:
    """One worker starts many replies at once and is killed. Another, just like it, continues them."""

    async def measure(system: System) -> Json:
        async with http_session() as http:
            client = Client(http, [system.url], _TIME_LIMIT * 2)
            replying = asyncio.create_task(client.submit_many(LIVE_REPLIES, LIVE_REPLIES, 100, "pace_ms=200"))
            await async_until(lambda: sum(bool(turn.arrivals) for turn in client.turns) == LIVE_REPLIES)
            await asyncio.to_thread(system.cluster.worker, exec=True)
            killed_at = _kill(_busy_worker(system))
            await replying
        fresh = spread(turn.arrivals[0] for turn in client.turns)
        return _figures(system, client.turns, [killed_at] * LIVE_REPLIES) | {"fresh_first_token_ms": fresh}

    with bench.ours() as system:
        yield asyncio.run(measure(system))


def overload(bench: Bench) -> Iterator[Json]:
    """Nobody dies, so each takeover is a false one. The workers are starved, and their subscriptions drop."""

    async def measure(system: System) -> Json:
        began, dropped = time.perf_counter(), 0
        flood = asyncio.create_task(bulk.complete(system, OVERLOAD_MESSAGES, "tokens=20 pace_ms=50"))
        with redis.Redis.from_url(system.cluster.redis_url) as server:
            while not flood.done():
                if subscribers := [each for each in server.client_list("pubsub") if int(each["sub"])]:
                    dropped += server.client_kill_filter(random.choice(subscribers)["id"])
                await asyncio.wait([flood], timeout=0.2)
        await flood
        seconds = round(time.perf_counter() - began, 1)
        return {"takeovers": _takeovers(system), "subscriptions_dropped": dropped, "seconds": seconds}

    with bench.ours(3) as system:
        for _ in range(_BUSY_PROCESSES_PER_CORE * len(os.sched_getaffinity(0))):
            system.cluster.spawn("-c", _STAY_BUSY, program=sys.executable)
        yield asyncio.run(measure(system))


def _busy_worker(system: System) -> Process:
    worker_id = bulk.value(system, "SELECT worker_id FROM flue_submissions WHERE status = 'running'")
    workers: list[Process] = system.cluster.workers
    return next(each for each in workers if each.running and worker_id in each.log())


def _kill(worker: Process) -> float:
    worker.signal(signal.SIGKILL, group=True)
    return time.perf_counter()


def _takeovers(system: System) -> int:
    return int(bulk.value(system, "SELECT count(*) FROM flue_attempts WHERE reason = 'worker_lost'"))


def _figures(system: System, turns: list[Turn], killed_at: list[float]) -> Json:
    return {
        "count": len(turns),
        "ok": sum(turn.verdict == "ok" for turn in turns),
        "takeovers": _takeovers(system),
        "next_token_ms": spread(map(_next_token, turns, killed_at)),
    }


def _next_token(turn: Turn, killed_at: float) -> float:
    """Words that were stored before the kill may arrive after it, so the recovery is the longest silence."""
    since_kill = [turn.began + arrival - killed_at for arrival in turn.arrivals]
    silences = [pair for pair in itertools.pairwise(since_kill) if pair[1] > 0]
    if not silences:
        raise SystemExit("A reply showed no word after the kill.")
    return max(silences, key=lambda pair: pair[1] - pair[0])[1]


BENCHMARKS = {"kills": kills, "crowded-kill": crowded_kill, "overload": overload}
