"""A burst of runs starts in groups, in order, and no run can hold the others up."""

import asyncio
from itertools import count, groupby

from flue_workers.pool.asyncio_pool.turnstile import Turnstile


async def test_a_burst_starts_in_groups_while_other_work_goes_on():
    turnstile, started, iteration = Turnstile(), [], 0

    async def stream():
        nonlocal iteration
        for _ in count():
            iteration += 1
            await asyncio.sleep(0)

    async def run(number):
        await turnstile.pass_through()
        started.append((iteration, number))

    streaming = asyncio.create_task(stream())
    await asyncio.gather(*map(run, range(40)))
    streaming.cancel()
    assert [number for _, number in started] == list(range(40))
    assert [len(list(group)) for _, group in groupby(started, key=lambda each: each[0])] == [16, 16, 8]


async def test_a_few_express_runs_catch_up_with_the_group_that_has_started():
    turnstile, started = Turnstile(), []

    async def run(name, is_express):
        await turnstile.pass_through(is_express=is_express)
        started.append(name)

    burst = asyncio.gather(*(run("burst", False) for _ in range(32)))
    while not started:
        await asyncio.sleep(0)
    await asyncio.gather(burst, *(run("express", True) for _ in range(5)))
    assert started == ["burst"] * 16 + ["express"] * 4 + ["burst"] * 16 + ["express"]


async def test_runs_that_are_cancelled_in_line_hold_nobody_up():
    turnstile = Turnstile()
    *cancelled, last = (asyncio.create_task(turnstile.pass_through()) for _ in range(40))
    await asyncio.sleep(0)
    for task in cancelled:
        task.cancel()
    await last
    assert last.exception() is None


async def test_a_run_that_is_too_late_takes_no_place_in_a_group():
    turnstile = Turnstile()
    late = [asyncio.create_task(turnstile.pass_through(start_by=0)) for _ in range(20)]
    prompt = [asyncio.create_task(turnstile.pass_through()) for _ in range(16)]
    await asyncio.wait(late)
    assert [task.result() for task in (*late, *prompt)] == [False] * 20 + [True] * 16
