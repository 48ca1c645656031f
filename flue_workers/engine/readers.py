"""Reading streams and following them live. A waiting reader holds no database connection."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from flue_workers.conversation import paging
from flue_workers.conversation.batch import BEGINNING, opening_chunks, positioned
from flue_workers.conversation.encoding import Json, loads
from flue_workers.conversation.transcript import Transcript
from flue_workers.engine import channels
from flue_workers.engine.batcher import Batcher
from flue_workers.engine.periodic import Periodic
from flue_workers.engine.sized_cache import SizedCache
from flue_workers.engine.stores import Stores
from flue_workers.ledger import stream, turns
from flue_workers.ledger.stream import Head

PAGE_BATCHES = 100
#: Small, because a client that stops reading leaves its last page in memory.
_PAGE_BYTES = 256 * 1024
_FOLD_BATCHES = 2000
_RECENT_BATCHES = 16
_CHECK_EVERY = 1.0
_MOST_FOLDS = 512
_MOST_FOLDED_BYTES = 64 * 1024 * 1024
#: A fold of a stream's end begins with this many turns, and grows by this factor while they are too few.
_FIRST_TURNS, _GROWTH = 24, 8


class Page(NamedTuple):
    chunks: list[Json]
    #: The number of its last batch.
    offset: int
    up_to_date: bool


@dataclass
class Fold:
    """A stream's chunks folded into a transcript, up to batch `head`. They took `size` bytes as JSON."""

    transcript: Transcript = field(default_factory=Transcript)
    head: int = 0
    size: int = 0
    #: The turns up to this batch are left out.
    after: int = 0


class Feed:
    """What this process has heard of one stream. All of that stream's live readers share it."""

    def __init__(self, uid: str) -> None:
        self.uid = uid
        self.head = 0
        self.is_deleted = False
        self.followers = 0
        #: The latest batches' chunks, which came with their wake-ups and so need no query.
        self.recent: dict[int, str] = {}
        self._waiting: set[asyncio.Future[None]] = set()

    def hear(self, message: str) -> None:
        """Take in a wake-up from Redis: a batch's number, followed by its chunks if they are small."""
        if message == channels.DELETED:
            self.advance(None)
            return
        number, _, chunks = message.partition(" ")
        if chunks:
            self.recent[int(number)] = chunks
            if len(self.recent) > _RECENT_BATCHES:
                del self.recent[next(iter(self.recent))]
        self.advance(int(number))

    def advance(self, head: int | None) -> None:
        """None means that the instance is gone."""
        if head is None:
            self.is_deleted = True
        elif head <= self.head:
            return
        self.head = head or self.head
        self.wake()

    def wake(self) -> None:
        for woken in self._waiting:
            _resolve(woken)

    async def wait_past(self, offset: int, timeout: float) -> None:
        """Return when there is a batch after `offset`, when woken, or after `timeout`."""
        if self.head <= offset and not self.is_deleted:
            # A bare future and timer, since this runs for every batch of every stream.
            loop = asyncio.get_running_loop()
            self._waiting.add(woken := loop.create_future())
            timer = loop.call_later(timeout, _resolve, woken)
            try:
                await woken
            finally:
                timer.cancel()
                self._waiting.discard(woken)


