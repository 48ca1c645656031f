"""The agents under test. Their tools log what they do to $CHAOS_EFFECTS, where no fault reaches."""

import asyncio
import json
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App, current
from flue_workers.errors import Superseded
from ops.chaos_run.evidence import HASTY_TIMEOUT

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="unused")
agent = Agent(OpenAIChatModel("scripted", provider=provider))


def _begin(tool: str, key: str) -> Callable[[str, float], str]:
    """Log a new run. Returns a function that logs its later events, and gives the run's name."""
    run, worker = secrets.token_hex(6), os.environ["CHAOS_PROCESS"]
    line = {"tool": tool, "key": key, "run": run, "path": current().path, "worker": worker}

    def log(event: str, at: float) -> str:
        with Path(os.environ["CHAOS_EFFECTS"]).open("ab", buffering=0) as effects:
            effects.write(json.dumps({**line, "event": event, "at": at}).encode() + b"\n")
        return run

    log("began", time.time())
    return log


async def _work(tool: str, key: str, seconds: float) -> str:
    log = _begin(tool, key)
    await asyncio.sleep(seconds)
    return log("ended", time.time())


@agent.tool_plain
async def charge(key: str, seconds: float) -> str:
    """Must never run twice."""
    return await _work("charge", key, seconds)


@agent.tool_plain(metadata={"on_interrupt": "rerun"})
async def look_up(key: str, seconds: float) -> str:
    """May run again until it has a result."""
    return await _work("look_up", key, seconds)


@agent.tool_plain
async def tally(key: str, seconds: float) -> str:
    """Writes state even when it is cancelled, so that only the fence can stop it."""
    log = _begin("tally", key)
    try:
        await asyncio.sleep(seconds)
    finally:
        tried_at = time.time()
        try:
            async with current().edit_state() as state:
                state["tally"] += 1
        except Superseded:
            log("refused", tried_at)
            raise
        log("wrote", tried_at)
    return log("ended", time.time())


@agent.tool_plain
async def ignore(key: str, seconds: float) -> str:
    """Swallows cancellation."""
    log, wake_at = _begin("ignore", key), time.monotonic() + seconds
    while time.monotonic() < wake_at:
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(1)
    return log("ended", time.time())


app = App()
# Attempts are plentiful, so that any failure of these two is a finding.
app.agent("clerk", agent, state={"tally": 0}, delegates=["helper"], max_attempts=100)
app.agent("helper", agent, state={"tally": 0}, parents=["clerk"], max_attempts=100)
app.agent("hasty", agent, timeout=HASTY_TIMEOUT, max_attempts=100)
