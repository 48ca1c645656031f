"""What the operator is shown of an instance or a submission, alone or in a list."""

from json import JSONDecoder

from sqlalchemy import (
    ColumnElement,
    Integer,
    Text,
    bindparam,
    case,
    func,
    literal_column,
    select,
)

from flue_workers.conversation.encoding import Json, present, timestamp
from flue_workers.ledger.db.transaction import Query, Row, Transaction, constant
from flue_workers.ledger.instances.deletion import SUBTREE
from flue_workers.ledger.instances.instances import INSTANCE, instance_row
from flue_workers.ledger.reports import reports
from flue_workers.ledger.schema import instances, submissions
from flue_workers.ledger.submissions.submissions import SUBMISSION, submission_row

_PREVIEW = 200
#: A stored message starts with `{"body":"`. Lists read, and search, only this much of what follows.
_BODY_AT, _SEARCHED = 10, 2000


def opening_of(message: ColumnElement[str]) -> ColumnElement[str]:
    return func.substr(message, literal_column(str(_BODY_AT)), literal_column(str(_SEARCHED)), type_=Text)


def public_status(status: ColumnElement[str]) -> ColumnElement[str]:
    renamed = [(status == constant(own), constant(public)) for own, public in reports.PUBLIC_STATUS.items()]
    return case(*renamed, else_=status)


def _of_submission(column: ColumnElement[str], seq: ColumnElement[int]) -> ColumnElement[str]:
    own = select(column).where(submissions.c.instance_uid == instances.c.uid, submissions.c.seq == seq)
    return own.correlate(instances).scalar_subquery()


_ONE = literal_column("1", Integer)
TITLE = _of_submission(opening_of(submissions.c.message), _ONE)
STATUS = func.coalesce(
    _of_submission(public_status(submissions.c.status), instances.c.settled_seq + _ONE), constant("idle")
)
OUTCOME = _of_submission(submissions.c.outcome, instances.c.settled_seq)
INSTANCES = INSTANCE.add_columns(
    instances.c.active_at, TITLE.label("opening"), STATUS.label("status"), OUTCOME.label("outcome")
)
PATH = select(instances.c.path).where(instances.c.uid == submissions.c.instance_uid).scalar_subquery()
SUBMISSIONS = SUBMISSION.add_columns(
    submissions.c.retried_by, PATH.label("path"), opening_of(submissions.c.message).label("opening")
)

_INSTANCE = Query(INSTANCES.where(instances.c.uid == bindparam("uid")))
_SUBMISSION = Query(SUBMISSIONS.where(submissions.c.id == bindparam("id")))
_TREE = Query(
    INSTANCES.join(SUBTREE, SUBTREE.c.uid == instances.c.uid)
    .order_by(SUBTREE.c.depth, instances.c.uid)
    .limit(bindparam("most"))
)


def body_in(opening: str | None) -> str:
    """Decode as much of a stored body as `opening` holds. It may stop in the middle of an escape."""
    opening = opening or ""
    for end in range(len(opening), 0, -1):
        try:
            body: str = JSONDecoder().raw_decode(f'"{opening[:end]}"')[0]
        except ValueError:
            continue
        return body
    return ""


def instance_summary(row: Row) -> Json:
    instance = instance_row(row)
    return present(
        uid=instance.uid,
        tenant=instance.tenant,
        agent=instance.agent,
        name=instance.address.name,
        path=instance.path,
        parentUid=instance.parent_uid,
        title=body_in(row["opening"])[:_PREVIEW],
        status=row["status"],
        lastOutcome=row["outcome"],
        submissions=instance.admitted_seq,
        unsettled=instance.unsettled,
        createdAt=timestamp(instance.created_at),
        activeAt=timestamp(row["active_at"]),
    )


def submission_summary(row: Row) -> Json:
    submission = submission_row(row)
    return reports.summary(submission) | present(
        tenant=submission.tenant,
        agent=submission.agent,
        uid=submission.instance_uid,
        path=row["path"],
        preview=body_in(row["opening"])[:_PREVIEW],
        attemptCount=submission.attempts,
        parentSubmissionId=submission.parent_id,
        retriedBySubmissionId=row["retried_by"],
        usage=submission.usage.report(),
    )


def one_instance(tx: Transaction, uid: str) -> Json | None:
    row = tx.row(_INSTANCE, uid=uid)
    return None if row is None else instance_summary(row)


def one_submission(tx: Transaction, submission_id: str) -> Json | None:
    row = tx.row(_SUBMISSION, id=submission_id)
    return None if row is None else submission_summary(row)


def subtree(tx: Transaction, uid: str, most: int) -> list[Json]:
    """The instance and its descendants, each after its parent."""
    return [instance_summary(row) for row in tx.rows(_TREE, uid=uid, most=most)]
