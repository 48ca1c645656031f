"""Importing a conversation."""

import asyncio
from typing import Annotated, Any

from fastapi import Body, Request, Response
from pydantic import ConfigDict, Field, ValidationError
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router, public_url
from flue_api.http.models import Wire
from flue_api.http.responses import json_response
from flue_workers.conversation.encoding import Json, dumps, well_formed_json
from flue_workers.engine.agent.importing import imported
from flue_workers.engine.dispatch.admission import creatable_by_message
from flue_workers.engine.validation import validation_refusal
from flue_workers.errors import Refusal, invalid_request
from flue_workers.ledger.instances import imports

router = guarded_router("Conversations")

_MAX_PARTS = 10_000
_EXAMPLE = {"messages": [{"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Hello"}]}]}


class HistoryBody(Wire):
    model_config = ConfigDict(extra="forbid")

    messages: list[dict[str, Any]] = Field(
        max_length=_MAX_PARTS,
        fail_fast=True,
        description="As Pydantic AI's `all_messages_json()` gives them.",
    )


class Created(Wire):
    uid: str
    path: str
    stream_url: str


@router.put(INSTANCE + "/history", status_code=201, response_model=Created)
async def import_history(
    request: Request, target: AtInstance, body: Annotated[HistoryBody, Body(examples=[_EXAMPLE])]
) -> Response:
    """Create the conversation from a history, with no model call. One that exists gets 409."""
    runtime, address = target.runtime, target.address
    if target.agent.model_loop is None:
        raise invalid_request(f"The agent {address.agent!r} has no model, so it has no conversation.")
    trusts_tools = target.access.is_back_end or not target.access.is_customer
    # A long history takes a second or so, for which the event loop must not stop.
    history = await asyncio.to_thread(_converted, body.messages, trusts_tools)
    instance = await runtime.write(
        imports.create,
        address,
        creatable_by_message(runtime, address),
        history,
        target.requester,
        max_children=runtime.settings.max_children,
    )
    url = public_url(request, request.scope.get("root_path", "") + address.path)
    return json_response(
        {"uid": instance.uid, "path": address.path, "streamUrl": url}, 201, {"Location": url}
    )


def _converted(given: list[Json], trusts_tools: bool) -> imports.Imported:
    if sum(map(_size, given)) > _MAX_PARTS:
        raise Refusal(413, "payload_too_large", f"A history has at most {_MAX_PARTS} parts.")
    messages: list[ModelMessage] = []
    for at, each in enumerate(given):
        try:
            messages += ModelMessagesTypeAdapter.validate_json(dumps([well_formed_json(each)]))
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            raise validation_refusal([{**first, "loc": first["loc"][1:]}], "messages", str(at)) from None
    return imported(messages, trusts_tools=trusts_tools)


def _size(message: Json) -> int:
    """Its parts, with each item of a prompt counted as one too. They are not validated yet."""
    parts = _items(message.get("parts"))
    prompts = (part for part in parts if isinstance(part, dict) and part.get("part_kind") == "user-prompt")
    return len(parts) + sum(len(_items(prompt.get("content"))) for prompt in prompts)


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
