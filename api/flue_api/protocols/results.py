"""Waits for a submission, for a caller that wants its result and no stream."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from flue_api.auth.targets import ApiCaller
from flue_api.protocols import parts
from flue_api.protocols.events import Blocked, Event, Parked, ReadFailed, Settled, Translator
from flue_api.protocols.reply_reader import ReplyReader
from flue_api.protocols.view import View
from flue_workers.conversation.chunks import data_of
from flue_workers.conversation.encoding import Json
from flue_workers.errors import Refusal


@dataclass
class Result(Translator[None]):
    """How far a submission has come."""

    reply: Json | None = None
    settlement: Json | None = None
    #: What must be answered before it can go on. They are an earlier reply's if `reply` is None.
    requests: list[Json] = field(default_factory=list)
    #: Set if the wait was cut short, as it is when the replica shuts down.
    read_failure: Refusal | None = None

    @property
    def text(self) -> str:
        return parts.text(self.reply) if self.reply else ""

    @property
    def output(self) -> Any:
        """The structured answer, if the agent gives one."""
        return self.reply and data_of(self.reply, "output")

    @property
    def delay(self) -> str | None:
        """Why the reply is waiting for the model's provider, if it is."""
        delay = self.reply and data_of(self.reply, "delay")
        return str(delay["message"]) if delay else None

    def translate(self, event: Event) -> Iterable[None]:
        match event:
            case Settled(settlement):
                self.settlement = settlement
            case Parked(requests) | Blocked(requests):
                self.requests, self.is_done = requests, True
            case ReadFailed(refusal):
                self.read_failure = refusal
        return ()


async def wait_for_result(caller: ApiCaller, view: View, submission_id: str, timeout: float) -> Result:
    """Return once the submission has settled or needs an answer, or when the time is up."""
    reader, result = ReplyReader(caller, view, submission_id), Result()
    if timeout:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await reader.run(result)
    else:
        await reader.run(result, until=view.offset)
    result.reply = reader.reply
    return result
