"""The kinds of load. Each makes `count` submissions and returns its figures, for the right replies only."""

import itertools
import math
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable

from ops.benchmarks.load.client import Client
from ops.benchmarks.load.turn import Json

Scenario = Callable[[Client, int], Awaitable[Json]]

TOOL_ROUND = 'tool=add:{"a":1,"b":2}'
STREAM_WORDS, STREAM_PACE_MS = 200, 50


async def latency(client: Client, count: int) -> Json:
    """Three-word replies, one after another, each in a new conversation."""
    turns = await client.submit_many(count, 1, 3)
    return {
        "admitted_ms": spread(turn.admitted for turn in turns),
        "first_token_ms": spread(turn.arrivals[0] for turn in turns),
        "settled_ms": spread(turn.settled for turn in turns),
    }


async def throughput(client: Client, count: int) -> Json:
    """New conversations, 64 at once, each one tool round and 20 words."""
    began = time.perf_counter()
    turns = await client.submit_many(count, 64, 20, TOOL_ROUND)
    return {
        "settled_per_s": round(len(turns) / (time.perf_counter() - began), 1),
        "settled_ms": spread(turn.settled for turn in turns),
    }


async def streams(client: Client, count: int) -> Json:
    """Slow replies, all at once. Stretch is the time that one takes beyond the model's own."""
    turns = await client.submit_many(count, count, STREAM_WORDS, f"pace_ms={STREAM_PACE_MS}")
    return {
        "stretch_ms": spread(turn.settled - STREAM_WORDS * STREAM_PACE_MS / 1000 for turn in turns),
        "first_token_ms": spread(turn.arrivals[0] for turn in turns),
        # A server could buy a low stretch by delivering in rare, large batches. This would show it.
        "token_gap_ms": spread(b - a for turn in turns for a, b in itertools.pairwise(turn.arrivals)),
    }


async def long(client: Client, count: int) -> Json:
    """Turns of one conversation, measured at the tenth and the last by the nine turns that end there."""
    conversation, marks = uuid.uuid4().hex, []

    async def read_ms(**query: str) -> float | None:
        return _percentile_ms([await client.time_read(conversation, **query) for _ in range(5)], 50)

    for number in range(1, count + 1):
        turn = await client.submit(3, conversation=conversation)
        if turn.verdict != "ok" or not client.has_time():
            break
        if number in (10, count):
            mark = {
                "turn": number,
                "settled_ms": _percentile_ms((each.settled for each in client.turns[-9:]), 50),
                "history_ms": await read_ms(view="history"),
                "tail_ms": await read_ms(view="updates", offset=turn.offset),
            }
            marks.append(mark)
    return {"marks": marks}


def spread(seconds: Iterable[float]) -> Json:
    values = list(seconds)
    return {"p50": _percentile_ms(values, 50), "p99": _percentile_ms(values, 99)}


def _percentile_ms(seconds: Iterable[float], rank: int) -> float | None:
    ordered = sorted(seconds)
    return round(1000 * ordered[math.ceil(len(ordered) * rank / 100) - 1], 1) if ordered else None
