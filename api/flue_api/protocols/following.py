"""Reads of one stream, whatever protocol it is then written in."""

import asyncio
from collections.abc import AsyncGenerator

from flue_api.auth.targets import ApiCaller
from flue_workers.engine.readers import Page
from flue_workers.ledger.stream import Head


async def follow(caller: ApiCaller, head: Head, after: int, *, idle_after: float) -> AsyncGenerator[Page]:
    """Every page after `after`: first what is there, even if that is nothing, then each as it is committed.

    After `idle_after` seconds of silence it yields an empty page. It ends when the instance is
    deleted, the credential lapses or the server shuts down.
    """
    readers, loop, has_lapsed = caller.runtime.readers, asyncio.get_running_loop(), False

    def lapse() -> None:
        nonlocal has_lapsed
        has_lapsed = True
        feed.wake()

    async with readers.follow(head) as feed:
        with caller.server.credentials.until_lapsed(caller.access, lapse):
            idle_at = 0.0
            while not (feed.is_deleted or has_lapsed or readers.are_ending):
                if feed.head > after or loop.time() >= idle_at:
                    page = await readers.page(Head(head.uid, feed.head), after)
                    yield page
                    after, idle_at = page.offset, loop.time() + idle_after
                else:
                    await feed.wait_past(after, idle_at - loop.time())


async def stored_pages(caller: ApiCaller, head: Head, after: int) -> AsyncGenerator[Page]:
    """Every page after `after` up to `head`. There is at least one."""
    while True:
        yield (page := await caller.runtime.readers.page(head, after))
        if page.up_to_date:
            return
        after = page.offset
