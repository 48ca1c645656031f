"""The children of a `map`: letting only so many run at once, and showing how many have finished.

All of them are admitted at the start, and those beyond the limit are held. The drive releases one for
each that finishes, so the parent sleeps through the whole step and wakes once.
"""

from collections import Counter
from collections.abc import Mapping

from sqlalchemy import bindparam, select

from flue_workers.conversation import chunks
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.waits import Call
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.submissions import settling, submissions
from flue_workers.ledger.waits import waits

_of = schema.waits.c
_NEXT_HELD = Query(
    select(_of.id, _of.child_id)
    .where(_of.submission_id == bindparam("id"), _of.step == bindparam("step"), waits.IS_OPEN, waits.IS_HELD)
    .order_by(_of.id)
    .limit(bindparam("most"))
)


def is_limited(call: Call) -> bool:
    return "concurrency" in (call.metadata or {})


def progress_part(reply_id: str, agent: str, total: int, done: int, **more: int) -> Json:
    return chunks.data_part(reply_id, f"map-{agent}", {"total": total, "done": done, **more})


def release_held(
    tx: Transaction, parent: SubmissionRow, steps: Mapping[str, Call], counts: waits.OpenCounts
) -> None:
    """Let each of these steps have as many children running as it may. `steps` gives one call of each."""
    for step, call in steps.items():
        assert call.metadata is not None
        if (count := counts.get(step)) and (
            room := call.metadata["concurrency"] - count.open + count.held
        ) > 0:
            _release(
                tx,
                {
                    row["child_id"]: row["id"]
                    for row in tx.rows(_NEXT_HELD, id=parent.id, step=step, most=room)
                },
            )


def _release(tx: Transaction, wait_ids: dict[str, str]) -> None:
    """Waiting for a lock is safe here, since whoever holds a child's never waits for its parent's."""
    for child in submissions.lock_many(tx, list(wait_ids)):
        if child.status == "waiting":
            submissions.save(tx, child, **settling.first_in_queue(tx, child))
        tx.update(schema.waits, wait_ids[child.id], is_held=False)
    tx.effects.append(DriveDue())


def show_progress(
    tx: Transaction,
    parent: SubmissionRow,
    steps: Mapping[str, Call],
    finished: Counter[str],
    counts: waits.OpenCounts,
) -> None:
    """Add to a waiting parent's reply, when a step has gained a whole per cent."""
    parts = []
    for step, call in steps.items():
        if (about := call.metadata or {}).get("replyId") and step in counts:
            total = about["total"]
            done = total - counts[step].open
            if done * 100 // total != (done - finished[step]) * 100 // total:
                parts.append(progress_part(about["replyId"], about["agent"], total, done))
    if parts:
        stream.append_locked(tx, parent.instance_uid, Batch(parts))
