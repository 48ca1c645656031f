"""The parts of Flue's protocol that the adapters share."""

import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel

Json = dict[str, Any]
#: Batches of chunks, each with the offset that follows it.
Updates = AsyncIterator[tuple[list[Json], str]]

CONVERSATION = "/agents/probe/{conversation}"


class Message(BaseModel):
    kind: str
    body: str


def receipt(submission: str, offset: str) -> Response:
    return JSONResponse({"submissionId": submission, "offset": offset}, 202)


def text_message(message_id: str, role: str, submission: str, text: str) -> Json:
    return {
        "id": message_id,
        "role": role,
        "submissionId": submission,
        "parts": [{"type": "text", "text": text}],
    }


def history(messages: list[Json]) -> Response:
    answered = [each["submissionId"] for each in messages if each["role"] == "assistant"]
    settlements = [{"submissionId": submission, "outcome": "completed"} for submission in answered]
    return JSONResponse({"messages": messages, "settlements": settlements})


async def updates_response(updates: Updates, live: str) -> Response:
    if live == "sse":
        return StreamingResponse(_events(updates), media_type="text/event-stream")
    return JSONResponse([chunk async for chunks, _ in updates for chunk in chunks])


async def _events(updates: Updates) -> AsyncIterator[str]:
    async for chunks, offset in updates:
        control = json.dumps({"streamNextOffset": offset})
        yield f"event: data\ndata:{json.dumps(chunks)}\n\nevent: control\ndata:{control}\n\n"
