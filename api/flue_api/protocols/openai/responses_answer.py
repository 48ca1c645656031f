"""A round as a response of the Responses API, in JSON."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from openai.types import responses

from flue_api.protocols.openai.ids import RoundId
from flue_api.protocols.openai.rounds import Round
from flue_workers.conversation.encoding import Json, dumps

#: What a response says about its request, where the request said nothing.
_DEFAULTS: Json = {
    "background": False,
    "frequency_penalty": 0,
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "presence_penalty": 0,
    "previous_response_id": None,
    "prompt_cache_key": None,
    "reasoning": None,
    "safety_identifier": None,
    "service_tier": "default",
    "temperature": 1,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_logprobs": 0,
    "top_p": 1,
    "truncation": "disabled",
}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


def response(round: Round, status: str, **fields: Any) -> Json:
    """The response with no output."""
    id, echo = round.id, round.options["openai"]
    own = {"id": id.named("resp_"), "object": "response", "created_at": id.created_at, "status": status}
    own |= {"model": round.target.agent.name, "output": []}
    own |= dict.fromkeys(("completed_at", "error", "incomplete_details", "usage"))
    if id.number:
        own["previous_response_id"] = RoundId(id.submission_id, id.number - 1).named("resp_")
    return (
        _DEFAULTS
        | {name: value for name, value in echo.items() if name not in ("api", "digest")}
        | own
        | fields
    )


async def current_response(round: Round) -> Json:
    """The response as far as the round has been read."""
    output = [message_item(round, round.text())] if round.has_text else []
    if not round.has_ended:
        return response(round, "in_progress" if round.has_begun else "queued", output=output)
    usage = await round.usage()
    counts = responses.ResponseUsage.model_validate(
        {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
    )
    return response(round, output=[*output, *_requests(round)], usage=counts.to_dict(), **_ending(round))


def _ending(round: Round) -> Json:
    if reason := round.finish_reason:
        return {"status": "incomplete", "incomplete_details": {"reason": _INCOMPLETE[reason]}}
    settlement = round.settlement or {"outcome": "completed", "timestamp": round.requests[-1]["askedAt"]}
    if settlement["outcome"] == "completed":
        ended_at = int(datetime.fromisoformat(settlement["timestamp"]).timestamp())
        return {"status": "completed", "completed_at": ended_at}
    if settlement["outcome"] == "aborted":
        return {"status": "cancelled"}
    return {"status": "failed", "error": {"code": "server_error", "message": settlement["error"]["message"]}}


def message_item(round: Round, text: str | None) -> Json:
    status = "in_progress" if text is None or not round.has_ended else "completed"
    if status == "completed" and _ending(round)["status"] != "completed":
        status = "incomplete"
    content = [] if text is None else [text_part(text)]
    own = {"id": round.id.named("msg_"), "type": "message", "role": "assistant"}
    return own | {"status": status, "content": content}


def text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _requests(round: Round) -> Iterator[Json]:
    for at, request in enumerate(round.requests):
        call = {"name": request["toolName"], "arguments": dumps(request["input"])}
        if request["kind"] == "client":
            ids = {"id": round.id.named("fc_", at), "call_id": round.item_id(at)}
            yield {"type": "function_call", **ids, **call, "status": "completed"}
        else:
            label = round.target.agent.name
            yield {"type": "mcp_approval_request", "id": round.item_id(at), "server_label": label, **call}
