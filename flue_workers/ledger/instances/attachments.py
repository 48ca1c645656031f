"""A conversation's files. Each is stored once, and the stream names it by its id."""

from sqlalchemy import bindparam, func, select

from flue_workers.conversation.encoding import Json, present, storable
from flue_workers.conversation.inputs import Attachment
from flue_workers.ledger import stream
from flue_workers.ledger.db.query import Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import attachments

_of = attachments.c
_LIST = Query(
    select(_of.id, _of.media_type, _of.filename, func.length(_of.data).label("size"))
    .where(_of.instance_uid == bindparam("uid"))
    .order_by(_of.id)
)


def of_instance(tx: Transaction, uid: str) -> list[Json]:
    """As `file` parts."""
    return [
        present(
            type="file", id=row["id"], mediaType=row["media_type"], size=row["size"], filename=row["filename"]
        )
        for row in tx.rows(_LIST, uid=uid)
    ]


def copy(tx: Transaction, source_uid: str, target_uid: str, *, named_in: str) -> None:
    """Copy the files whose ids the text `named_in` holds."""
    for file in of_instance(tx, source_uid):
        if file["id"] in named_in and (found := stream.read_attachment(tx, source_uid, file["id"])):
            add(tx, target_uid, Attachment(*found, file.get("filename"), file["id"]))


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
