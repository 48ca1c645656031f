"""The agents under test. Their tools log what they do to $CHAOS_EFFECTS, where no fault reaches."""

import asyncio
import json
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App, Instance, current
from flue_workers.errors import Superseded
from ops.chaos_run.evidence import HASTY_TIMEOUT

_RING_AFTER = 0.5

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="unused")
agent = Agent(OpenAIChatModel("scripted", provider=provider))


class Log:
    """One run of a tool, a callback or a workflow."""

    def __init__(self, tool: str, key: str) -> None:
        self.key, self.run = key, secrets.token_hex(6)
        worker, path = os.environ["CHAOS_PROCESS"], current().path
        self._line = {"tool": tool, "key": key, "run": self.run, "path": path, "worker": worker}
        self("began")

    def __call__(self, event: str, **more: object) -> str:
        """Returns the run's name."""
        line = {**self._line, "event": event, "at": time.time(), **more}
        with Path(os.environ["CHAOS_EFFECTS"]).open("ab", buffering=0) as effects:
            effects.write(json.dumps(line).encode() + b"\n")
        return self.run


async def _work(tool: str, key: str, seconds: float) -> str:
    log = Log(tool, key)
    await asyncio.sleep(seconds)
    return log("ended")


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
    log = Log("tally", key)
    try:
        await asyncio.sleep(seconds)
    finally:
        tried_at = time.time()
        try:
            async with current().edit_state() as state:
                state["tally"] += 1
        except Superseded:
            log("refused", at=tried_at)
            raise
        log("wrote", at=tried_at)
    return log("ended")


@agent.tool_plain
async def ignore(key: str, seconds: float) -> str:
    """Swallows cancellation."""
    log, wake_at = Log("ignore", key), time.monotonic() + seconds
    while time.monotonic() < wake_at:
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(1)
    return log("ended")


@agent.tool_plain
async def remind(key: str, seconds: float, times: int) -> str:
    """Schedules `ring`, to fire that many times."""
    log, payload = Log("remind", key), {"key": key, "seconds": seconds, "times": times}
    delay, every = (_RING_AFTER, None) if times == 1 else (None, _RING_AFTER)
    await current().schedule("ring", payload, delay=delay, every=every)
    return log("ended", value=times)


app = App()
# Attempts are plentiful, so that any failure of these two is a finding.
clerk = app.agent("clerk", agent, state={"tally": 0}, delegates=["helper"], max_attempts=100)
app.agent("helper", agent, state={"tally": 0}, parents=["clerk"], max_attempts=100)
app.agent("hasty", agent, timeout=HASTY_TIMEOUT, max_attempts=100)


async def _step_and_count(me: Instance, name: str, log: Log) -> str:
    """Takes a step and makes an edit, each of which must happen once. Returns the step's key."""
    firing, stepped_by = await me.step(name, lambda step_key: [step_key, log.run])
    log("stepped", firing=firing, value=stepped_by)
    async with me.edit_state() as state:
        counts = state.setdefault(log.key, {})
        counts[firing] = counts.get(firing, 0) + 1
    log("counted", firing=firing, value=counts[firing])
    return str(firing)


@clerk.callback
async def ring(me: Instance, payload: dict[str, Any]) -> None:
    """Signs the state, and later writes again, even if it has been cancelled meanwhile."""
    log = Log("ring", payload["key"])
    firing = await _step_and_count(me, "ring", log)

    async def sign(_: str) -> bool:
        async with me.edit_state() as state:
            is_rerun, state[firing] = firing in state, log.run
        log("signed", firing=firing)
        return is_rerun

    async def write(_: str) -> int:
        tried_at = time.time()
        try:
            async with me.edit_state() as state:
                state["tally"] += 1
        except Superseded:
            log("refused", at=tried_at, firing=firing)
            raise
        log("wrote", at=tried_at, firing=firing, value=state[firing])
        return len(state[log.key])

    # These steps are named after the run, so that a rerun makes its own and only the fence can stop them.
    is_rerun = await me.step(f"sign {log.run}", sign)
    try:
        await asyncio.sleep(0 if is_rerun else payload["seconds"])
    finally:
        firings = await me.step(f"write {log.run}", write)
    log("ended", firing=firing)
    if firings >= payload["times"]:
        for schedule in await me.schedules():
            if schedule.payload == payload and schedule.every:
                await me.cancel_schedule(schedule.id)


@app.workflow("flow", max_attempts=100)
async def flow(me: Instance, tasks: dict[str, str]) -> dict[str, Any]:
    """Gives each child's words, and the event that it was sent."""
    log = Log("flow", me.name)
    await _step_and_count(me, "first", log)
    answers, _ = await asyncio.gather(me.map("helper", tasks, concurrency=2), me.sleep("nap", 0.5))
    await _step_and_count(me, "middle", log)
    event = await me.wait_for("go")
    await _step_and_count(me, "last", log)
    return {"answers": {name: str(answer).split() for name, answer in answers.items()}, "event": event}
