"""What each protocol costs beside the native one, on one deployment, taking turns."""

import asyncio
import json
import statistics
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import aiohttp

from ops.benchmarks.load.client import Client, http_session
from ops.benchmarks.load.resources import cpu_seconds
from ops.benchmarks.load.scenarios import STREAM_PACE_MS, STREAM_WORDS
from ops.benchmarks.load.turn import Json
from ops.benchmarks.systems import Bench, System
from tests.support import words

_ROUNDS = 3
_SHORT_REPLIES = 40
_STREAMS = 50
_NATIVE = "native"
_MCP_VERSION = "2026-07-28"


class Protocol(NamedTuple):
    #: `U` stands for a new instance's path.
    path: str
    body: Callable[[str], Json]
    #: The text in one event, or in the whole answer.
    text: Callable[[Json], str]
    streams: bool = True
    headers: dict[str, str] | None = None


def _delta_of(kind: str) -> Callable[[Json], str]:
    return lambda event: event["delta"] if event["type"] == kind else ""


def _mcp_call(text: str) -> Json:
    meta = {
        "io.modelcontextprotocol/protocolVersion": _MCP_VERSION,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": "probe", "arguments": {"message": text}, "_meta": meta}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


PROTOCOLS = {
    "ai-sdk": Protocol(
        "U/ai-sdk",
        lambda text: {"messages": [{"id": "m", "role": "user", "parts": [{"type": "text", "text": text}]}]},
        _delta_of("text-delta"),
    ),
    "ag-ui": Protocol(
        "U/ag-ui",
        lambda text: {
            "threadId": "t",
            "runId": "r",
            "messages": [{"id": "m", "role": "user", "content": text}],
        },
        _delta_of("TEXT_MESSAGE_CONTENT"),
    ),
    "chat-completions": Protocol(
        "/v1/chat/completions",
        lambda text: {"model": "probe", "stream": True, "messages": [{"role": "user", "content": text}]},
        lambda event: event["choices"][0]["delta"].get("content", ""),
    ),
    "responses": Protocol(
        "/v1/responses",
        lambda text: {"model": "probe", "stream": True, "input": text},
        _delta_of("response.output_text.delta"),
    ),
    "run": Protocol("U/run?timeout=120", lambda text: {"body": text}, lambda answer: answer["text"], False),
    "mcp": Protocol(
        "/mcp",
        _mcp_call,
        lambda answer: answer["result"]["content"][0]["text"],
        False,
        {"Mcp-Protocol-Version": _MCP_VERSION, "Mcp-Method": "tools/call", "Mcp-Name": "probe"},
    ),
}


class Timing(NamedTuple):
    first_text: float
    ended: float


def protocols(bench: Bench) -> Iterator[dict[str, Any]]:
    """A protocol that does not stream has only its answer, which is compared with the native reply's end."""
    with bench.ours() as system:
        rounds = asyncio.run(_measure(system))
    for name in (_NATIVE, *PROTOCOLS):
        waited = "answer_ms" if name in PROTOCOLS and not PROTOCOLS[name].streams else "first_token_ms"
        report: dict[str, Any] = {"protocol": name}
        for figure in (waited, "stream_cpu_ms"):
            report[figure] = round(statistics.median(each[name][figure] for each in rounds), 1)
            ratios = [each[name][figure] / each[_NATIVE][figure] for each in rounds]
            report[f"{figure.removesuffix('_ms')}_ratio"] = round(statistics.median(ratios), 2)
        yield report


async def _measure(system: System) -> list[dict[str, dict[str, float]]]:
    names = (_NATIVE, *PROTOCOLS)
    async with http_session() as http:
        for name in names:
            await asyncio.gather(*(_ask(http, system, name, 3) for _ in range(8)))  # Warm up.
        rounds = []
        for _ in range(_ROUNDS):
            short = [
                {name: await _ask(http, system, name, 3) for name in names} for _ in range(_SHORT_REPLIES)
            ]
            figures = {
                name: {
                    "first_token_ms": 1000 * statistics.median(each[name].first_text for each in short),
                    "answer_ms": 1000 * statistics.median(each[name].ended for each in short),
                    "stream_cpu_ms": 1000 * await _cpu_for_a_stream(http, system, name),
                }
                for name in names
            }
            rounds.append(figures)
    return rounds


async def _cpu_for_a_stream(http: aiohttp.ClientSession, system: System, name: str) -> float:
    """In seconds, over the API, the worker and both stores."""
    before, pace = sum(cpu_seconds(system.pids).values()), f"pace_ms={STREAM_PACE_MS}"
    await asyncio.gather(*(_ask(http, system, name, STREAM_WORDS, pace) for _ in range(_STREAMS)))
    return (sum(cpu_seconds(system.pids).values()) - before) / _STREAMS


async def _ask(
    http: aiohttp.ClientSession, system: System, name: str, tokens: int, script: str = ""
) -> Timing:
    """Raises unless the reply is whole and right."""
    if name == _NATIVE:
        turn = await Client(http, [system.url], 120).submit(tokens, script)
        if turn.verdict != "ok":
            raise RuntimeError(f"A native reply was {turn.verdict}: {turn.error}")
        return Timing(turn.arrivals[0], turn.settled)
    protocol, text, first_text, began = PROTOCOLS[name], "", 0.0, time.perf_counter()
    url = system.url + protocol.path.replace("U", f"/agents/probe/{uuid.uuid4().hex}")
    headers = {"Accept": "application/json, text/event-stream", **(protocol.headers or {})}
    async with http.post(
        url, json=protocol.body(f"{script} tokens={tokens}".strip()), headers=headers
    ) as response:
        async for line in response.content:
            if (data := line.removeprefix(b"data: ")).startswith(b"{"):
                text += protocol.text(json.loads(data))
            if text and not first_text:
                first_text = time.perf_counter() - began
    if text != words(tokens):
        raise RuntimeError(f"A reply by {name} was {text[:200]!r}")
    return Timing(first_text, time.perf_counter() - began)
