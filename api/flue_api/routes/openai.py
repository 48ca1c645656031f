"""OpenAI's API. Its types are slow to import, so the modules that use them load at the first call."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import Field
from starlette.convertors import StringConvertor, register_url_convertor

from flue_api.auth.access import forbidden
from flue_api.auth.targets import AsCaller, guarded_router
from flue_api.http.responses import json_response
from flue_api.protocols.lookup import Found
from flue_api.protocols.openai.call import Body, agent_named, models
from flue_api.protocols.openai.chat_request import ChatCompletionBody
from flue_api.protocols.openai.responses_request import ResponseBody
from flue_api.protocols.openai.rounds import Round
from flue_api.protocols.openai.starting import start, stored_round
from flue_api.protocols.sse import event_stream
from flue_workers.conversation.encoding import Json
from flue_workers.errors import Refusal
from flue_workers.ids import new_id
from flue_workers.ledger.submissions import settling

router = guarded_router("OpenAI")

_MAY_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}
_CANCEL_SECONDS = 10


class _ResponseId(StringConvertor):
    """Without it, a route of OpenAI's that is not served, such as `/v1/responses/compact`, would get 405."""

    regex = "resp_[^/]+"


register_url_convertor("response_id", _ResponseId())


class ConversationBody(Body):
    items: list[Any] | None = Field(None, max_length=0, description="A conversation starts empty.")


@router.get("/v1/models")
async def list_models(request: Request) -> Response:
    """The root agents that have a model."""
    return json_response({"object": "list", "data": list(map(_model, models(request)))})


@router.get("/v1/models/{agent}")
async def read_model(request: Request, agent: str) -> Response:
    return json_response(_model(agent_named(request, agent).name))


@router.post("/v1/chat/completions", responses=_MAY_STREAM)
async def create_chat_completion(request: Request, body: ChatCompletionBody) -> Response:
    """Answer the messages in a conversation of their own, which no list shows."""
    from flue_api.protocols.openai import chat_answer

    round = await start(request, body.call())
    if body.stream:
        include_usage = bool(body.stream_options and body.stream_options.include_usage)
        return event_stream(chat_answer.chunks(round, include_usage=include_usage))
    return json_response(await chat_answer.completion(round))


@router.post("/v1/responses", responses=_MAY_STREAM)
async def create_response(request: Request, body: ResponseBody) -> Response:
    """Answer the input: alone, after a previous response, or in the instance that `conversation` names."""
    from flue_api.protocols.openai import responses_answer, responses_stream

    round = await start(request, body.call())
    if body.stream:
        return event_stream(responses_stream.ResponseEvents(round).pages())
    if body.background:
        return json_response(responses_answer.response(round, "queued"))
    await round.wait()
    answer = round.failure() or await responses_answer.current_response(round)
    await round.forget_if_unstored()
    if isinstance(answer, Refusal):
        raise answer
    return json_response(answer)


@router.get("/v1/responses/{response_id:response_id}", responses=_MAY_STREAM)
async def read_response(
    request: Request,
    response_id: str,
    stream: bool = False,
    starting_after: Annotated[int, Query(ge=-1)] = -1,
) -> Response:
    """The response so far, or its events after the one with the sequence number `starting_after`."""
    from flue_api.protocols.openai import responses_answer, responses_stream

    found, round = await _stored(request, response_id, write=False)
    if stream:
        from_its_start = Round.stored(request, found, round.id.number)
        return event_stream(responses_stream.ResponseEvents(from_its_start, starting_after).pages())
    return json_response(await responses_answer.current_response(round))


@router.post("/v1/responses/{response_id:response_id}/cancel")
async def cancel_response(request: Request, response_id: str) -> Response:
    """Abort the response's submission. A response that has ended is returned as it is."""
    from flue_api.protocols.openai import responses_answer

    found, round = await _stored(request, response_id, write=True)
    if not round.has_ended:
        await round.target.write(settling.abort_at, round.target.address, round.id.submission_id)
        round = Round.stored(request, found, round.id.number)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CANCEL_SECONDS):
                await round.wait()
    return json_response(await responses_answer.current_response(round))


@router.post("/v1/conversations")
async def create_conversation(caller: AsCaller, body: ConversationBody | None = None) -> Response:
    """A fresh name to give as `conversation`. Its first response creates the instance."""
    if caller.access.principal.readonly:
        raise forbidden("This credential can only read.")
    return json_response(
        {"id": new_id("conv"), "object": "conversation", "created_at": int(time.time()), "metadata": {}}
    )


def _model(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "flue-workers"}


async def _stored(request: Request, response_id: str, *, write: bool) -> tuple[Found, Round]:
    stored = await stored_round(request, "responses", response_id, write=write)
    # As at OpenAI, an unstored response cannot be read by its id. Its own request may delete it at any time.
    if stored is None or not (write or stored[1].is_stored):
        raise Refusal(404, "response_not_found", "There is no response with that id.")
    return stored
