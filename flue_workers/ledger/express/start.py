"""The first attempts at many submissions."""

from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

from sqlalchemy import text

from flue_workers.conversation.encoding import loads
from flue_workers.ledger.db.groups import given
from flue_workers.ledger.db.transaction import Query, Row, Transaction
from flue_workers.ledger.rows import Claim, InstanceRow, SubmissionRow
from flue_workers.ledger.submissions.attempts import Input, Started
from flue_workers.ledger.submissions.submissions import submission_row


class StartRequest(NamedTuple):
    """The arguments of `attempts.start`."""

    claim: Claim
    attempt_id: str
    notes_after: int


_OF_INSTANCE = [field.name for field in fields(InstanceRow)]
_GIVEN = given(id="text", uid="text", fence="bigint", task_id="text", run="text", notes_after="bigint")
_START = Query(
    text(f"""
    WITH held AS (
        SELECT given.id AS claimed, task_id, run, notes_after, initial_data, state,
            {", ".join(f"i.{name} AS instance__{name}" for name in _OF_INSTANCE)},
            coalesce((SELECT max(number) FROM flue_batches WHERE instance_uid = i.uid), 0) AS head
        FROM {_GIVEN} JOIN flue_instances i USING (uid, fence)
        FOR NO KEY UPDATE OF i SKIP LOCKED
    ), started AS (
        UPDATE flue_submissions s
        SET attempt_id = run, attempts = 1, resend_at = NULL, first_batch = head + 1
        FROM held WHERE s.id = claimed AND s.attempts = 0
        RETURNING held.*, s.message, {", ".join(f"s.{field.name}" for field in fields(SubmissionRow))}
    ), recorded AS (
        INSERT INTO flue_attempts (submission_id, number, worker, task_id, first_batch, started_at)
        SELECT id, 1, coalesce((SELECT name FROM flue_workers WHERE id = started.worker_id), worker_id),
            task_id, first_batch, flue_now()
        FROM started
    )
    SELECT *, flue_now() AS now, ARRAY(
        SELECT notes FROM flue_batches
        WHERE instance_uid = started.instance_uid AND number > notes_after AND notes IS NOT NULL
        ORDER BY number
    ) AS notes
    FROM started
    """)
)


def start_many(tx: Transaction, starts: Sequence[StartRequest]) -> list[Started | None]:
    rows = tx.rows(
        _START,
        id=[each.claim.submission for each in starts],
        uid=[each.claim.instance for each in starts],
        fence=[each.claim.fence for each in starts],
        task_id=[each.claim.task_id for each in starts],
        run=[each.attempt_id for each in starts],
        notes_after=[each.notes_after for each in starts],
    )
    started = {row["attempt_id"]: _started(row) for row in rows}
    return [started.get(each.attempt_id) for each in starts]


def _started(row: Row) -> Started:
    return Started(
        instance=InstanceRow(*[row[f"instance__{name}"] for name in _OF_INSTANCE]),
        submission=submission_row(row),
        time_left=row["deadline"] - row["now"],
        initial_data=loads(row["initial_data"]),
        state=row["state"],
        inputs=[Input(row["id"], row["seq"], loads(row["message"]))],
        head=row["head"],
        notes=row["notes"],
        chunks=[],
    )
