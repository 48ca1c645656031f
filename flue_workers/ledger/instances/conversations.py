"""A user's list of their conversations, and their titles."""

import math
from typing import NamedTuple

from sqlalchemy import ColumnElement, Text, bindparam, cast, select, tuple_

from flue_workers.conversation.encoding import storable
from flue_workers.conversation.inputs import Message
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.instances.instances import INSTANCE, instance_row
from flue_workers.ledger.rows import InstanceRow, Status
from flue_workers.ledger.schema import instances as table
from flue_workers.ledger.schema import submissions

_TITLE_LENGTH = 80


class Position(NamedTuple):
    """A place in the list, which runs from the greatest of these to the least."""

    active_at: float
    uid: str


TOP = Position(math.inf, "")


class Listed(NamedTuple):
    instance: InstanceRow
    position: Position
    #: That of its oldest unsettled message, if it has one.
    status: Status | None


_of = table.c
_STATUS = select(submissions.c.status).where(
    submissions.c.instance_uid == _of.uid, submissions.c.seq == _of.settled_seq + 1
)
_AGENT = cast(bindparam("agent"), Text)


def _page(*conditions: ColumnElement[bool]) -> Query:
    return Query(
        INSTANCE.add_columns(_of.active_at, _STATUS.scalar_subquery().label("status"))
        .where(*conditions, _of.tenant == bindparam("tenant"), _of.parent_uid.is_(None), ~_of.unlisted)
        .where(_AGENT.is_(None) | (_of.agent == _AGENT))
        .where(
            tuple_(_of.active_at, _of.uid)
            < tuple_(bindparam("active_at", type_=_of.active_at.type), bindparam("uid", type_=Text))
        )
        .order_by(_of.active_at.desc(), _of.uid.desc())
        .limit(bindparam("most"))
    )


_OWNED = _page(_of.owner == bindparam("owner"))
_UNOWNED = _page(_of.owner.is_(None))
_ONE = _page(_of.address_key == bindparam("key"))


def page(
    tx: Transaction,
    tenant: str,
    owner: str | None,
    *,
    agent: str | None,
    only_key: str | None,
    after: Position,
    most: int,
) -> list[Listed]:
    """The roots that `owner` owns, or that nobody does. With `only_key`, at most the one at that address."""
    query = _ONE if only_key else _UNOWNED if owner is None else _OWNED
    rows = tx.rows(query, tenant=tenant, owner=owner, agent=agent, key=only_key, most=most, **after._asdict())
    return [
        Listed(instance_row(row), Position(row["active_at"], row["uid"]), row["status"])
        for row in rows
        if owner in (None, row["owner"])
    ]


def default_title(message: Message) -> str | None:
    """The start of what the user wrote, or else the name of their first file."""
    named = (file.filename for file in message.attachments if file.filename)
    text = " ".join(message.body[: _TITLE_LENGTH * 10].split()) or next(named, "")
    return None if message.signal else storable(text[:_TITLE_LENGTH]) or None


def rename(tx: Transaction, uid: str, title: str) -> bool:
    """This is no activity, so the conversation keeps its place in the list. False if it is gone."""
    if instances.lock(tx, uid) is None:
        return False
    # The search index has to read the title again.
    tx.update(table, uid, title=title, indexed_at=0)
    return True
