import asyncio

import pytest

from flue_workers.engine.batcher import Batcher


class Doubler:
    """A group that holds a zero waits to be released, and one that holds a negative number fails."""

    def __init__(self):
        self.groups, self.waiting, self.released = [], asyncio.Event(), asyncio.Event()

    async def __call__(self, numbers):
        self.groups.append(numbers)
        if 0 in numbers:
            self.waiting.set()
            await self.released.wait()
        if min(numbers) < 0:
            raise ValueError("negative")
        return [2 * number for number in numbers]


async def test_requests_gather_behind_the_group_that_is_under_way(monkeypatch):
    monkeypatch.setattr("flue_workers.engine.batcher._STALLED_AFTER", 600)
    grouped = Batcher(doubler := Doubler())
    first = grouped(0)
    await doubler.waiting.wait()
    one, cancelled, three = grouped(1), grouped(2), grouped(3)
    cancelled.cancel()
    doubler.released.set()
    assert await asyncio.gather(first, one, three) == [0, 2, 6]
    assert doubler.groups == [[0], [1, 2, 3]]


async def test_a_stalled_group_does_not_hold_up_the_next(monkeypatch):
    monkeypatch.setattr("flue_workers.engine.batcher._STALLED_AFTER", 0.01)
    grouped = Batcher(doubler := Doubler())
    stalled = grouped(0)
    await doubler.waiting.wait()
    assert await grouped(1) == 2
    doubler.released.set()
    assert (await stalled, await grouped(2)) == (0, 4)


async def test_a_failure_reaches_its_own_group_alone():
    grouped = Batcher(Doubler())
    for failed in (grouped(1), grouped(-1)):
        with pytest.raises(ValueError, match="negative"):
            await failed
    assert await grouped(1) == 2
