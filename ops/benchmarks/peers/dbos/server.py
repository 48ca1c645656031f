"""Pydantic AI on DBOS, behind just enough of Flue's protocol for the load driver.

Each submission is a workflow, on a queue that is partitioned by conversation. Chunks go through that
workflow's DBOS stream, so a read follows one submission and not the whole conversation: an offset is
"<submission>_<index in its stream>". Finished turns are kept in one table.

DBOS's streaming guide writes once for each token. This joins the tokens that arrive during a write,
which is cheaper and adds no delay.
"""

# Its libraries are in an environment of their own, which the type checker does not see.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import asyncio
import os
import time
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import uvicorn
from dbos import DBOS, SetEnqueueOptions, SetWorkflowID, error
from fastapi import FastAPI, Response
from psycopg_pool import AsyncConnectionPool
from pydantic_ai import Agent, RunContext, messages
from pydantic_ai.durable_exec.dbos import DBOSDurability
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from ops.benchmarks.peers import protocol
from ops.benchmarks.peers.protocol import CONVERSATION, Json, Message, Updates

PORT, DATABASE_URL = int(os.environ["PORT"]), os.environ["DATABASE_URL"]
QUEUE, STREAM = "turns", "chunks"
SCHEMA = """
    create table if not exists turns (
        conversation text, submission text, prompt text, reply text, messages text,
        primary key (conversation, submission)
    )
"""
pool = AsyncConnectionPool(DATABASE_URL, min_size=4, open=False, kwargs={"autocommit": True})


def to_chunk(event: messages.AgentStreamEvent) -> Json | None:
    match event:
        case messages.PartStartEvent(part=messages.TextPart(content=text)) if text:
            return {"type": "message-delta", "kind": "text", "delta": text}
        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)) if text:
            return {"type": "message-delta", "kind": "text", "delta": text}
        case messages.FunctionToolCallEvent(part=call):
            return {
                "type": "tool-input",
                "toolCallId": call.tool_call_id,
                "toolName": call.tool_name,
                "input": call.args,
            }
        case messages.FunctionToolResultEvent(part=result):
            return {"type": "tool-output", "toolCallId": result.tool_call_id, "output": result.content}
    return None


async def publish(_: RunContext[Any], events: AsyncIterable[messages.AgentStreamEvent]) -> None:
    pending: list[Json] = []
    writer: asyncio.Task[None] | None = None

    async def drain() -> None:
        while pending:
            batch, pending[:] = pending[:], []
            await DBOS.write_stream_async(STREAM, batch)

    async with asyncio.TaskGroup() as group:
        async for event in events:
            if chunk := to_chunk(event):
                pending.append(chunk)
                if writer is None or writer.done():
                    writer = group.create_task(drain())


model = OpenAIChatModel(
    "scripted", provider=OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="unused")
)
agent = Agent(model, name="probe", capabilities=[DBOSDurability(event_stream_handler=publish)])


@agent.tool_plain
@DBOS.step()
async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def select(columns: str, conversation: str) -> list[Any]:
    async with pool.connection() as db:
        query = f"select {columns} from turns where conversation = %s order by submission"
        return list(await (await db.execute(query, [conversation])).fetchall())


@DBOS.step()
async def load_history(conversation: str) -> list[str]:
    return [stored for (stored,) in await select("messages", conversation)]


@DBOS.step()
async def save_turn(*row: str) -> None:
    async with pool.connection() as db:
        await db.execute("insert into turns values (%s, %s, %s, %s, %s) on conflict do nothing", row)


@DBOS.workflow()
async def turn(conversation: str, submission: str, prompt: str) -> None:
    adapter = messages.ModelMessagesTypeAdapter
    history = [
        message for stored in await load_history(conversation) for message in adapter.validate_json(stored)
    ]
    result = await agent.run(prompt, message_history=history)
    await save_turn(conversation, submission, prompt, result.output, result.new_messages_json().decode())
    settled = {"type": "submission-settled", "submissionId": submission, "outcome": "completed"}
    await DBOS.write_stream_async(STREAM, [settled])


@DBOS.step()
async def one() -> int:
    return 1


@DBOS.workflow()
async def steps(count: int) -> int:
    return sum([await one() for _ in range(count)])


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with pool:
        async with pool.connection() as db:
            await db.execute(SCHEMA)
        DBOS(
            config={
                "name": "probe",
                "system_database_url": DATABASE_URL,
                "executor_id": f"port-{PORT}",  # A restart on the same port recovers that port's work.
                "application_version": "1",
                "notification_coalesce_sec": 0.002,  # Default 0.01; it delays every token.
                "log_level": "WARNING",
            }
        )
        DBOS.launch()
        await DBOS.register_queue_async(QUEUE, partition_concurrency=1, polling_interval_sec=0.05)
        yield
        DBOS.destroy()


app = FastAPI(lifespan=lifespan)


@app.post(CONVERSATION)
async def admit(conversation: str, message: Message) -> Response:
    submission = f"{time.time_ns() // 1000:016}"
    with SetWorkflowID(f"{conversation}/{submission}"), SetEnqueueOptions(queue_partition_key=conversation):
        await DBOS.enqueue_workflow_async(QUEUE, turn, conversation, submission, message.body)
    DBOS.wake_queue(QUEUE)  # Do not wait for the next poll.
    return protocol.receipt(submission, f"{submission}_{0:016}")


@app.post("/agents/steps/{name}/run")
async def run_steps(name: str, body: Json) -> Json:
    """The workflow runs here and not through a queue, which is DBOS's quickest way."""
    return {"output": await steps(body["input"])}


async def updates(conversation: str, offset: str, wait_s: float) -> Updates:
    submission, batch = offset[:16], int(offset[17:])
    stream = DBOS.read_stream_async(
        f"{conversation}/{submission}", STREAM, offset=batch, timeout_seconds=wait_s
    )
    with suppress(error.DBOSStreamTimeoutError):
        async with aclosing(stream):
            async for chunks in stream:
                if batch == 0:
                    chunks.insert(0, {"type": "message-started", "submissionId": submission})
                for index, chunk in enumerate(chunks):
                    chunk.update(messageId=submission, position={"batch": batch, "index": index})
                batch += 1
                yield chunks, f"{submission}_{batch:016}"
                if chunks[-1]["type"] == "submission-settled":
                    return


@app.get(CONVERSATION)
async def read(conversation: str, view: str = "history", offset: str = "", live: str = "") -> Response:
    if view == "updates":
        return await protocol.updates_response(updates(conversation, offset, 60 if live else 0), live)
    return protocol.history(
        [
            protocol.text_message(role + submission, role, submission, text)
            for submission, prompt, reply in await select("submission, prompt, reply", conversation)
            for role, text in (("user", prompt), ("assistant", reply))
        ]
    )


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning", timeout_graceful_shutdown=2)
