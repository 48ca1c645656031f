"""What the operator is shown of an instance or a submission, alone or in a list."""

from json import JSONDecoder
from typing import NamedTuple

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

from flue_workers.address import Address
from flue_workers.conversation.encoding import Json, loads
from flue_workers.ledger.db.query import Query, constant
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.instances.deletion import SUBTREE
from flue_workers.ledger.instances.instances import INSTANCE, instance_row
from flue_workers.ledger.reports import reports
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.schema import instances, submissions
from flue_workers.ledger.submissions.submissions import SUBMISSION, submission_row

_PREVIEW_LENGTH = 200
#: A stored message starts with `{"body":"`. A message can be megabytes long, so lists read only its start.
_BODY_AT, _START_LENGTH = 10, 2400


class InstanceSummary(NamedTuple):
    instance: InstanceRow
    title: str
    #: The public status of its oldest unsettled submission, or `idle`.
    status: str
    last_outcome: str | None
    active_at: float

    @property
    def address(self) -> Address:
        return self.instance.address


class SubmissionSummary(NamedTuple):
    submission: SubmissionRow
    path: str
    preview: str
    retried_by: str | None
    dismissed_at: float | None
    cause: Json | None

    @property
    def address(self) -> Address:
        return Address.parse(self.submission.tenant, self.path)


def _body_start(message: ColumnElement[str]) -> ColumnElement[str]:
    return func.substr(message, literal_column(str(_BODY_AT)), literal_column(str(_START_LENGTH)), type_=Text)


def public_status(status: ColumnElement[str]) -> ColumnElement[str]:
    renamed = [(status == constant(own), constant(public)) for own, public in reports.PUBLIC_STATUS.items()]
    return case(*renamed, else_=status)


def _of_submission(column: ColumnElement[str], seq: ColumnElement[int]) -> ColumnElement[str]:
    own = select(column).where(submissions.c.instance_uid == instances.c.uid, submissions.c.seq == seq)
    return own.correlate(instances).scalar_subquery()


_ONE = literal_column("1", Integer)
_FIRST_MESSAGE = _of_submission(_body_start(submissions.c.message), _ONE)
STATUS = func.coalesce(
    _of_submission(public_status(submissions.c.status), instances.c.settled_seq + _ONE), constant("idle")
)
OUTCOME = _of_submission(submissions.c.outcome, instances.c.settled_seq)
INSTANCES = INSTANCE.add_columns(
    instances.c.active_at,
    _FIRST_MESSAGE.label("body_start"),
    STATUS.label("status"),
    OUTCOME.label("outcome"),
)
_PATH = select(instances.c.path).where(instances.c.uid == submissions.c.instance_uid).scalar_subquery()
SUBMISSIONS = SUBMISSION.add_columns(
    submissions.c.retried_by,
    submissions.c.dismissed_at,
    submissions.c.cause,
    _PATH.label("path"),
    _body_start(submissions.c.message).label("body_start"),
)

_INSTANCE = Query(INSTANCES.where(instances.c.uid == bindparam("uid")))
_SUBMISSIONS = Query(
    lambda flavour: SUBMISSIONS.where(flavour.among(submissions.c.id, "ids")).order_by(
        submissions.c.id.desc()
    )
)
_TREE = Query(
    INSTANCES.join(SUBTREE, SUBTREE.c.uid == instances.c.uid)
    .order_by(SUBTREE.c.depth, instances.c.uid)
    .limit(bindparam("most"))
)


def _decoded(body_start: str | None) -> str:
    """Decode the start of a JSON string, which may stop in the middle of an escape."""
    encoded = body_start or ""
    for end in range(len(encoded), 0, -1):
        try:
            body: str = JSONDecoder().raw_decode(f'"{encoded[:end]}"')[0]
        except ValueError:
            continue
        return body
    return ""


def instance_summary(row: Row) -> InstanceSummary:
    title = row["title"] or _decoded(row["body_start"])[:_PREVIEW_LENGTH]
    return InstanceSummary(instance_row(row), title, row["status"], row["outcome"], row["active_at"])


def submission_summary(row: Row) -> SubmissionSummary:
    preview = _decoded(row["body_start"])[:_PREVIEW_LENGTH]
    return SubmissionSummary(
        submission_row(row),
        row["path"],
        preview,
        row["retried_by"],
        row["dismissed_at"],
        row["cause"] and loads(row["cause"]),
    )


def one_instance(tx: Transaction, uid: str) -> InstanceSummary | None:
    row = tx.row(_INSTANCE, uid=uid)
    return None if row is None else instance_summary(row)


def of_submissions(tx: Transaction, ids: list[str]) -> list[SubmissionSummary]:
    """Those that exist, the newest first."""
    return [submission_summary(row) for row in tx.rows(_SUBMISSIONS, ids=ids)]


def subtree(tx: Transaction, uid: str, most: int) -> list[InstanceSummary]:
    """The instance and its descendants, each after its parent."""
    return [instance_summary(row) for row in tx.rows(_TREE, uid=uid, most=most)]
