"""Reads one round of a reply: its text, and how it ended."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from types import UnionType
from typing import Any, Union, get_args, get_origin

from fastapi import Request
from starlette.requests import ClientDisconnect

from flue_api.auth.targets import Target
from flue_api.protocols import events, parts
from flue_api.protocols.events import Event, Translator
from flue_api.protocols.lookup import Found
from flue_api.protocols.openai.ids import RoundId
from flue_api.protocols.reply_reader import ReplyReader
from flue_api.protocols.urls import file_url, instance_url
from flue_api.protocols.view import View
from flue_workers.conversation.chunks import data_of
from flue_workers.conversation.closing import APPROVALS
from flue_workers.conversation.encoding import Json, dumps, well_formed
from flue_workers.conversation.usage import Usage
from flue_workers.definition import AgentDefinition
from flue_workers.errors import Refusal, stream_not_found
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import deletion
from flue_workers.ledger.submissions import submissions, usage

#: OpenAI's SDKs would otherwise send the request again, and with it run the agent's tools again.
_NO_RETRY = {"x-should-retry": "false"}


class Round(Translator[str]):
    """Translates into pieces of text. Every reader of a round gets the same pieces, live or later."""

    def __init__(self, request: Request, target: Target, id: RoundId, options: Json, view: View) -> None:
        self.id = id
        self.target = target
        self.options = options
        #: At most one of these four is set, when reading ends.
        self.requests: list[Json] = []
        self.settlement: Json | None = None
        self.read_failure: Refusal | None = None
        #: An open approval, in an API that cannot ask for one.
        self._unaskable: Json | None = None
        #: Whether it has given any piece of text.
        self.has_text = False

        self._request = request
        self._reader = ReplyReader(target, view, id.submission_id)
        self._streams_text = "outputSchema" not in options and _may_answer_in_text(target.agent)
        #: The requests that end a round. For most others the reply waits with the response still open.
        self._asks_for = ("client", "approval") if options["openai"]["api"] == "responses" else ("client",)
        self._separator = ""
        #: The round that the reader is in, and the batch and the part after which that began.
        self._current, self._first_batch, self._first_part = 0, view.offset, 0
        self._seen_requests: set[tuple[str, str]] = set()

    @classmethod
    def stored(cls, request: Request, found: Found, number: int) -> "Round":
        """A round of a submission that an earlier request admitted."""
        submission = found.submission
        start = View.before(submission.instance_uid, found.start, submission.id)
        return cls(request, found.target, RoundId(submission.id, number), found.message.options, start)

    @property
    def has_begun(self) -> bool:
        return self._reader.reply is not None

    @property
    def exists(self) -> bool:
        """Whether the reader has come as far as this round."""
        return self._current == self.id.number

    @property
    def has_ended(self) -> bool:
        return bool(self.requests or self.settlement)

    @property
    def is_stored(self) -> bool:
        return self.options["openai"].get("store") is not False

    @property
    def finish_reason(self) -> str | None:
        return self.settlement.get("finishReason") if self.settlement else None

    @property
    def url(self) -> str:
        return instance_url(self._request, self.target.address)

    def item_id(self, at: int) -> str:
        """The id under which the client is given the request at that position."""
        return self.id.named("call_" if self.requests[at]["kind"] == "client" else "mcpr_", at)

    def failure(self) -> Refusal | None:
        """Why a caller that waited for the round has no answer."""
        if asked := self._unaskable:
            return Refusal(
                409,
                "approval_required",
                f"The agent's call to {asked['toolName']!r} has not run, because it needs approval.",
                f"Answer it in the console or at {self.url}/approvals/{asked['toolCallId']}, and read the "
                f"result at {self.url}/submissions/{self.id.submission_id}?wait=30.",
                headers=_NO_RETRY,
            )
        if self.settlement and self.settlement["outcome"] != "completed" and not self.finish_reason:
            error, status = self.settlement["error"], 500 if self.settlement["outcome"] == "failed" else 409
            return Refusal(status, error["type"], error["message"], error["details"], headers=_NO_RETRY)
        if (refusal := self.read_failure) and "idempotency-key" not in self._request.headers:
            refusal.headers |= _NO_RETRY
        return refusal

    def read(self) -> AsyncGenerator[list[str]]:
        return self._reader.read(self)

    async def read_until(self, batch: int) -> None:
        await self._reader.run(self, until=batch)
        if self.read_failure:
            raise self.read_failure

    async def wait(self) -> None:
        """Read to the round's end. Raises if the client leaves first."""
        async with aclosing(self.read()) as pages:
            async for pieces in pages:
                if not (pieces or self.is_done) and await self._request.is_disconnected():
                    raise ClientDisconnect

    def text(self) -> str:
        """What the pieces add up to, without any text that an output validator took back."""
        if (reply := self._reader.reply) is None or not self.exists:
            return ""
        if (output := data_of(reply, "output")) is not None:
            return well_formed(output) if isinstance(output, str) else dumps(output)
        if not (self._streams_text or (self.settlement and self.settlement["outcome"] == "completed")):
            return ""
        return "\n\n".join(filter(None, [parts.text(reply, start=self._first_part), self._file_links(reply)]))

    async def usage(self) -> Usage:
        """Of a round that has ended."""
        span = self._first_batch, self._reader.view.offset
        return await self.target.runtime.read(_usage, self.id, *span, self.settlement is not None)

    async def forget_if_unstored(self) -> None:
        """Delete the call now, unless another request may be reading it. It then expires in a minute.

        That is a repeat under this request's idempotency key, or the request that cancelled it.
        """
        if self.is_stored or self.settlement is None or self.settlement["outcome"] == "aborted":
            return
        if not self._request.headers.get("idempotency-key") and not await self._request.is_disconnected():
            await self.target.write(deletion.delete_at, self.target.address)

    def translate(self, event: Event) -> Iterator[str]:
        match event:
            case events.TextDelta("text", _, text) if self._streams_text and self.exists:
                yield self._separator + text
                self._separator, self.has_text = "", True
            case events.TextStarted("text", index) if self.has_text:
                assert self._reader.reply is not None
                self._separator = parts.separator_before(self._reader.reply, index)
            case events.ReplyBegan() if self._current == 0:
                self._first_batch = self._reader.view.offset - 1
            case events.DataChanged(name, requests) if name == APPROVALS:
                yield from self._on_requests([each for each in requests if each["kind"] in self._asks_for])
            case events.Parked(requests):
                self._unaskable = next((each for each in requests if each["kind"] == "approval"), None)
                self.is_done = self._unaskable is not None
            case events.Settled(settlement):
                self.settlement = settlement
                yield from self._unsent_text()
            case events.ReadFailed(refusal):
                self.read_failure = refusal

    def _on_requests(self, requests: list[Json]) -> Iterator[str]:
        # The list also changes as its requests are answered, which begins no round.
        asked = {(each["toolCallId"], each["askedAt"]) for each in requests}
        if asked <= self._seen_requests:
            return
        self._seen_requests |= asked
        if self.exists:
            self.requests, self.is_done = requests, True
            yield from self._unsent_text()
        else:
            assert self._reader.reply is not None
            self._current += 1
            self._first_batch, self._first_part = self._reader.view.offset, len(self._reader.reply["parts"])

    def _unsent_text(self) -> Iterator[str]:
        if (reply := self._reader.reply) is None or not self.exists:
            return
        if not self.has_text:
            if text := self.text():
                self.has_text = True
                yield text
        elif not isinstance(data_of(reply, "output"), str | None):
            yield f"\n\n{self.text()}"
        elif links := self._file_links(reply):
            yield f"\n\n{links}"

    def _file_links(self, reply: Json) -> str:
        """Neither API has a place for a file in an answer, and their clients render Markdown."""
        files = (part for part in reply["parts"][self._first_part :] if part["type"] == "file")
        return "\n".join(f"[{_link_text(file)}]({file_url(self.url, file)})" for file in files)


def _link_text(file: Json) -> str:
    name = " ".join(well_formed(file.get("filename", "file")).split())
    return "".join(f"\\{each}" if each in "\\[]<>`" else each for each in name)


def _may_answer_in_text(agent: AgentDefinition) -> bool:
    """If not, any text is only the model's remarks on its way to the structured answer."""
    output_type: Any = agent.model_loop and agent.model_loop.output_type
    choices = output_type if isinstance(output_type, list | tuple) else get_args(output_type)
    return output_type is str or (str in choices and get_origin(output_type) in (None, Union, UnionType))


def _usage(tx: Transaction, id: RoundId, after: int, last: int, is_final: bool) -> Usage:
    """What was spent in the batches from `after` to `last`. Sub-agents' work counts in the final round."""
    if (submission := submissions.get(tx, id.submission_id)) is None:
        raise stream_not_found()
    if is_final and id.number == 0:
        own = submission.usage
    else:
        own = Usage.of_notes(stream.read_since(tx, submission.instance_uid, after + 1, last).notes)
    return own + usage.of_descendants(tx, submission) if is_final else own
