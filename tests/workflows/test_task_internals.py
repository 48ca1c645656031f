"""Fails if asyncio moves what `awaits_tasks` looks at."""

import asyncio

import anyio
import pytest

from flue_workers.engine.workflows.task_internals import awaits_tasks


async def forever():
    await asyncio.Event().wait()


async def in_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(forever())


async def in_anyio_group():
    async with anyio.create_task_group() as group:
        group.start_soon(forever)


@pytest.mark.parametrize(
    ("awaitable", "expected"),
    [
        (lambda task: task, True),
        (lambda task: asyncio.gather(task), True),
        (lambda task: asyncio.wait([task]), True),
        (lambda task: next(asyncio.as_completed([task])), True),
        (lambda _: in_group(), True),
        (lambda _: in_anyio_group(), True),
        (lambda _: asyncio.sleep(60), False),
        (lambda _: forever(), False),
        (lambda _: asyncio.Future(), False),
    ],
)
async def test_a_task_that_awaits_others_is_told_from_one_that_does_its_own_work(awaitable, expected):
    other = asyncio.create_task(forever())

    async def code():
        await awaitable(other)

    task = asyncio.create_task(code())
    await asyncio.sleep(0)
    assert awaits_tasks(task) is expected
    for each in (task, other):
        each.cancel()
    await asyncio.wait([task, other])
