"""Workflows for the tests. Each leaves a line in a file whenever it does something that must happen once."""

import asyncio
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel

from examples.probe import app, provider
from flue_workers import Instance, SubmissionFailed, current

scripted = OpenAIChatModel("scripted", provider=provider)
loop = Agent(scripted)
app.agent("secret", loop, parents=["probe"])


def did(what: str) -> str:
    with Path(f"{current().address.hops[0].name}.log").open("a") as log:
        print(what, file=log)
    return what


class Order(BaseModel):
    item: str
    count: int = 1


@dataclass
class Receipt:
    order: Order
    at: datetime
    tags: tuple[str, ...]


class OutOfStock(Exception):
    def __init__(self, item: str, *, left: int) -> None:
        super().__init__(f"No more {item}.")
        self.left = left


app.agent("typist", Agent("test", output_type=Order))


@app.workflow("typed")
async def typed(me: Instance, order: Order) -> Receipt:
    def pack(key: str) -> Receipt:
        return Receipt(order, datetime(2027, 1, 1, tzinfo=UTC), (did("pack"),))

    def restock(key: str) -> None:
        raise OutOfStock(did("restock"), left=3)

    receipt = await me.step("pack", pack)
    try:
        await me.step("restock", restock)
    except OutOfStock as error:
        seen = f"{error} {error.left}"
    note = await me.wait_for("note")
    child = await me.ask("typist", "t", "hello")
    return Receipt(receipt.order, receipt.at, (*receipt.tags, seen, note, type(child).__name__))


@app.workflow("effects", state={"count": 0, "queue": ["a"]})
async def effects(me: Instance) -> Any:
    async with me.edit_state() as state:
        state["count"] += 1
        taken = state["queue"].pop()
    await me.emit("stage", "begun")
    await me.schedule("ping", delay=0)
    await me.spawn("probe", "temporary")
    await me.delete_child("probe", "temporary")
    try:
        await me.wait_for("go")
    finally:
        await me.step("clean-up", lambda key: did("clean-up"))
    await me.emit("stage", "ended")
    return taken


@app.agents["effects"].callback
async def ping(me: Instance) -> None:
    did("ping")


@app.agents["effects"].callback
async def patient(me: Instance, text: str) -> None:
    await me.step("first", lambda key: did("first"))
    did(f"{text} {await me.wait_for('word')} {await me.ask('typist', 't', 'hello') is not None}")


@app.workflow("branches", state={"seen": []})
async def branches(me: Instance) -> list[str]:
    async def branch(name: str) -> None:
        await me.wait_for(name)
        async with me.edit_state() as state:
            state["seen"].append(name)

    async with asyncio.TaskGroup() as group:
        for name in "abc":
            group.create_task(branch(name))
    return me.state["seen"]


@app.workflow("beside")
async def beside(me: Instance) -> Any:
    """A wait ends while a step of another branch is still running."""

    async def slow(key: str) -> None:
        while not Path(f"{me.name}.go").exists():
            await asyncio.sleep(0.02)

    async def asking() -> str:
        answer = await me.ask("probe", "quick", "tokens=2")
        return did(answer.strip())

    return await asyncio.gather(me.step("slow", slow), asking())


@app.workflow("race")
async def race(me: Instance) -> Any:
    tasks = [asyncio.create_task(me.wait_for(name)) for name in ("left", "right")]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for loser in pending:
        loser.cancel()
    await asyncio.wait(tasks)
    await me.wait_for("end")
    return [task.result() for task in done]


@app.workflow("open-race")
async def open_race(me: Instance) -> bool:
    """The loser is not cancelled, so it has ended too by the last replay."""
    reply, nudge = (asyncio.create_task(me.wait_for(name)) for name in ("reply", "nudge"))
    done, _ = await asyncio.wait([reply, nudge], return_when=asyncio.FIRST_COMPLETED)
    await reply
    return reply in done


@app.workflow("step-race")
async def step_race(me: Instance, cancels: bool) -> None:
    async def endless(key: str) -> None:
        did("begun")
        try:
            await asyncio.Event().wait()
        finally:
            did("stopped")

    tasks = [asyncio.create_task(each) for each in (me.step("endless", endless), me.wait_for("enough"))]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    if cancels:
        tasks[0].cancel()
        await me.wait_for("end")


@app.workflow("meanwhile")
async def meanwhile(me: Instance) -> str:
    async with asyncio.TaskGroup() as group:
        reply = group.create_task(me.wait_for("reply"))
        await asyncio.sleep(0.3)  # Work outside any step.
        await me.step("send", lambda key: did("sent"))
    return reply.result()


