"""A round as a chat completion, whole or in chunks."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from flue_api.http.failures import openai_error, refusal_for
from flue_api.protocols.openai.rounds import Round
from flue_api.protocols.sse import data_frame
from flue_workers.conversation.encoding import Json, dumps


async def completion(round: Round) -> Json:
    await round.wait()
    if refusal := round.failure():
        await round.forget_if_unstored()
        raise refusal
    calls = _tool_calls(round)
    message: Json = {"role": "assistant", "content": round.text() or (None if calls else ""), "refusal": None}
    message |= {"annotations": []} | ({"tool_calls": calls} if calls else {})
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(round), "logprobs": None}
    whole = _envelope(round, "chat.completion") | {"choices": [choice], "usage": await _usage(round)}
    await round.forget_if_unstored()
    return ChatCompletion.model_validate(whole).to_dict()


async def chunks(round: Round, *, include_usage: bool) -> AsyncGenerator[list[str]]:
    envelope = _envelope(round, "chat.completion.chunk") | ({"usage": None} if include_usage else {})

    def frame(**fields: Any) -> str:
        return data_frame(ChatCompletionChunk(**envelope | fields).model_dump_json(exclude_unset=True))

    def delta(finish_reason: str | None = None, **delta: Any) -> str:
        return frame(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    yield [delta(role="assistant", content="")]
    async with aclosing(round.read()) as pages:
        async for pieces in pages:
            yield [delta(content="".join(pieces))] if pieces else []
    try:
        if refusal := round.failure():
            last = [data_frame(dumps(openai_error(refusal)))]
        else:
            last = [delta(tool_calls=[{"index": at, **call}]) for at, call in enumerate(_tool_calls(round))]
            last.append(delta(_finish_reason(round)))
            last += [frame(choices=[], usage=await _usage(round))] if include_usage else []
        await round.forget_if_unstored()
    except Exception as error:
        last = [data_frame(dumps(openai_error(refusal_for(error))))]
    yield [*last, data_frame("[DONE]")]


def _envelope(round: Round, kind: str) -> Json:
    id, model = round.id, round.target.agent.name
    return {"id": id.named("chatcmpl-"), "object": kind, "created": id.created_at, "model": model}


def _tool_calls(round: Round) -> list[Json]:
    return [
        {
            "id": round.item_id(at),
            "type": "function",
            "function": {"name": request["toolName"], "arguments": dumps(request["input"])},
        }
        for at, request in enumerate(round.requests)
    ]


def _finish_reason(round: Round) -> str:
    return "tool_calls" if round.requests else round.finish_reason or "stop"


async def _usage(round: Round) -> CompletionUsage:
    usage = await round.usage()
    return CompletionUsage(
        prompt_tokens=usage.input_tokens, completion_tokens=usage.output_tokens, total_tokens=usage.tokens
    )
