"""A conversation's files. Each is stored once, and the stream names it by its id."""

import re

from sqlalchemy import ClauseElement, Text, bindparam, func, select

from flue_workers.conversation.encoding import Json, present, storable
from flue_workers.conversation.inputs import Attachment
from flue_workers.ledger.db.query import Flavour, Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import attachments, batches
from flue_workers.ledger.submissions import fence
from flue_workers.ledger.submissions.fence import Authority

_of = attachments.c
_IS_IT = (_of.instance_uid == bindparam("uid")) & (_of.id == bindparam("id"))
_FIND = Query(select(_of.id).where(_IS_IT))
_READ = Query(select(_of.media_type, _of.data, _of.filename).where(_IS_IT))
_LIST = Query(
    select(_of.id, _of.media_type, _of.filename, func.length(_of.data).label("size"))
    .where(_of.instance_uid == bindparam("uid"))
    .order_by(_of.id)
)
_ID = re.compile(r"att_[0-9a-f]+")
_NAMING = Query(
    select(batches.c.chunks, batches.c.notes).where(
        batches.c.instance_uid == bindparam("target"),
        select(_of.id).where(_of.instance_uid == bindparam("uid")).exists(),
        batches.c.chunks.like("%att_%") | batches.c.notes.like("%att_%"),
    )
)


def _copy(flavour: Flavour) -> ClauseElement:
    contents = [column for column in _of if column is not _of.instance_uid]
    rows = select(bindparam("target", type_=Text), *contents).where(
        _of.instance_uid == bindparam("uid"), flavour.among(_of.id, "ids")
    )
    return attachments.insert().inline().from_select([_of.instance_uid, *contents], rows)


_COPY = Query(_copy)


def of_instance(tx: Transaction, uid: str) -> list[Json]:
    """As `file` parts."""
    return [
        present(
            type="file", id=row["id"], mediaType=row["media_type"], size=row["size"], filename=row["filename"]
        )
        for row in tx.rows(_LIST, uid=uid)
    ]


def read(tx: Transaction, uid: str, attachment_id: str) -> Attachment | None:
    row = tx.row(_READ, uid=uid, id=attachment_id)
    return None if row is None else Attachment(row["media_type"], row["data"], row["filename"], attachment_id)


def store(tx: Transaction, authority: Authority, file: Attachment) -> None:
    """Add a file on behalf of an attempt or a handler. It is safe to repeat."""
    uid = fence.hold(tx, authority).uid
    if tx.row(_FIND, uid=uid, id=file.id) is None:
        add(tx, uid, file)


def copy_named(tx: Transaction, uid: str, target_uid: str, *, also: list[str]) -> None:
    """Copy the files that the target's stream names, and those whose ids are in `also`."""
    rows = tx.rows(_NAMING, uid=uid, target=target_uid)
    if ids := {*also, *(id for row in rows for id in _ID.findall(f"{row['chunks']} {row['notes']}"))}:
        tx.rows(_COPY, uid=uid, target=target_uid, ids=list(ids))


def add(tx: Transaction, uid: str, file: Attachment) -> None:
    filename = file.filename and storable(file.filename)
    tx.insert(
        attachments,
        instance_uid=uid,
        id=file.id,
        media_type=file.media_type,
        filename=filename,
        data=file.data,
    )
