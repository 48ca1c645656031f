"""Many submissions that completed at their first attempts, with nothing behind them and no parent."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import text

from flue_workers.conversation import closing
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.settlements import Settlement
from flue_workers.ledger.db.groups import given
from flue_workers.ledger.db.transaction import Query, Transaction
from flue_workers.ledger.effects import Appended, ClaimEnded, DriveDue, Settled
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.stream import Append
from flue_workers.ledger.submissions import usage
from flue_workers.ledger.submissions.attempts import UNCLAIMED
from flue_workers.ledger.submissions.settling import Tail


class SettleRequest(NamedTuple):
    claim: Claim
    #: Both as the attempt found them at its start.
    instance: InstanceRow
    submission: SubmissionRow
    settlement: Settlement
    tail: Tail

    @property
    def suits(self) -> bool:
        is_alone = self.submission.attempts == 1 and self.submission.parent_id is None
        return is_alone and self.settlement.outcome == "completed"

    @property
    def answered_by(self) -> str | None:
        return self.submission.id if self.tail.has_reply else None

    def last_append(self) -> Append:
        settlement = closing.settlement_chunks(self.submission.id, self.settlement, self.answered_by)
        closed = self.tail.batch + Batch(settlement, [closing.closed_note(self.settlement)])
        return Append.of(self.claim, self.tail.number, closed)


_SPENT = dict.fromkeys(("requests", "input_tokens", "output_tokens", "unpriced_requests"), "bigint")
_SPENT["cost"] = "float8"
_GIVEN = given(
    id="text",
    uid="text",
    fence="bigint",
    answered_by="text",
    number="bigint",
    chunks="text",
    notes="text",
    **_SPENT,
)
_FINISH = Query(
    text(f"""
    WITH held AS (
        SELECT given.* FROM {_GIVEN} JOIN flue_instances i USING (uid, fence)
        WHERE admitted_seq = settled_seq + 1
        FOR NO KEY UPDATE OF i SKIP LOCKED
    ), settled AS (
        UPDATE flue_submissions s
        SET status = 'settled', outcome = 'completed', answered_by = held.answered_by,
            settled_at = flue_now(), deadline = NULL, worker_id = NULL, resend_at = NULL, attempt_id = NULL,
            {", ".join(f"{name} = held.{name}" for name in _SPENT)}
        FROM held WHERE s.id = held.id AND NOT s.abort_requested
        RETURNING held.*, s.tenant, s.agent
    ), ended AS (
        UPDATE flue_attempts a SET ended_at = flue_now(), reason = 'completed'
        FROM settled WHERE a.submission_id = settled.id AND a.number = 1
    ), appended AS (
        INSERT INTO flue_batches (instance_uid, number, chunks, notes)
        SELECT uid, number, chunks, notes FROM settled
    ), released AS (
        UPDATE flue_instances i SET fence = i.fence + 1, settled_seq = i.admitted_seq, active_at = flue_now()
        FROM settled WHERE i.uid = settled.uid
    ), totalled AS (
        INSERT INTO flue_usage AS total (tenant, day, agent, shard, {", ".join(_SPENT)})
        SELECT tenant, floor(flue_now() / {usage.DAY}), agent, :shard,
            {", ".join(f"sum({name})" for name in _SPENT)}
        FROM settled WHERE requests > 0
        GROUP BY tenant, agent ORDER BY tenant, agent
        ON CONFLICT (tenant, day, agent, shard) DO UPDATE
        SET {", ".join(f"{name} = total.{name} + excluded.{name}" for name in _SPENT)}
    )
    SELECT id, flue_now() AS now, EXISTS (SELECT FROM flue_submissions WHERE status = 'ready') AS any_ready
    FROM settled
    """)
)


def finish_many(tx: Transaction, finishes: Sequence[SettleRequest]) -> list[Settlement | None]:
    appends = [each.last_append() for each in finishes]
    rows = tx.rows(
        _FINISH,
        id=[each.claim.submission for each in finishes],
        uid=[each.claim.instance for each in finishes],
        fence=[each.claim.fence for each in finishes],
        answered_by=[each.answered_by for each in finishes],
        number=[append.number for append in appends],
        chunks=[append.chunks for append in appends],
        notes=[append.notes for append in appends],
        # Not one of the general verb's, which a stalled transaction could hold against the whole group.
        shard=usage.SHARDS + random.randrange(usage.SHARDS),
        **{name: [getattr(each.tail.spent, name) for each in finishes] for name in _SPENT},
    )
    settled_at = {row["id"]: row["now"] for row in rows}
    for each, append in zip(finishes, appends, strict=True):
        if each.claim.submission in settled_at:
            tx.effects += [
                ClaimEnded(each.claim),
                Settled(each.instance, _as_settled(each, settled_at[each.claim.submission]), each.settlement),
                Appended(each.claim.instance, append.number, append.chunks),
            ]
    if rows and rows[0]["any_ready"]:
        tx.effects.append(DriveDue())
    return [each.settlement if each.claim.submission in settled_at else None for each in finishes]


def _as_settled(finishing: SettleRequest, now: float) -> SubmissionRow:
    return replace(
        finishing.submission,
        status="settled",
        outcome="completed",
        answered_by=finishing.answered_by,
        settled_at=now,
        deadline=None,
        **UNCLAIMED,
        **vars(finishing.tail.spent),
    )
