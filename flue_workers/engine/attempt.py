"""The attempt: takes one claimed submission as far as it can go, and says in the ledger how it ended."""

import asyncio
import logging

from flue_workers import logs
from flue_workers.conversation import closing, endings
from flue_workers.conversation.endings import Ending
from flue_workers.engine import points, tracing
from flue_workers.engine.bridge import failures
from flue_workers.engine.bridge.conversing import close_partial, converse
from flue_workers.engine.reply import Reply
from flue_workers.engine.runtime import Runtime
from flue_workers.engine.supervision import Stop
from flue_workers.errors import Superseded
from flue_workers.ids import new_id
from flue_workers.ledger import instances, parking, recovery
from flue_workers.ledger.express.finish import Finishing
from flue_workers.ledger.express.start import Starting
from flue_workers.ledger.parking import Parking
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.settlement import Tail
from flue_workers.ledger.waits import Call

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


async def _take_up(runtime: Runtime, claim: Claim) -> Reply:
    remembered = runtime.memories.take(claim.instance)
    started = await runtime.group_commit.start(Starting(claim, new_id("run"), remembered.head))
    points.reached("claim")
    runtime.metrics.attempt_started(started)
    remembered.catch_up(started.notes)
    return Reply(runtime, claim, started, remembered)


async def _run(reply: Reply) -> str:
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
            reply.journal.abandon()
            await reply.supervised.reclaim()


async def _conclude(reply: Reply, work: asyncio.Task[Ending | list[Call]] | None) -> str | None:
    """None means that more input has arrived, and the reply goes on."""
    if work is not None:
        result = await _result_of(reply, work)
        return await (_settle(reply, result) if isinstance(result, Ending) else _park(reply, result))
    stops = reply.supervised.stops
    if Stop.SUPERSEDED in stops:
        await reply.journal.seal()
        raise Superseded("The claim has ended.")
    if Stop.ABORT in stops:
        return await _settle(reply, endings.aborted())
    if Stop.DEADLINE in stops:
        return await _settle(reply, endings.timed_out(reply.submission.timeout))
    await reply.journal.commit()
    return await _hand_over(reply.runtime, reply.claim)


async def _result_of(reply: Reply, work: asyncio.Task[Ending | list[Call]]) -> Ending | list[Call]:
    try:
        return work.result()
    except Superseded as error:
        # This raises if the claim has ended. If not, the agent's code wrote to some other, deleted instance.
        await reply.runtime.persist(instances.hold, reply.claim)
        return failures.ending_for(error)


async def _settle(reply: Reply, ending: Ending) -> str | None:
    journal = reply.journal
    close_partial(reply)
    journal.add(closing.close_response(journal.transcript, reply.started_calls()))
    batch = await journal.seal()
    points.reached("settlement")
    tail = Tail(
        journal.head + 1, batch, journal.memory.progress.usage, journal.transcript.response is not None
    )
    settled = await reply.runtime.group_commit.finish(
        Finishing(reply.claim, reply.instance_row, reply.submission, ending, tail)
    )
    if settled == "more input":
        journal.unseal()
        reply.expect_input()
        return None
    reply.remember(settled, tail.number)
    return settled.outcome


async def _park(reply: Reply, calls: list[Call]) -> str:
    runtime, agent = reply.runtime, reply.definition
    await reply.journal.commit()
    points.reached("parking")
    delegates = {name: runtime.app.agents[name] for name in agent.delegates}
    spent = reply.journal.memory.progress.usage
    terms = Parking(calls, spent, agent.approval_timeout, delegates, tracing.traceparent())
    await runtime.persist(parking.park, reply.claim, terms, runtime.settings)
    return "waiting"


async def _hand_over(runtime: Runtime, claim: Claim) -> str:
    await runtime.persist(recovery.release, claim, "handed_over")
    return "handed over"
