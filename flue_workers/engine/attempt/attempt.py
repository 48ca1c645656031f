"""The attempt: takes one claimed submission as far as it can go, and says in the ledger how it ended."""

import asyncio
import logging

from flue_workers import logs
from flue_workers.conversation import settlements
from flue_workers.conversation.settlements import Settlement
from flue_workers.engine import crash_points
from flue_workers.engine.attempt.callback import CallbackAttempt
from flue_workers.engine.attempt.context import Attempt, Postponed, Result
from flue_workers.engine.attempt.history_cache import CachedHistory
from flue_workers.engine.attempt.message import MessageAttempt
from flue_workers.engine.attempt.supervision import Stop
from flue_workers.engine.attempt.workflow import WorkflowAttempt
from flue_workers.engine.monitoring import tracing
from flue_workers.engine.providers import failures
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import Superseded
from flue_workers.ids import new_id
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import fence, recovery
from flue_workers.ledger.submissions.attempts import StartRequest
from flue_workers.ledger.waits import parking
from flue_workers.ledger.waits.parking import Parking

log = logging.getLogger(__name__)


async def attempt(runtime: Runtime, claim: Claim) -> str:
    """Returns a word for Flower."""
    if not await runtime.locks.acquire(claim.submission, claim.fence):
        return "duplicate"
    try:
        if runtime.is_draining:
            return await _hand_over(runtime, claim)
        return await _run(await _start(runtime, claim))
    except Superseded:
        runtime.locks.release(claim.submission, claim.fence)
        return "superseded"
    finally:
        runtime.metrics.attempt_ended(claim)


async def _start(runtime: Runtime, claim: Claim) -> Attempt:
    is_message = claim.kind == "message"
    history = runtime.history_cache.take(claim.instance) if is_message else CachedHistory()
    started = await runtime.group_commit.start(StartRequest(claim, new_id("attempt"), history.head))
    crash_points.reached("claim")
    if not is_message:
        return CallbackAttempt(runtime, started)
    runtime.metrics.attempt_started(started)
    history.catch_up(started.notes)
    is_workflow = runtime.app.agents[started.instance.agent].workflow is not None
    return (WorkflowAttempt if is_workflow else MessageAttempt)(runtime, started, history)


async def _run(attempt: Attempt) -> str:
    submission = attempt.submission
    labels: dict[str, str | int] = {
        "conversation": attempt.instance.path,
        "submission": submission.id,
        "attempt": submission.attempts,
        **({"schedule": submission.schedule_id} if submission.schedule_id else {}),
    }
    with logs.context(**labels), tracing.attempt_span(submission.traceparent, **labels):
        try:
            outcome = None
            while outcome is None:
                with attempt.stoppable():
                    work = await attempt.supervised.run(attempt.work)
                outcome = await (_stopped(attempt) if work is None else _conclude(attempt, work))
            log.debug("The attempt ended: %s.", outcome)
            return outcome
        finally:
            attempt.abandon()
            await attempt.supervised.reclaim()


async def _conclude(attempt: Attempt, work: asyncio.Task[Result]) -> str | None:
    """None means that more input has arrived, and the work goes on."""
    runtime, claim = attempt.runtime, attempt.claim
    try:
        result = work.result()
    except Superseded as error:
        # This raises if the claim has ended. If not, the agent's code wrote to some other, deleted instance.
        await runtime.write_with_retry(fence.hold, claim)
        result = failures.settlement_for(error)
    if isinstance(result, Settlement):
        return await _settle(attempt, result)
    return await _give_up_slot(attempt, result)


async def _give_up_slot(attempt: Attempt, until: Parking | Postponed) -> str:
    runtime, claim = attempt.runtime, attempt.claim
    await attempt.commit()
    if isinstance(until, Postponed):
        await runtime.write_with_retry(parking.postpone, claim, until.seconds)
        return "postponed"
    crash_points.reached("parking")
    await runtime.write_with_retry(parking.park, claim, until, runtime.settings)
    return "waiting"


async def _stopped(attempt: Attempt) -> str | None:
    stops = attempt.supervised.stops
    if Stop.SUPERSEDED in stops:
        # If a write failed for some other reason than the fence, this raises that error.
        await attempt.commit()
        raise Superseded("The claim has ended.")
    if Stop.ABORT in stops:
        return await _settle(attempt, settlements.aborted())
    if Stop.DEADLINE in stops:
        return await _settle(attempt, settlements.timed_out(attempt.submission.timeout))
    if Stop.PARK in stops and (steps := attempt.waiter.steps):
        return await _give_up_slot(attempt, Parking(spent=attempt.spent, steps=steps))
    await attempt.commit()
    return await _hand_over(attempt.runtime, attempt.claim)


async def _settle(attempt: Attempt, settlement: Settlement) -> str | None:
    settled = await attempt.settle(settlement)
    if settled and settled.outcome == "completed":
        await attempt.clean_up()
    return None if settled is None else settled.outcome


async def _hand_over(runtime: Runtime, claim: Claim) -> str:
    await runtime.write_with_retry(recovery.release, claim, "handed_over")
    return "handed over"
