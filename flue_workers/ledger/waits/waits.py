"""What submissions wait for: a person, an outside result, a child's answer, a timer or an event."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Integer, Text, bindparam, cast, func, literal_column, select

from flue_workers.conversation.encoding import Json, dumps, loads
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.waits import Call, Wait
from flue_workers.ledger.db.query import NOW, Query, constant, unindexed
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.schema import instances, submissions, waits
from flue_workers.ledger.submissions.submissions import Locked

WITHDRAWN = {"withdrawn": True}


class OpenCount(NamedTuple):
    open: int
    #: Of those, the children that may not start yet.
    held: int


#: By step, for the steps that have an open wait. None stands for the model's tool calls.
OpenCounts = dict[str | None, OpenCount]

_of = waits.c
IS_OPEN = _of.answer.is_(None)
IS_HELD = _of.is_held.is_(True)
#: Whether it is a person or a client that must answer.
IS_REQUEST: ColumnElement[bool] = _of.kind.not_in(
    [constant("delegation"), constant("sleep"), constant("event")]
)
_ASKED_BY = select(submissions.c.subject).where(submissions.c.id == _of.submission_id).correlate(waits)
WAIT = select(waits, instances.c.path, _ASKED_BY.scalar_subquery().label("asked_by")).join(
    instances, instances.c.uid == _of.instance_uid
)

_IS_OWN = _of.submission_id == bindparam("id")
_IN_STEP = _of.step == bindparam("only_step")
_OLDEST_FIRST = WAIT.order_by(_of.asked_at, _of.id)
_GET = Query(WAIT.where(_of.id == bindparam("id")))
_GET_MANY = Query(lambda flavour: WAIT.where(flavour.among(_of.id, "ids")))
_OF_SUBMISSION = Query(_OLDEST_FIRST.where(_IS_OWN))
_OF_STEPS = Query(lambda flavour: WAIT.where(_IS_OWN, flavour.among(_of.step, "steps")))
_MENTIONING = Query(
    lambda flavour: _OLDEST_FIRST.where(
        _of.instance_uid == bindparam("uid"), flavour.contains(_of.call, "quoted")
    )
)
_OWN_REQUESTS = Query(WAIT.where(_IS_OWN, IS_OPEN, unindexed(IS_REQUEST)))
_PREFIX = bindparam("prefix", type_=Text)
_REQUESTS_BELOW = Query(
    _OLDEST_FIRST.where(_of.root_id == bindparam("root"), IS_OPEN, IS_REQUEST)
    .where(func.substr(instances.c.path, literal_column("1"), func.length(_PREFIX)) == _PREFIX)
    .limit(bindparam("most"))
)
_OPEN_COUNTS = Query(
    select(_of.step, func.count().label("open"), func.sum(cast(_of.is_held, Integer)).label("held"))
    .where(_IS_OWN, IS_OPEN)
    .group_by(_of.step)
)
_CHILDREN = select(_of.child_id).where(_IS_OWN, IS_OPEN, unindexed(_of.child_id.is_not(None)))
_OPEN_CHILDREN, _OPEN_CHILDREN_OF_STEP = Query(_CHILDREN), Query(_CHILDREN.where(_IN_STEP))
_ANY_OPEN_CHILD = Query(_CHILDREN.limit(literal_column("1")))
_WITHDRAWAL = waits.update().where(_IS_OWN, IS_OPEN).values(answer=dumps(WITHDRAWN), due_at=None)
_WITHDRAW, _WITHDRAW_STEP = Query(_WITHDRAWAL), Query(_WITHDRAWAL.where(_IN_STEP))
_FOR_CHILD = waits.update().where(_of.child_id == bindparam("child"), unindexed(IS_OPEN)).values(due_at=NOW)
_ANSWER_FOR_CHILD = Query(_FOR_CHILD.values(answer=bindparam("given"), answered_at=NOW))
_NUDGE_FOR_CHILD = Query(_FOR_CHILD)
_TAKE_DUE = Query(
    waits.update().where(_IS_OWN, _of.due_at <= bindparam("until")).values(due_at=None).returning(_of.id)
)


def wait_row(row: Row) -> Wait:
    stored = ("id", "submission_id", "instance_uid", "path", "step", "child_id", "asked_at", "expires_at")
    return Wait(
        **{name: row[name] for name in (*stored, "asked_by", "answered_by", "answered_at")},
        call=Call(**loads(row["call"])),
        answer=row["answer"] and loads(row["answer"]),
    )


def add(
    tx: Transaction,
    owner: Locked,
    wait_id: str,
    call: Call,
    *,
    step: str | None,
    child_id: str | None,
    is_held: bool,
    answer: Json | None,
) -> Wait:
    instance, submission = owner
    expires_at = None if call.expires_after is None else tx.now + call.expires_after
    shared: Json = {
        "id": wait_id,
        "submission_id": submission.id,
        "instance_uid": instance.uid,
        "step": step,
        "child_id": child_id,
        "asked_at": tx.now,
        "expires_at": expires_at,
        "answered_at": None if answer is None else tx.now,
    }
    tx.insert(
        waits,
        **shared,
        root_id=submission.root_id or submission.id,
        tenant=submission.tenant,
        kind=call.kind,
        call=dumps(vars(call)),
        is_held=is_held,
        due_at=expires_at if answer is None else None,
        answer=answer and dumps(answer),
    )
    return Wait(**shared, path=instance.path, call=call, answer=answer, asked_by=submission.subject)


def get(tx: Transaction, wait_id: str) -> Wait | None:
    row = tx.row(_GET, id=wait_id)
    return None if row is None else wait_row(row)


def existing(tx: Transaction, ids: list[str]) -> set[str]:
    return {row["id"] for row in tx.rows(_GET_MANY, ids=ids)}


def of_submission(tx: Transaction, submission_id: str) -> list[Wait]:
    return [wait_row(row) for row in tx.rows(_OF_SUBMISSION, id=submission_id)]


def of_call(tx: Transaction, uid: str, call_id: str) -> list[Wait]:
    """The instance's waits for tool calls with this id, the oldest first."""
    found = (wait_row(row) for row in tx.rows(_MENTIONING, uid=uid, quoted=dumps(call_id)))
    return [wait for wait in found if wait.call.id == call_id]


