"""Turns many callers' requests into one call."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from typing import Generic, TypeVar

from flue_workers.errors import LedgerUnavailable

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

#: A batch that takes longer may be on a dead connection, so the next does not wait for it.
_STALLED_AFTER = 1.0


class Batcher(Generic[Item, Result]):
    """One batch is under way at a time, and the next gathers meanwhile."""

    def __init__(self, run: Callable[[list[Item]], Awaitable[Sequence[Result]]]) -> None:
        self._run = run
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._under_way: asyncio.Task[None] | None = None
        self._stalled: set[asyncio.Task[None]] = set()

    def __call__(self, item: Item) -> asyncio.Future[Result]:
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, result))
        if self._under_way is None:
            self._start_next()
        return result

    def _start_next(self) -> None:
        self._under_way = asyncio.create_task(self._run_batch(), context=Context()) if self._waiting else None

    def _overtake(self) -> None:
        assert self._under_way is not None
        self._stalled.add(self._under_way)
        self._under_way.add_done_callback(self._stalled.discard)
        self._start_next()

    async def _run_batch(self) -> None:
        batch, self._waiting, task = self._waiting, [], self._under_way
        timer = asyncio.get_running_loop().call_later(_STALLED_AFTER, self._overtake)
        try:
            results = await self._run([item for item, _ in batch])
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
        finally:
            timer.cancel()
            # If this task was cancelled, as at a shutdown, nobody must be left waiting.
            for _, future in batch:
                future.cancel()
        if task is self._under_way:
            self._start_next()


async def or_each_alone(
    write: Callable[[list[Item]], Awaitable[list[Result | None]]], items: list[Item]
) -> list[Result | None]:
    """Write a batch. If one item breaks it, all get None, so that each is tried alone and only it fails."""
    try:
        return await write(items)
    except LedgerUnavailable:
        raise
    except Exception:
        log.exception("A batch could not be written, so each of its writes is tried alone.")
        return [None] * len(items)
