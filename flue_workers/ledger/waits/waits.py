"""What parked submissions wait for: a person, an outside result, or a child's answer."""

from sqlalchemy import bindparam, select

from flue_workers.conversation.encoding import Json, dumps, loads
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.waits import Call, Wait
from flue_workers.ids import new_id
from flue_workers.ledger.db.query import NOW, Query, constant
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.schema import instances, submissions, waits

WITHDRAWN = {"withdrawn": True}

IS_OPEN = waits.c.answer.is_(None)
#: Whether it is a person or a client that must answer.
IS_REQUEST = waits.c.kind != constant("delegation")
IS_DUE = waits.c.due_at <= NOW
WAIT = select(waits, instances.c.path).join(instances, instances.c.uid == waits.c.instance_uid)

_OLDEST_FIRST = WAIT.order_by(waits.c.asked_at, waits.c.id)
_GET = Query(WAIT.where(waits.c.id == bindparam("id")))
_OF_SUBMISSION = Query(_OLDEST_FIRST.where(waits.c.submission_id == bindparam("id")))
_OF_INSTANCE = Query(_OLDEST_FIRST.where(waits.c.instance_uid == bindparam("uid")))
_OPEN_DELEGATIONS = Query(
    select(submissions.c.instance_uid, submissions.c.id)
    .join_from(waits, submissions, submissions.c.id == waits.c.child_id)
    .where(waits.c.submission_id == bindparam("id"), IS_OPEN)
)
_WITHDRAW = Query(
    waits.update()
    .where(waits.c.submission_id == bindparam("id"), IS_OPEN)
    .values(answer=dumps(WITHDRAWN), due_at=None)
)
_FOR_CHILD = waits.update().where(waits.c.child_id == bindparam("child"), IS_OPEN).values(due_at=NOW)
_ANSWER_FOR_CHILD = Query(_FOR_CHILD.values(answer=bindparam("given")))
_NUDGE_FOR_CHILD = Query(_FOR_CHILD)
_SEEN = Query(waits.update().where(waits.c.instance_uid == bindparam("uid"), IS_DUE).values(due_at=None))


def wait_row(row: Row) -> Wait:
    return Wait(
        **{name: row[name] for name in ("id", "submission_id", "instance_uid", "path", "child_id")},
        call=Call(**loads(row["call"])),
        asked_at=row["asked_at"],
        expires_at=row["expires_at"],
        answer=row["answer"] and loads(row["answer"]),
        answered_by=row["answered_by"],
        answered_at=row["answered_at"],
    )


def add(
    tx: Transaction,
    submission: SubmissionRow,
    call: Call,
    *,
    wait_id: str | None = None,
    expires_at: float | None = None,
    child_id: str | None = None,
    answer: Json | None = None,
) -> str:
    wait_id = wait_id or new_id("wait")
    tx.insert(
        waits,
        id=wait_id,
        submission_id=submission.id,
        instance_uid=submission.instance_uid,
        tenant=submission.tenant,
        kind=call.kind,
        call=dumps(vars(call)),
        child_id=child_id,
        asked_at=tx.now,
        expires_at=expires_at,
        due_at=expires_at,
        answer=answer and dumps(answer),
    )
    return wait_id


def get(tx: Transaction, wait_id: str) -> Wait | None:
    row = tx.row(_GET, id=wait_id)
    return None if row is None else wait_row(row)


def of_submission(tx: Transaction, submission_id: str) -> list[Wait]:
    return [wait_row(row) for row in tx.rows(_OF_SUBMISSION, id=submission_id)]


def of_instance(tx: Transaction, uid: str) -> list[Wait]:
    return [wait_row(row) for row in tx.rows(_OF_INSTANCE, uid=uid)]


def record_answer(tx: Transaction, wait: Wait, answer: Json, by: str | None = None) -> None:
    wait.answer, wait.answered_by, wait.answered_at = answer, by, tx.now
    tx.update(waits, wait.id, answer=dumps(answer), answered_by=by, answered_at=tx.now, due_at=None)


def open_delegations(tx: Transaction, submission_id: str) -> list[tuple[str, str]]:
    """The instance and submission of each child that has not answered yet."""
    return [(row["instance_uid"], row["id"]) for row in tx.rows(_OPEN_DELEGATIONS, id=submission_id)]


def withdraw(tx: Transaction, submission_id: str) -> None:
    tx.change(waits, _WITHDRAW, id=submission_id)


def answer_delegation(tx: Transaction, child: SubmissionRow, settlement: Settlement) -> None:
    """Leave a child's answer for the drive to pass on, since a child may not lock its parent."""
    time_left = (child.time_left or 0) if child.deadline is None else child.deadline - tx.now
    answer = {"error": settlement.error["message"]} if settlement.error else {"result": settlement.output}
    tx.change(
        waits,
        _ANSWER_FOR_CHILD,
        child=child.id,
        given=dumps(answer | {"timeUsed": child.timeout - time_left}),
    )
    tx.effects.append(DriveDue())


def nudge_parent(tx: Transaction, child: SubmissionRow) -> None:
    """Have the drive look at the parent, whose list of approvals includes the child's."""
    if child.parent_id is not None:
        tx.change(waits, _NUDGE_FOR_CHILD, child=child.id)
        tx.effects.append(DriveDue())


def mark_seen(tx: Transaction, uid: str) -> None:
    tx.change(waits, _SEEN, uid=uid)
