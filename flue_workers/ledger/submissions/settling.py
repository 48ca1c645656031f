"""Settlement and abort. Of an instance's messages only the oldest can settle, which keeps their order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from flue_workers.address import Address
from flue_workers.conversation import closing, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import dumps
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.transcript import Transcript
from flue_workers.conversation.usage import Usage
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import DriveDue, Settled, StopDue
from flue_workers.ledger.instances import instances, schedules
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import attempts, budgets, claims, fence, submissions, usage
from flue_workers.ledger.submissions.capacity import FREES_WANTED_SLOT
from flue_workers.ledger.submissions.submissions import WITH_INSTANCE, Locked
from flue_workers.ledger.waits import waits

#: The reply cannot complete yet, because a message has arrived that may join it.
MoreInput = Literal["more input"]


@dataclass(frozen=True)
class Tail:
    """An attempt's last batch, which leaves nothing open and commits with its settlement."""

    number: int
    batch: Batch
    spent: Usage
    has_reply: bool
    #: The submissions whose messages the stream holds. None stands for all that the attempt took.
    inputs: Collection[str] | None = None


class SettleRequest(NamedTuple):
    claim: Claim
    settlement: Settlement
    #: None for a callback, which has no part in the stream.
    tail: Tail | None = None


class Queue(NamedTuple):
    """A submission that may be settled, first in `submissions`, with the messages that are behind it."""

    instance: InstanceRow
    submissions: list[SubmissionRow]


_LOCK_FOR_FINISH = fence.locking(WITH_INSTANCE.add_columns(FREES_WANTED_SLOT.label("wants_drive")))


def first_in_queue(tx: Transaction, submission: SubmissionRow) -> dict[str, object]:
    """A message's clock starts when its turn comes, so a long queue cannot use up its time."""
    return {"status": "ready", "ready_at": tx.now, "deadline": tx.now + submission.timeout}


def try_lock_instances(tx: Transaction, locked: list[Locked]) -> list[Locked]:
    """Lock the messages' instances too, and leave out those that are in use."""
    held = instances.try_lock(tx, [each.instance.uid for each in locked if each.submission.kind == "message"])
    return [
        Locked(held.get(seen.uid, seen), submission)
        for seen, submission in locked
        if seen.uid in held or submission.kind == "callback"
    ]


def try_lock_queues(tx: Transaction, locked: list[Locked]) -> list[Queue]:
    """Take the further locks that settling these needs, and leave out those whose instance is in use."""
    # Every transaction then adds to the usage totals in the same order, so that two cannot deadlock.
    ordered = sorted(locked, key=lambda each: (each.instance.tenant, each.instance.agent))
    return [
        Queue(instance, [submission])
        if submission.kind == "callback" or instance.unsettled == 1
        else Queue(instance, submissions.lock_queue(tx, instance))
        for instance, submission in try_lock_instances(tx, ordered)
    ]


def finish_many(tx: Transaction, requests: Sequence[SettleRequest]) -> list[Settlement | MoreInput | None]:
    """Attempts settle their own submissions. An abort that came first decides the outcome."""
    rows = tx.rows(_LOCK_FOR_FINISH, **fence.parameters([each.claim for each in requests]))
    asked = {request.claim: request for request in requests}
    results: dict[Claim, Settlement | MoreInput] = {}
    settling = []
    for queue in try_lock_queues(tx, [submissions.locked_row(tx, row) for row in rows]):
        first = queue.submissions[0]
        claim, settlement, tail = asked[first.claim]
        if first.abort_requested:
            settlement = settlements.aborted()
        if settlement.outcome == "completed" and attempts.joinable(queue.submissions):
            results[claim] = "more input"
        else:
            results[claim] = settlement
            settling.append((queue, settlement, tail))
    settle_many(tx, settling)
    if settling and rows[0]["wants_drive"]:
        tx.effects.append(DriveDue())
    return [results.get(request.claim) for request in requests]


def settle_many(tx: Transaction, settling: Sequence[tuple[Queue, Settlement, Tail | None]]) -> None:
    """The one way to settle. A message without a tail has its reply closed from what the stream holds."""
    tails = {
        first.id: (first, tail or _stored_tail(tx, first))
        for queue, _, tail in settling
        if (first := queue.submissions[0]).kind == "message"
    }
    budgets.spend(tx, [(first, tail.spent) for first, tail in tails.values()])
    fired = []
    for queue, settlement, _ in settling:
        first = queue.submissions[0]
        attempts.end(tx, first, settlement.error["type"] if settlement.error else settlement.outcome)
        if first.kind == "message":
            _settle_messages(tx, queue, settlement, tails[first.id][1])
        else:
            _mark_settled(tx, first, settlement, None, first.usage)
            fired += [first.schedule_id] if first.schedule_id else []
    schedules.advance(tx, fired)
    # Last, because this aborts children, and one of those may be in the batch.
    for queue, _, _ in settling:
        if queue.submissions[0].has_waits:
            withdraw_waits(tx, queue.submissions[0].id)


