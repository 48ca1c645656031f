"""Follows one submission's reply on the stored stream. A reader that leaves never affects the work."""

from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from itertools import groupby

from flue_api.auth.targets import ApiCaller
from flue_api.http.failures import refusal_for
from flue_api.protocols.events import (
    Blocked,
    Event,
    Opened,
    Parked,
    ReadFailed,
    ReplyBegan,
    Settled,
    T,
    TextRetracted,
    Translator,
)
from flue_api.protocols.following import follow, stored_pages
from flue_api.protocols.parts import count_texts, open_requests
from flue_api.protocols.reply_diff import ReplyDiff
from flue_api.protocols.view import View
from flue_workers.conversation.encoding import Json, well_formed_json
from flue_workers.engine.readers import Page
from flue_workers.errors import Refusal
from flue_workers.ledger.reports import reports
from flue_workers.ledger.stream import Head

_IDLE_SECONDS = 5


class ReplyReader:
    def __init__(self, caller: ApiCaller, view: View, submission_id: str | None) -> None:
        """With no submission, the reader only opens."""
        self.view = view
        self.submission_id = submission_id
        self.diff = ReplyDiff()
        self.reply = view.reply_to(submission_id) if submission_id else None
        self._caller = caller
        self._reported_requests: list[Json] = []

    async def run(self, translator: Translator[T], *, until: int | None = None) -> None:
        """Read for a translator that only keeps state."""
        async with aclosing(self.read(translator, until=until)) as pages:
            async for _ in pages:
                pass

    async def read(self, translator: Translator[T], *, until: int | None = None) -> AsyncGenerator[list[T]]:
        """The translation of each page of the stream. In silence, an empty list comes every few seconds.

        It ends with the submission or when the translator is done. With `until`, it waits for nothing
        and ends at that batch.
        """
        yield _translated([Opened(self.reply)], translator)
        if self.submission_id is None:
            return
        uid, offset = self.view.uid, self.view.offset
        if until is None:
            pages = follow(self._caller, Head(uid, offset), offset, idle_after=_IDLE_SECONDS)
        else:
            pages = stored_pages(self._caller, Head(uid, until), offset)
        try:
            async with aclosing(pages):
                async for page in pages:
                    translated = _translated(self._page_events(page, self.submission_id), translator)
                    # Short of the stream's end, a request may have been answered already.
                    if (
                        page.up_to_date
                        and not translator.is_done
                        and (requests := await self._new_requests())
                    ):
                        translated += _translated([(Parked if self.reply else Blocked)(requests)], translator)
                    yield translated
                    if translator.is_done or (page.up_to_date and until is not None):
                        return
            refusal = Refusal(
                503, "stream_ended", "The stream ended before the reply did. Reconnect to resume it."
            )
        except Exception as error:
            refusal = refusal_for(error)
        yield _translated([*self.diff.end_text(), ReadFailed(refusal)], translator)

    def _page_events(self, page: Page, submission_id: str) -> Iterator[Event]:
        # Batch by batch, so that a later reader gets the same events as a live one, however pages fall.
        for number, batch in groupby(page.chunks, lambda chunk: chunk["position"]["batch"]):
            self.view.offset = number
            for chunk in batch:
                yield from self._apply(chunk)
            yield from self._changes(submission_id)
        if not page.chunks:
            yield from self._changes(submission_id)

    async def _new_requests(self) -> list[Json]:
        """What the running reply waits for, if that has changed."""
        running = self.view.transcript.reply
        requests, reported = open_requests(running) if running else [], self._reported_requests
        self._reported_requests = requests
        if running is None or not requests or requests == reported:
            return []
        if any(each["submissionId"] != running["submissionId"] for each in requests):
            # A reply lists a sub-agent's request until the drive's next pass, even once it is answered.
            waits = await self._caller.runtime.read(reports.open_requests, self.view.uid)
            still_open = {wait.request(seen_from=self.view.uid)["toolCallId"] for wait in waits}
            requests = [each for each in requests if each["toolCallId"] in still_open]
        return list(well_formed_json(requests))

    def _apply(self, chunk: Json) -> Iterator[Event]:
        before = self.view.transcript.reply
        self.view.apply(chunk)
        if self.reply and before and chunk["type"] == "message-appended":
            # A reply is also replaced whole to add a file or to mark a call, which takes no text away.
            after = chunk["message"]
            if after["id"] == self.reply["id"] and count_texts(after["parts"]) < count_texts(before["parts"]):
                yield from self.diff.retract(after["parts"])
                yield TextRetracted(after)

    def _changes(self, submission_id: str) -> Iterator[Event]:
        had_begun, self.reply = self.reply is not None, self.view.reply_to(submission_id)
        if self.reply is not None:
            if not had_begun:
                yield ReplyBegan(self.reply)
            yield from self.diff.changes(self.reply["parts"])
        if settlement := self.view.settlement(submission_id):
            yield from self.diff.end_text()
            yield Settled(well_formed_json(settlement))


def _translated(events: Iterable[Event], translator: Translator[T]) -> list[T]:
    """Each event is translated before the next is made, so a translator may change the reader's diff."""
    translated: list[T] = []
    for event in events:
        translated += translator.translate(event)
        translator.is_done |= isinstance(event, Settled | ReadFailed)
        if translator.is_done:
            break
    return translated
