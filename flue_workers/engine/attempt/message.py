"""An attempt at a message: the agent's model loop writes a reply to the stream."""

from dataclasses import replace

from flue_workers.conversation import chunks, closing
from flue_workers.conversation.settlements import Settlement
from flue_workers.engine import crash_points
from flue_workers.engine.agent.conversing import converse
from flue_workers.engine.agent.retrying import close_partial
from flue_workers.engine.attempt.context import Attempt, Result
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.monitoring import tracing
from flue_workers.ledger.submissions.settling import SettleRequest, Tail
from flue_workers.ledger.waits.parking import Parking


class MessageAttempt(ReplyContext, Attempt):
    async def work(self) -> Result:
        if not isinstance(result := await converse(self), list):
            return result
        agent, spent = self.definition, self.writer.memory.progress.usage
        delegates = {name: self.runtime.app.agents[name] for name in agent.delegates}
        return Parking(result, spent, agent.approval_timeout, delegates, tracing.traceparent())

    async def commit(self) -> None:
        await self.writer.commit()

    async def settle(self, settlement: Settlement) -> Settlement | None:
        writer = self.writer
        self.requests.end_unfinished()
        close_partial(self)
        if (reason := writer.memory.progress.finish_reason) and settlement.outcome != "aborted":
            settlement = replace(settlement, finish_reason=reason)
            writer.show(chunks.metadata(writer.message_id, finishReason=reason))
        writer.add(closing.close_reply(writer.transcript, self.started_calls()))
        batch = await writer.seal()
        crash_points.reached("settlement")
        progress = writer.memory.progress
        tail = Tail(
            writer.head + 1, batch, progress.usage, writer.transcript.reply is not None, progress.inputs
        )
        settled = await self.runtime.group_commit.settle(SettleRequest(self.claim, settlement, tail))
        if settled == "more input":
            writer.unseal()
            self.expect_input()
            return None
        await self.remember(settled, tail.number)
        return settled

    def abandon(self) -> None:
        super().abandon()
        self.writer.abandon()
