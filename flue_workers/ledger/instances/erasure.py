"""Erasing a user. Each verb does a bounded part of it, so that no transaction holds many locks."""

from sqlalchemy import Text, bindparam, select

from flue_workers.conversation.encoding import dumps
from flue_workers.ledger import search
from flue_workers.ledger.cluster import keys
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import deletion, instances
from flue_workers.ledger.schema import deliveries, schedules, submissions
from flue_workers.ledger.schema import instances as table
from flue_workers.ledger.submissions import settling
from flue_workers.ledger.submissions.submissions import lock, message

_TENANT, _SUBJECT = bindparam("tenant", type_=Text), bindparam("subject", type_=Text)
_OWNED = Query(
    select(table.c.uid).where(
        table.c.tenant == _TENANT, table.c.owner == _SUBJECT, table.c.parent_uid.is_(None)
    )
)
_SENT = Query(
    select(submissions.c.instance_uid, submissions.c.id)
    .where(submissions.c.subject == _SUBJECT, submissions.c.tenant == _TENANT)
    .order_by(submissions.c.id.desc())
)
_IN_TENANT = (
    select(table.c.uid).where(table.c.uid == schedules.c.instance_uid, table.c.tenant == _TENANT).exists()
)
_DELETE_SCHEDULES = Query(schedules.delete().where(schedules.c.subject == _SUBJECT, _IN_TENANT))
_DELETE_DELIVERIES = Query(
    deliveries.delete().where(deliveries.c.tenant == _TENANT, deliveries.c.owner == _SUBJECT)
)


def begin(tx: Transaction, tenant: str, subject: str) -> list[str]:
    """End the user's tokens, so that they make nothing new. Returns the roots that the user owns."""
    keys.revoke_of_user(tx, tenant, subject)
    return [row["uid"] for row in tx.rows(_OWNED, tenant=tenant, subject=subject)]


def delete_root(tx: Transaction, uid: str) -> None:
    if root := instances.lock(tx, uid):
        deletion.delete(tx, root)


def sent_elsewhere(tx: Transaction, tenant: str, subject: str) -> dict[str, list[str]]:
    """By instance, the user's submissions that their own conversations did not take along, newest first."""
    sent: dict[str, list[str]] = {}
    for row in tx.rows(_SENT, tenant=tenant, subject=subject):
        sent.setdefault(row["instance_uid"], []).append(row["id"])
    return sent


def strip(tx: Transaction, uid: str, submission_ids: list[str], subject: str) -> None:
    """Abort these, and keep of their sender only the subject, which is the record of who sent them."""
    if (instance := instances.lock(tx, uid)) is None:
        return
    for submission_id in submission_ids:
        if (found := lock(tx, submission_id)) is None:
            continue
        if found.status != "settled":
            settling.abort(tx, instance, submission_id)
        stored = message(tx, submission_id) | {"caller": {"subject": subject}}
        stored.pop("context", None)
        tx.update(submissions, submission_id, message=dumps(stored))


def finish(tx: Transaction, tenant: str, subject: str) -> None:
    """These come last, because the user's work could add to them until it was stopped."""
    tx.rows(_DELETE_SCHEDULES, tenant=tenant, subject=subject)
    tx.rows(_DELETE_DELIVERIES, tenant=tenant, subject=subject)
    search.purge_deleted(tx)
