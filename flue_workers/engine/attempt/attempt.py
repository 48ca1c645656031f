"""The attempt: takes one claimed submission as far as it can go, and says in the ledger how it ended."""

import asyncio
import logging

from flue_workers import logs
from flue_workers.conversation import closing, settlements
from flue_workers.conversation.settlements import Settlement
from flue_workers.engine import crash_points
from flue_workers.engine.agent.conversing import close_partial, converse
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.attempt.supervision import Stop
from flue_workers.engine.monitoring import tracing
from flue_workers.engine.providers import failures
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import Superseded
from flue_workers.ids import new_id
from flue_workers.ledger.express.finish import SettleRequest
from flue_workers.ledger.express.start import StartRequest
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import recovery
from flue_workers.ledger.submissions.settling import Tail
from flue_workers.ledger.waits import parking
from flue_workers.ledger.waits.parking import Parking
from flue_workers.ledger.waits.waits import Call

log = logging.getLogger(__name__)


async def attempt(runtime: Runtime, claim: Claim) -> str:
    """Returns a word for Flower."""
    if not await runtime.locks.acquire(claim.instance, claim.fence):
        return "duplicate"
    try:
        if runtime.is_draining:
            return await _hand_over(runtime, claim)
        return await _run(await _take_up(runtime, claim))
    except Superseded:
        runtime.locks.release(claim.instance, claim.fence)
        return "superseded"
    finally:
        runtime.metrics.attempt_ended(claim)


async def _take_up(runtime: Runtime, claim: Claim) -> ReplyContext:
    cached = runtime.history_cache.take(claim.instance)
    started = await runtime.group_commit.start(StartRequest(claim, new_id("run"), cached.head))
    crash_points.reached("claim")
    runtime.metrics.attempt_started(started)
    cached.catch_up(started.notes)
    return ReplyContext(runtime, claim, started, cached)


async def _run(reply: ReplyContext) -> str:
    submission, path = reply.submission, reply.instance.path
    labels: dict[str, str | int] = {
        "conversation": path,
        "submission": submission.id,
        "attempt": submission.attempts,
    }
    with logs.context(**labels), tracing.attempt_span(submission.traceparent, **labels):
        try:
            outcome = None
            while outcome is None:
                with reply.stoppable():
                    work = await reply.supervised.run(lambda: converse(reply))
                outcome = await _conclude(reply, work)
            log.debug("The attempt ended: %s.", outcome)
            return outcome
        finally:
            reply.writer.abandon()
            await reply.supervised.reclaim()


async def _conclude(reply: ReplyContext, work: asyncio.Task[Settlement | list[Call]] | None) -> str | None:
    """None means that more input has arrived, and the reply goes on."""
    if work is not None:
        result = await _result_of(reply, work)
        return await (_settle(reply, result) if isinstance(result, Settlement) else _park(reply, result))
    stops = reply.supervised.stops
    if Stop.SUPERSEDED in stops:
        await reply.writer.seal()
        raise Superseded("The claim has ended.")
    if Stop.ABORT in stops:
        return await _settle(reply, settlements.aborted())
    if Stop.DEADLINE in stops:
        return await _settle(reply, settlements.timed_out(reply.submission.timeout))
    await reply.writer.commit()
    return await _hand_over(reply.runtime, reply.claim)


async def _result_of(
    reply: ReplyContext, work: asyncio.Task[Settlement | list[Call]]
) -> Settlement | list[Call]:
    try:
        return work.result()
    except Superseded as error:
        # This raises if the claim has ended. If not, the agent's code wrote to some other, deleted instance.
        await reply.runtime.write_with_retry(instances.hold, reply.claim)
        return failures.settlement_for(error)


async def _settle(reply: ReplyContext, settlement: Settlement) -> str | None:
    writer = reply.writer
    close_partial(reply)
    writer.add(closing.close_reply(writer.transcript, reply.started_calls()))
    batch = await writer.seal()
    crash_points.reached("settlement")
    tail = Tail(writer.head + 1, batch, writer.memory.progress.usage, writer.transcript.reply is not None)
    settled = await reply.runtime.group_commit.finish(
        SettleRequest(reply.claim, reply.instance_row, reply.submission, settlement, tail)
    )
    if settled == "more input":
        writer.unseal()
        reply.expect_input()
        return None
    reply.remember(settled, tail.number)
    return settled.outcome


async def _park(reply: ReplyContext, calls: list[Call]) -> str:
    runtime, agent = reply.runtime, reply.definition
    await reply.writer.commit()
    crash_points.reached("parking")
    delegates = {name: runtime.app.agents[name] for name in agent.delegates}
    spent = reply.writer.memory.progress.usage
    terms = Parking(calls, spent, agent.approval_timeout, delegates, tracing.traceparent())
    await runtime.write_with_retry(parking.park, reply.claim, terms, runtime.settings)
    return "waiting"


async def _hand_over(runtime: Runtime, claim: Claim) -> str:
    await runtime.write_with_retry(recovery.release, claim, "handed_over")
    return "handed over"