def _resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class Readers:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._feeds: dict[str, Feed] = {}
        self._folds = SizedCache[Fold](most_entries=_MOST_FOLDS, most_bytes=_MOST_FOLDED_BYTES)
        #: The head of the stream at an address's key. Readers that come together share one query.
        self.head_at = Batcher[str, Head | None](lambda keys: stores.read(stream.heads_at, keys))
        self._head_of = Batcher[str, int | None](lambda uids: stores.read(stream.heads, uids))
        self._checks = Periodic(self._check, _CHECK_EVERY, needed=lambda: self._feeds)
        #: Set when the process is shutting down, so that readers end and their clients go elsewhere.
        self.are_ending = False

    @asynccontextmanager
    async def follow(self, head: Head) -> AsyncIterator[Feed]:
        bus, channel = self._stores.bus, channels.stream(head.uid)
        if (feed := self._feeds.get(head.uid)) is None:
            feed = self._feeds[head.uid] = Feed(head.uid)
            bus.subscribe(channel, feed.hear)
            self._checks.ensure()
        feed.followers += 1
        try:
            await bus.subscribed(channel)
            # Read the head after subscribing, so that a batch committed in between is not missed.
            feed.advance(await self._head_of(head.uid))
            yield feed
        finally:
            feed.followers -= 1
            if not feed.followers:
                del self._feeds[head.uid]
                bus.unsubscribe(channel, feed.hear)

    async def page(self, head: Head, after: int) -> Page:
        """The chunks of up to 100 batches after `after`, from a stream known to reach `head`."""
        chunks = positioned(head.uid, 0, opening_chunks(head.uid)) if after == BEGINNING else []
        after = max(after, 0)
        last = min(head.number, after + PAGE_BATCHES - len(chunks))
        batches = await self._batches(head.uid, after, last)
        last = batches[-1][0] if batches else last
        for number, shown in batches:
            chunks += positioned(head.uid, number, shown)
        return Page(chunks, max(after, last), last >= head.number)

    async def fold(self, head: Head, is_enough: Callable[[Fold], bool] | None = None) -> Fold:
        """The transcript up to `head` or beyond. Other readers extend it, so copy it before an `await`.

        It may lack the earlier turns if `is_enough` accepts it without them.
        """

        async def starting_before(number: int, turn_count: int) -> Fold:
            if is_enough is None:
                return Fold()
            after = await self._stores.read(turns.end_before, head.uid, number, skip=turn_count)
            return Fold(head=after, after=after)

        fold = self._folds.take(head.uid)
        if fold is None:
            fold = (
                await starting_before(head.number + 1, _FIRST_TURNS) if head.number > _FIRST_TURNS else Fold()
            )
        await self._extend(fold, head)
        head = head._replace(number=fold.head)
        while fold.after and not (is_enough and is_enough(fold)):
            # A reset brings the settlements of turns that were not read, which only makes the step longer.
            fold = await starting_before(fold.after, _GROWTH * len(fold.transcript.settlements))
            await self._extend(fold, head)
        return fold

    async def fold_for_page(
        self, head: Head, *, limit: int | None, start_at: str | None, before: str | None
    ) -> Fold:
        """As much as such a read of the history needs."""

        def is_enough(fold: Fold) -> bool:
            return paging.covers(fold.transcript, limit=limit, start_at=start_at, before=before)

        return await self.fold(head, is_enough if limit or start_at else None)

    def end_all(self) -> None:
        self.are_ending = True
        for feed in self._feeds.values():
            feed.wake()

    async def close(self) -> None:
        await self._checks.close()

    async def _extend(self, fold: Fold, head: Head) -> None:
        # Shared at once, so that readers who come together fold each batch only once.
        self._folds.put(head.uid, fold, fold.size)
        while (known := fold.head) < head.number:
            batches, size = await self._stores.read(
                stream.read_chunks, head.uid, known, _FOLD_BATCHES, _MOST_FOLDED_BYTES
            )
            if not batches:
                return
            if new := batches[fold.head - known :]:
                fold.transcript.extend(chunk for _, chunks in new for chunk in chunks)
                fold.head, fold.size = new[-1][0], fold.size + size
                self._folds.put(head.uid, fold, fold.size)

    async def _batches(self, uid: str, after: int, last: int) -> list[tuple[int, list[Json]]]:
        recent = self._feeds[uid].recent if uid in self._feeds else {}
        numbers = range(after + 1, last + 1)
        if all(number in recent for number in numbers):
            return [(number, loads(recent[number])) for number in numbers]
        return (await self._stores.read(stream.read_chunks, uid, after, len(numbers), _PAGE_BYTES)).batches

    async def _check(self) -> None:
        """One query for all followed streams makes up for any wake-up that was lost."""
        feeds = list(self._feeds.values())
        heads = await self._stores.read(stream.heads, [feed.uid for feed in feeds]) if feeds else []
        for feed, head in zip(feeds, heads, strict=True):
            feed.advance(head)
