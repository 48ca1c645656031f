"""LangGraph on the Aegra server, behind just enough of Flue's protocol for the load driver.

Aegra loads `graph` and mounts `app`, as aegra.json says. These routes call Aegra's own route functions,
which spares a second HTTP hop. A conversation is a thread, and a submission is a background run: a row in
PostgreSQL, queued through Redis and held by a lease. Each step is checkpointed before the next begins.
Tokens go through Aegra's replay buffer in Redis, not through PostgreSQL. A read follows one run: an offset
is "<submission>:<Aegra's event id>". Only text is passed on.

Aegra does not queue a thread's runs behind each other, and the driver never overlaps them. After a crash it
runs the input again once its default lease has expired, and the reader is told to drop what it has.
"""

# Its libraries are in an environment of their own, which the type checker does not see.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import json
import os
import uuid
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from aegra_api.api import runs, threads
from aegra_api.core.orm import get_session
from aegra_api.models import RunCreate, User
from fastapi import Depends, FastAPI, Response
from fastapi.encoders import jsonable_encoder
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from sqlalchemy.ext.asyncio import AsyncSession

from ops.benchmarks.peers import protocol
from ops.benchmarks.peers.protocol import CONVERSATION, Json, Message, Updates

USER = User(identity="probe")
EVENT_STEP = 2  # Aegra's Redis broker advances its counter twice per event.


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


graph = create_agent(ChatOpenAI(model="scripted", base_url=os.environ["MODEL_URL"], api_key="unused"), [add])
app = FastAPI()


@app.post(CONVERSATION)
async def admit(
    conversation: str, message: Message, db: Annotated[AsyncSession, Depends(get_session)]
) -> Response:
    submission = uuid.uuid4().hex
    # With an id, a rerun does not add the prompt twice.
    prompt = {"role": "user", "content": message.body, "id": submission}
    request = RunCreate(assistant_id="probe", input={"messages": [prompt]}, stream_mode="messages-tuple")
    run = await runs.create_run(conversation, request, USER, db)
    return protocol.receipt(submission, f"{submission}:{run.run_id}_event_0")


async def events(conversation: str, after: str) -> AsyncIterator[Json]:
    """A run's events, in order and without holes.

    Aegra replays its buffer and only then subscribes, so it can miss what is published in between.
    That shows as a jump in the ids, and asking again fetches the missing events from the buffer.
    """
    run, _, number = after.partition("_event_")
    last, buffered, empty_reads = int(number), 0, 0
    while empty_reads < 3:
        empty_reads += 1
        reply = await runs.stream_run(conversation, run, f"{run}_event_{last}", None, USER)
        async with aclosing(reply.body_iterator) as frames:
            async for frame in frames:
                event = dict(line.split(": ", 1) for line in frame.decode().split("\n") if line)
                at = int(event["id"].rpartition("_")[2])
                if at > max(last + EVENT_STEP, buffered):
                    buffered = at
                    break
                last, empty_reads = at, 0
                yield event
                if event["event"] == "end":
                    return


async def updates(conversation: str, offset: str) -> Updates:
    submission, _, after = offset.partition(":")
    chunks: list[Json]
    async for event in events(conversation, after):
        match event["event"], json.loads(event["data"]):
            case "metadata", _:  # Opens every attempt.
                chunks = [
                    {"type": "conversation-reset", "snapshot": {"messages": [], "settlements": []}},
                    {"type": "message-started", "messageId": submission, "submissionId": submission},
                ]
            case "messages", [{"type": "AIMessageChunk", "content": text}, _] if text:
                chunks = [{"type": "message-delta", "messageId": submission, "kind": "text", "delta": text}]
            case "end", {"status": status}:
                outcome = "completed" if status == "success" else "failed"
                chunks = [{"type": "submission-settled", "submissionId": submission, "outcome": outcome}]
            case _:
                continue
        yield chunks, f"{submission}:{event['id']}"


@app.get(CONVERSATION)
async def read(conversation: str, view: str = "history", offset: str = "", live: str = "") -> Response:
    if view == "updates":
        return await protocol.updates_response(updates(conversation, offset), live)
    state = await threads.get_thread_state(conversation, False, None, USER)
    said, submission = [], ""
    for message in jsonable_encoder(state.values.get("messages", [])):
        if message["type"] == "human":
            submission = message["id"]
            said.append(protocol.text_message(message["id"], "user", submission, message["content"]))
        elif message["type"] == "ai" and not message["tool_calls"]:
            said.append(protocol.text_message(message["id"], "assistant", submission, message["content"]))
    return protocol.history(said)
