"""A round as the events of the Responses API."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from openai import BaseModel
from openai.types import responses

from flue_api.http.failures import openai_error, refusal_for
from flue_api.protocols.openai.responses_answer import current_response, message_item, response, text_part
from flue_api.protocols.openai.rounds import Round
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.errors import Refusal

_LAST_EVENTS: dict[str, tuple[str, type[BaseModel]]] = {
    "completed": ("response.completed", responses.ResponseCompletedEvent),
    "failed": ("response.failed", responses.ResponseFailedEvent),
    "incomplete": ("response.incomplete", responses.ResponseIncompleteEvent),
    # The API has no event for this status.
    "cancelled": ("response.incomplete", responses.ResponseIncompleteEvent),
}


class ResponseEvents:
    """Numbers a round's events. Each reader numbers them alike, which is what lets a stream resume."""

    def __init__(self, round: Round, starting_after: int = -1) -> None:
        self._round = round
        self._starting_after = starting_after
        self._number = -1
        self._frames: list[str] = []
        self._has_message = False
        self._in_text = {"item_id": round.id.named("msg_"), "output_index": 0, "content_index": 0}

    async def pages(self) -> AsyncGenerator[list[str]]:
        round = self._round
        created = response(round, "queued" if round.options["openai"].get("background") else "in_progress")
        self._add(responses.ResponseCreatedEvent, "response.created", response=created)
        self._add(
            responses.ResponseInProgressEvent, "response.in_progress", response=response(round, "in_progress")
        )
        async with aclosing(round.read()) as pages:
            async for pieces in pages:
                for piece in pieces:
                    self._add_text(piece)
                yield self._take()
        try:
            if round.read_failure:
                raise round.read_failure
            final = await current_response(round)
            await round.forget_if_unstored()
            self._add_ending(final)
        except Exception as error:
            self._add_error(refusal_for(error))
        yield self._take()

    def _add_text(self, piece: str) -> None:
        if not self._has_message:
            self._has_message = True
            self._add_item(0, message_item(self._round, None))
            added = responses.ResponseContentPartAddedEvent
            self._add(added, "response.content_part.added", part=text_part(""), **self._in_text)
        delta = responses.ResponseTextDeltaEvent
        self._add(delta, "response.output_text.delta", delta=piece, logprobs=[], **self._in_text)

    def _add_ending(self, final: Json) -> None:
        for at, item in enumerate(final["output"]):
            if item["type"] == "message":
                (part,) = item["content"]
                text_done, part_done = responses.ResponseTextDoneEvent, responses.ResponseContentPartDoneEvent
                self._add(
                    text_done, "response.output_text.done", text=part["text"], logprobs=[], **self._in_text
                )
                self._add(part_done, "response.content_part.done", part=part, **self._in_text)
            elif item["type"] == "function_call":
                self._add_function_call(at, item)
            else:
                self._add_item(at, item)
            done = responses.ResponseOutputItemDoneEvent
            self._add(done, "response.output_item.done", output_index=at, item=item)
        name, event = _LAST_EVENTS[final["status"]]
        self._add(event, name, response=final)

    def _add_function_call(self, at: int, item: Json) -> None:
        self._add_item(at, item | {"arguments": "", "status": "in_progress"})
        where, arguments = {"item_id": item["id"], "output_index": at}, item["arguments"]
        delta = responses.ResponseFunctionCallArgumentsDeltaEvent
        self._add(delta, "response.function_call_arguments.delta", delta=arguments, **where)
        done = responses.ResponseFunctionCallArgumentsDoneEvent
        self._add(done, "response.function_call_arguments.done", arguments=arguments, **where)

    def _add_item(self, at: int, item: Json) -> None:
        self._add(
            responses.ResponseOutputItemAddedEvent, "response.output_item.added", output_index=at, item=item
        )

    def _add(self, event: type[BaseModel], name: str, **fields: Any) -> None:
        self._number += 1
        if self._number > self._starting_after:
            built = event(type=name, sequence_number=self._number, **fields)
            self._frames.append(_frame(name, built.model_dump_json(exclude_unset=True, by_alias=True)))

    def _add_error(self, refusal: Refusal) -> None:
        """It takes no number of its own, so a client that resumes after it misses nothing."""
        body, number = openai_error(refusal), max(self._number, self._starting_after)
        flat = {name: body["error"][name] for name in ("code", "message", "param")}
        self._frames.append(
            _frame("error", dumps({"type": "error", "sequence_number": number, **flat, **body}))
        )

    def _take(self) -> list[str]:
        frames, self._frames = self._frames, []
        return frames


def _frame(name: str, data: str) -> str:
    return f"event: {name}\ndata: {data}\n\n"