def withdraw_waits(tx: Transaction, submission_id: str, only_step: str | None = None) -> None:
    """End its open waits, and abort the children that they were for.

    A `map` may have thousands, so those that are not running are made overdue, for the drive to settle.
    """
    # A child that is settling locks its own row and then its wait, so take them in that order here too.
    children = submissions.lock_many(tx, waits.open_children(tx, submission_id, only_step))
    waits.withdraw(tx, submission_id, only_step)
    for child in children:
        if child.has_attempt:
            _stop_attempt(tx, child)
        elif child.status == "queued":
            submissions.save(tx, child, abort_requested=True)
        elif child.status != "settled":
            submissions.save(tx, child, abort_requested=True, deadline=tx.now)
    if children:
        tx.effects.append(DriveDue())


def _stop_attempt(tx: Transaction, submission: SubmissionRow) -> None:
    deadline = submission.deadline
    if submission.abort_grace is not None and deadline is not None:
        deadline = min(deadline, tx.now + submission.abort_grace)
    submissions.save(tx, submission, abort_requested=True, deadline=deadline)
    tx.effects.append(StopDue(submission.instance_uid))


def take_over(tx: Transaction, settling: Sequence[tuple[Queue, Settlement]]) -> None:
    """Settle on behalf of attempts that cannot, and tell any that are still running to stop."""
    tx.effects += [StopDue(queue.instance.uid) for queue, _ in settling if queue.submissions[0].has_attempt]
    settle_many(tx, [(queue, settlement, None) for queue, settlement in settling])


def abort(tx: Transaction, instance: InstanceRow, only: str | None = None) -> bool:
    """Abort the locked instance's unsettled messages, or `only` one submission. False if there was none."""
    queue = submissions.lock_queue(tx, instance)
    targets = [each for each in queue if only in (None, each.id)]
    if only and not targets:
        found = submissions.lock(tx, only)
        if found and found.instance_uid == instance.uid and found.status != "settled":
            queue = targets = [found]
    elif only and targets[0].status == "joined":
        # Its input is part of the running reply, which is all there is to stop.
        targets.append(queue[0])
    for submission in targets:
        submissions.save(tx, submission, abort_requested=True)
    if targets and (first := queue[0]).abort_requested:
        if first.has_attempt:
            _stop_attempt(tx, first)
        else:
            take_over(tx, [(Queue(instance, queue), settlements.aborted())])
    return bool(targets)


def abort_submission(tx: Transaction, uid: str, submission_id: str | None) -> bool:
    instance = instances.lock(tx, uid)
    return instance is not None and abort(tx, instance, submission_id)


def abort_at(tx: Transaction, address: Address, submission_id: str | None = None) -> bool:
    instance = instances.lock_at(tx, address)
    return instance is not None and abort(tx, instance, submission_id)


def _settle_messages(tx: Transaction, queue: Queue, settlement: Settlement, tail: Tail) -> None:
    """Settle the first with those that joined it and any aborted ones behind, then promote the next."""
    instance, (first, *behind) = queue
    answered_by, last_worker = first.id if tail.has_reply else None, first.worker_id
    batch = tail.batch + Batch(notes=[closing.closed_note(settlement)])

    def settle(submission: SubmissionRow, how: Settlement, answered_by: str | None, spent: Usage) -> None:
        if submission.status == "queued" or (tail.inputs is not None and submission.id not in tail.inputs):
            batch.chunks.append(closing.unanswered(submission.id, submissions.message(tx, submission.id)))
        _mark_settled(tx, submission, how, answered_by, spent)
        batch.chunks += closing.settlement_chunks(submission.id, how, answered_by)
        tx.effects.append(Settled(instance, submission, how))
        instance.settled_seq += 1

    settle(first, settlement, answered_by, tail.spent)
    for submission in behind:
        if submission.status == "joined":
            settle(submission, settlement, answered_by, Usage())
        elif submission.abort_requested:
            settle(submission, settlements.aborted(), None, Usage())
        else:
            submissions.save(tx, submission, **first_in_queue(tx, submission))
            tx.effects.append(DriveDue())
            break
    stream.append_locked(tx, instance.uid, batch, tail.number)
    instances.save(tx, instance, settled_seq=instance.settled_seq, last_worker=last_worker)


def _stored_tail(tx: Transaction, submission: SubmissionRow) -> Tail:
    """What the submission's attempt would have written to close its reply."""
    written = stream.read_since(tx, submission.instance_uid, submission.first_batch)
    transcript = Transcript(written.chunks)
    return Tail(
        number=stream.head(tx, submission.instance_uid) + 1,
        batch=closing.close_reply(transcript, closing.started_calls(written.notes)),
        spent=Usage.of_notes(written.notes),
        has_reply=transcript.reply is not None,
        inputs=[note["submissionId"] for note in written.notes if note["type"] == "input"],
    )


def _mark_settled(
    tx: Transaction, submission: SubmissionRow, settlement: Settlement, answered_by: str | None, spent: Usage
) -> None:
    if submission.parent_id is not None:
        waits.answer_delegation(tx, submission, settlement)
    usage.add_to_totals(tx, submission, spent)
    submissions.save(
        tx,
        submission,
        status="settled",
        outcome=settlement.outcome,
        error=dumps(settlement.error) if settlement.error else None,
        finish_reason=settlement.finish_reason,
        answered_by=answered_by,
        settled_at=tx.now,
        deadline=None,
        wake_at=None,
        **claims.unclaimed(submission),
        **vars(spent),
    )
    if settlement.cause:
        tx.update(schema.submissions, submission.id, cause=dumps(settlement.cause))