def of_ended_steps(tx: Transaction, submission_id: str, steps: list[str]) -> list[Wait]:
    """All the waits of those of `steps` that have none open."""
    counts = open_counts(tx, submission_id)
    ended = [step for step in steps if step not in counts]
    return [wait_row(row) for row in tx.rows(_OF_STEPS, id=submission_id, steps=ended)] if ended else []


def open_counts(tx: Transaction, submission_id: str) -> OpenCounts:
    return {
        row["step"]: OpenCount(row["open"], row["held"]) for row in tx.rows(_OPEN_COUNTS, id=submission_id)
    }


def open_requests(tx: Transaction, instance: InstanceRow, submission: SubmissionRow, most: int) -> list[Wait]:
    """The submission's own, and the `most` oldest of the work that it has started. The oldest come first."""
    rows = [*tx.rows(_OWN_REQUESTS, id=submission.id)]
    if tx.row(_ANY_OPEN_CHILD, id=submission.id):
        root = submission.root_id or submission.id
        rows += tx.rows(_REQUESTS_BELOW, root=root, prefix=f"{instance.path}/", most=most)
    return sorted(map(wait_row, rows), key=lambda wait: (wait.asked_at, wait.id))


def open_children(tx: Transaction, submission_id: str, only_step: str | None) -> list[str]:
    """The submission of each child that has not answered yet."""
    query = _OPEN_CHILDREN if only_step is None else _OPEN_CHILDREN_OF_STEP
    return [row["child_id"] for row in tx.rows(query, id=submission_id, only_step=only_step)]


def take_due(tx: Transaction, submission_id: str) -> list[Wait]:
    """Those that have changed or expired since the last call."""
    # The caller judges expiry by `tx.now`. A timer taken at any later time would be neither due nor expired.
    ids = [row["id"] for row in tx.rows(_TAKE_DUE, id=submission_id, until=tx.now)]
    return [wait_row(row) for row in tx.rows(_GET_MANY, ids=ids)] if ids else []


def record_answer(tx: Transaction, wait: Wait, answer: Json, by: str | None = None) -> None:
    """The next review of its submission acts on it."""
    wait.answer, wait.answered_by, wait.answered_at = answer, by, tx.now
    tx.update(waits, wait.id, answer=dumps(answer), answered_by=by, answered_at=tx.now, due_at=tx.now)


def expire(tx: Transaction, wait: Wait, answer: Json) -> None:
    wait.answer, wait.answered_at = answer, tx.now
    tx.update(waits, wait.id, answer=dumps(answer), answered_at=tx.now)


def withdraw(tx: Transaction, submission_id: str, only_step: str | None) -> None:
    tx.change(
        waits, _WITHDRAW if only_step is None else _WITHDRAW_STEP, id=submission_id, only_step=only_step
    )


def answer_delegation(tx: Transaction, child: SubmissionRow, settlement: Settlement) -> None:
    """Leave a child's answer for the drive to pass on, since a child may not lock its parent."""
    time_left = child.time_left if child.deadline is None else child.deadline - tx.now
    answer: Json = {"timeUsed": 0 if time_left is None else child.timeout - time_left}
    if error := settlement.error:
        answer |= {"error": error["message"], "type": error.get("type", "submission_aborted")}
    else:
        answer["result"] = settlement.output
    tx.change(waits, _ANSWER_FOR_CHILD, child=child.id, given=dumps(answer))
    tx.effects.append(DriveDue())


def nudge_parent(tx: Transaction, child: SubmissionRow) -> None:
    """Have the drive look at the parent, whose list of approvals includes the child's."""
    if child.parent_id is not None:
        tx.change(waits, _NUDGE_FOR_CHILD, child=child.id)
        tx.effects.append(DriveDue())
