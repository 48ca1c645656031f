"""Follows one submission's reply on the committed stream. Leaving early never touches the work."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Protocol, cast

from pydantic_ai import AgentRunResult, AgentRunResultEvent
from pydantic_ai.exceptions import RunCancelled
from pydantic_ai.tools import DeferredToolRequests
from pydantic_ai.ui import NativeEvent, UIEventStream

from flue_api.auth.targets import Caller
from flue_api.http.failures import refusal_for
from flue_api.http.responses import EventStream
from flue_api.protocols.following import follow
from flue_api.protocols.narrator import Narrator, call_part
from flue_api.protocols.parts import awaiting_approval
from flue_workers.conversation.chunks import message_replaced
from flue_workers.conversation.encoding import Json, well_formed
from flue_workers.conversation.transcript import Transcript
from flue_workers.engine.readers import Fold
from flue_workers.ledger.stream import Head

_IDLE_SECONDS = 60


class ReplyFailed(Exception):
    """Its text is for the client."""

    def __init__(self, type: str, message: str) -> None:
        super().__init__(well_formed(message))
        self.type = type


class View:
    """One reader's own copy of a conversation, as of the batch `offset`."""

    def __init__(self, fold: Fold) -> None:
        self.offset = fold.head
        self.transcript = Transcript(map(message_replaced, fold.transcript.messages))
        self.transcript.settlements = list(fold.transcript.settlements)
        if fold.transcript.reply is None:
            self.transcript.reply = None

    def settlement(self, submission_id: str) -> Json | None:
        found = (
            each for each in reversed(self.transcript.settlements) if each["submissionId"] == submission_id
        )
        return next(found, None)

    def reply_to(self, submission_id: str) -> Json | None:
        """The response that answers the submission, which is another's if it joined one."""
        if settlement := self.settlement(submission_id):
            return self._message("assistant", settlement.get("answeredBySubmissionId", ""))
        has_begun = self._message("user", submission_id) or self._message("system", submission_id)
        return self.transcript.reply if has_begun else None

    def _message(self, role: str, submission_id: str) -> Json | None:
        for message in reversed(self.transcript.messages):
            if message["role"] == role and message.get("submissionId") == submission_id:
                return message
        return None


class Audience(Protocol):
    """What differs between the protocols. Each method gives events of the protocol's own."""

    def open(self, view: View, reply: Json | None, narrator: Narrator) -> Iterator[object]:
        """Called first, and again when the reply begins if it had not. May skip what the client has."""

    def retract(self, view: View, reply: Json, narrator: Narrator) -> Iterator[object]:
        """Text that the client was shown has been taken out of the reply."""


@dataclass
class ReplyStream:
    caller: Caller
    view: View
    #: The stream's end once the request had done its writing. Older requests for approval may be stale.
    head: Head | None
    #: None if there is nothing to follow.
    submission_id: str | None

    def respond(self, audience: Audience, encoder: UIEventStream[Any, Any, Any, Any]) -> EventStream:
        # The encoders' `handle_event` takes the events that Pydantic AI does not know.
        events = cast(AsyncIterator[NativeEvent], self._guarded(audience))
        return EventStream(encoder.encode_stream(encoder.transform_stream(events)), encoder.response_headers)

    async def _guarded(self, audience: Audience) -> AsyncGenerator[object]:
        """The encoder sends the text of any exception, so only those meant for clients may reach it."""
        try:
            async with aclosing(self._events(audience)) as events:
                async for event in events:
                    yield event
        except (ReplyFailed, RunCancelled):
            raise
        except Exception as error:
            refusal = refusal_for(error)
            raise ReplyFailed(refusal.type, refusal.message) from None

    async def _events(self, audience: Audience) -> AsyncGenerator[object]:
        view, narrator, submission_id = self.view, Narrator(), self.submission_id
        reply = view.reply_to(submission_id) if submission_id else None
        for event in audience.open(view, reply, narrator):
            yield event
        if submission_id is None or self.head is None:
            return
        async with aclosing(follow(self.caller, self.head, view.offset, idle_after=_IDLE_SECONDS)) as pages:
            async for page in pages:
                news: list[object] = []
                for chunk in page.chunks:
                    view.transcript.apply(chunk)
                    if (
                        reply
                        and chunk["type"] == "message-appended"
                        and chunk["message"]["id"] == reply["id"]
                    ):
                        news += narrator.end_text()
                        news += audience.retract(view, chunk["message"], narrator)
                had_begun, reply = reply is not None, view.reply_to(submission_id)
                if reply is not None:
                    news += () if had_begun else audience.open(view, reply, narrator)
                    news += narrator.news(reply["parts"])
                for event in news:
                    yield event
                if settlement := view.settlement(submission_id):
                    _raise_unless_completed(settlement)
                    return
                is_current = page.up_to_date and page.offset >= self.head.number
                if reply and is_current and (calls := awaiting_approval(reply)):
                    requests = DeferredToolRequests(approvals=[call_part(call) for call in calls])
                    yield AgentRunResultEvent(AgentRunResult(requests))
                    return
        raise ReplyFailed("stream_ended", "The stream ended before the reply did. Reconnect to resume it.")


def _raise_unless_completed(settlement: Json) -> None:
    if settlement["outcome"] == "aborted":
        raise RunCancelled("The submission was aborted.")
    if settlement["outcome"] == "failed":
        raise ReplyFailed(settlement["error"]["type"], settlement["error"]["message"])