@app.workflow("pool", state={"count": 0})
async def pool(me: Instance) -> int:
    """A replay finds every step finished, so its first worker takes all the items."""
    items = list(range(4))

    async def worker() -> None:
        while items:
            await me.step(f"item-{items.pop()}", lambda key: None)
            async with me.edit_state() as state:
                state["count"] += 1

    await me.step("first", lambda key: None)
    await asyncio.gather(worker(), worker())
    await me.wait_for("end")
    return me.state["count"]


@app.agents["pool"].callback
async def twins(me: Instance) -> None:
    """The branch that starts first reaches `save` last, but not in a replay."""
    saved = asyncio.Event()

    async def branch(name: str) -> str:
        async def prepare(key: str) -> None:
            if name == "a":
                await saved.wait()

        await me.step("prepare", prepare)
        result = await me.step("save", lambda key: name)
        saved.set()
        return result

    results = await asyncio.gather(branch("a"), branch("b"))
    await me.schedule("twins", delay=3600, key="twins")
    await me.sleep("pause", 0.5)
    did("".join(results))


@app.workflow("billing")
async def billing(me: Instance) -> None:
    def email(key: str) -> None:
        if not Path(f"{me.address.hops[0].name}.fixed").exists():
            raise ConnectionError

    await me.step("charge", lambda key: did("charge"))
    await me.step("email", email)


@app.workflow("checkout")
async def checkout(me: Instance) -> str:
    await me.wait_for("begin")
    await me.ask("billing", "bill")
    return await me.wait_for("thanks")


@app.workflow("sleepy", timeout=20)
async def sleepy(me: Instance, seconds: float) -> str:
    await me.sleep("nap", seconds)
    try:
        await me.wait_for("never", timeout=0.1)
    except TimeoutError:
        return "timed out"
    return "answered"


class Batch(BaseModel):
    prompts: dict[str, str]
    concurrency: int = 100
    strict: bool = False


@app.workflow("batch", max_tokens=10_000_000)
async def batch(me: Instance, asked: Batch) -> dict[str, str]:
    await me.step("fetch", lambda key: did("fetch"))
    results = await me.map("probe", asked.prompts, concurrency=asked.concurrency)
    for result in results.values():
        if asked.strict and isinstance(result, SubmissionFailed):
            raise result
    return {name: getattr(result, "type", result).strip() for name, result in results.items()}


@app.workflow("outer")
async def outer(me: Instance) -> Any:
    inner = await me.ask("batch", "inner", Batch(prompts={"x": "tokens=1"}))
    return [inner, (await me.ask("secret", "s", "tokens=1")).strip(), me.caller.subject]


@app.workflow("long")
async def long(me: Instance) -> list[str]:
    async def nothing(key: str) -> None:
        pass

    await asyncio.gather(*(me.step(f"step-{number}", nothing) for number in range(5000)))
    return [await me.ask("probe", name, "tokens=1") for name in "abc"]


@app.workflow("flaky")
async def flaky(me: Instance, backoff: float) -> int:
    def call(key: str) -> int:
        did(key)
        if (tries := len(Path(f"{me.name}.log").read_text().split())) < 3:
            raise ConnectionError(tries)
        return tries

    return await me.step("call", call, retries=5, backoff=backoff)


@app.workflow("misuse")
async def misuse(me: Instance, what: str) -> str:
    class Local(BaseModel):
        pass

    try:
        match what:
            case "step":
                for number in range(2):
                    await me.step("same", lambda key, number=number: number)
            case "ask":
                for prompt in ("tokens=1", "tokens=2"):
                    await me.ask("probe", "same", prompt)
            case "shared wait":
                await asyncio.gather(me.wait_for("same"), me.wait_for("same"))
            case "ask after cancel":
                asking = asyncio.create_task(me.ask("race", "same"))
                await me.sleep("limit", 0)
                asking.cancel()
                await asyncio.wait([asking])
                await me.ask("race", "same")
            case "no prompt":
                await me.ask("probe", "Write a poem.")
            case "result":
                await me.step("local", lambda key: did("ran") and Local(), retries=3, backoff=0)
    except (TypeError, ValueError) as error:
        return str(error)
    return "accepted"


@loop.tool_plain(metadata={"on_interrupt": "rerun"})
async def await_word() -> str:
    me = current()
    await me.step("first", lambda key: did("first"))
    return str(await me.wait_for("word"))


@loop.tool_plain
async def nap() -> str:
    try:
        await current().sleep("nap", 1)
    except RuntimeError as error:
        return str(error)
    return "slept"


app.agent("waiter", loop)

if cron := os.environ.get("CRON"):

    @app.workflow("ticking", cron=cron)
    async def ticking(me: Instance) -> str:
        return me.name


refunder = Agent("test")
app.agent("refunder", refunder)


@refunder.tool_plain(requires_approval=True)
async def refund() -> str:
    return "Refunded."


@app.workflow("refunds")
async def refunds(me: Instance, count: int) -> int:
    return len(await me.map("refunder", {str(number): "Refund." for number in range(count)}))
