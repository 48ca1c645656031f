"""Appending to streams and reading them back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from sqlalchemy import BigInteger, ClauseElement, Text, bindparam, func, literal_column, select

from flue_workers.conversation import merging
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json, dumps, loads
from flue_workers.ledger import schema
from flue_workers.ledger.db.query import Flavour, Query
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import Appended
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.schema import batches, instances, snapshots
from flue_workers.ledger.submissions import fence, submissions


class Append(NamedTuple):
    """An attempt's next batch. Only the fence's holder appends, so it numbers batches itself."""

    claim: Claim
    number: int
    chunks: str | None
    notes: str | None

    @classmethod
    def of(cls, claim: Claim, number: int, batch: Batch) -> Self:
        return cls(claim, number, _encoded(batch.chunks), _encoded(batch.notes))


class AppendResult(NamedTuple):
    """What an attempt learns from a write without asking."""

    admitted_seq: int
    state_version: int


class Shown(NamedTuple):
    """Consecutive batches' chunks, each list with its batch's number."""

    batches: list[tuple[int, list[Json]]]
    #: The bytes of JSON that they were read from.
    size: int


class Head(NamedTuple):
    uid: str
    number: int


def _encoded(records: list[Json]) -> str | None:
    return dumps(records) if records else None


def _chunks(flavour: Flavour) -> ClauseElement:
    # PostgreSQL knows a value's size in bytes without fetching it.
    size = func.coalesce((func.octet_length if flavour.is_postgresql else func.length)(batches.c.chunks), 0)
    before = func.sum(size).over(order_by=batches.c.number) - size
    sized = select(batches.c.number, batches.c.chunks, before.label("before")).where(_IN_RANGE).subquery()
    return (
        select(sized.c.number, sized.c.chunks)
        .where(sized.c.before < bindparam("size"))
        .order_by(sized.c.number)
    )


def _chunks_from(flavour: Flavour) -> ClauseElement:
    given = flavour.given(uids=Text, firsts=BigInteger)
    is_wanted = (batches.c.instance_uid == given.c.uids) & (batches.c.number >= given.c.firsts)
    return (
        select(batches.c.instance_uid, batches.c.number, batches.c.chunks)
        .join_from(given, batches, is_wanted)
        .order_by(batches.c.number)
    )


def _append_many(flavour: Flavour) -> ClauseElement:
    """One statement, fence included, because every stream runs it many times a second."""
    given = fence.given_claims(flavour, new_number=BigInteger, new_chunks=Text, new_notes=Text)
    rows = select(
        schema.submissions.c.instance_uid, given.c.new_number, given.c.new_chunks, given.c.new_notes
    )
    rows = fence.standing(rows, given).where(submissions.OF_INSTANCE)
    own = instances.alias("own")
    is_own = own.c.uid == literal_column(f"{batches.name}.instance_uid")
    return (
        flavour.insert(batches)
        .from_select(["instance_uid", "number", "chunks", "notes"], submissions.skipping_locked(rows))
        # A batch whose commit was applied but never acknowledged is sent again. It stays as it is.
        .on_conflict_do_update(index_elements=list(batches.primary_key), set_={"notes": batches.c.notes})
        .returning(batches.c.instance_uid)
        .returning(
            *(
                select(own.c[name]).where(is_own).scalar_subquery().label(name)
                for name in AppendResult._fields
            )
        )
    )


def _notes(flavour: Flavour) -> ClauseElement:
    """One statement, so that a snapshot that is saved meanwhile can leave no gap."""
    given = flavour.given(uids=Text, after=BigInteger)
    is_newer = (snapshots.c.instance_uid == given.c.uids) & (snapshots.c.number > given.c.after)
    start = func.coalesce(select(snapshots.c.number).where(is_newer).scalar_subquery(), given.c.after)
    since = (
        select(batches.c.instance_uid, batches.c.number.label("number"), batches.c.notes)
        .join_from(given, batches, (batches.c.instance_uid == given.c.uids) & (batches.c.number > start))
        .where(batches.c.notes.is_not(None))
    )
    return since.union_all(select(snapshots).join_from(given, snapshots, is_newer)).order_by("number")


_OF_INSTANCE = batches.c.instance_uid == bindparam("uid")
#: Later than any batch.
NO_END = 2**62
# A merged row has the number of its last batch, so the row that holds the batch `last` may have a later one.
_later = batches.alias("later")
_ROW_OF_LAST = (
    select(func.min(_later.c.number))
    .where(_later.c.instance_uid == bindparam("uid"), _later.c.number >= bindparam("last"))
    .scalar_subquery()
)
_IN_RANGE = (
    _OF_INSTANCE
    & (batches.c.number > bindparam("after"))
    & (batches.c.number <= func.coalesce(_ROW_OF_LAST, bindparam("last")))
)
LAST_NUMBER = func.coalesce(
    select(func.max(batches.c.number)).where(batches.c.instance_uid == instances.c.uid).scalar_subquery(), 0
).label("head")

_APPEND_MANY = Query(_append_many)
_HEADS_AT = Query(
    lambda flavour: select(instances.c.address_key, instances.c.uid, LAST_NUMBER).where(
        flavour.among(instances.c.address_key, "keys")
    )
)
_HEADS = Query(
    lambda flavour: select(instances.c.uid, LAST_NUMBER).where(flavour.among(instances.c.uid, "uids"))
)
_HEAD = Query(select(func.coalesce(func.max(batches.c.number), 0).label("head")).where(_OF_INSTANCE))
_CHUNKS = Query(_chunks)
_NOTES = Query(_notes)
_CHUNKS_FROM = Query(_chunks_from)
_EVERY_NOTE = Query(
    select(batches.c.notes).where(_OF_INSTANCE, batches.c.notes.is_not(None)).order_by(batches.c.number)
)
_WHOLE = Query(
    select(batches.c.number, batches.c.chunks, batches.c.notes).where(_IN_RANGE).order_by(batches.c.number)
)
_COPY = Query(
    batches.insert()
    .inline()
    .from_select(
        list(batches.c),
        select(bindparam("target", type_=Text), batches.c.number, batches.c.chunks, batches.c.notes).where(
            _OF_INSTANCE, batches.c.number <= bindparam("last")
        ),
    )
)


def append_many(tx: Transaction, appends: Sequence[Append]) -> list[AppendResult | None]:
    """Commit many attempts' batches together."""
    # The result names no claim, so of two claims on one instance only the later request is tried here.
    tried = {append.claim.instance: append for append in appends}
    rows = tx.rows(
        _APPEND_MANY,
        **fence.parameters([append.claim for append in tried.values()]),
        new_number=[append.number for append in tried.values()],
        new_chunks=[append.chunks for append in tried.values()],
        new_notes=[append.notes for append in tried.values()],
    )
    written = {
        tried[row["instance_uid"]].claim: AppendResult(row["admitted_seq"], row["state_version"])
        for row in rows
    }
    results = [written.get(append.claim) for append in appends]
    tx.effects += [
        Appended(append.claim.instance, append.number, append.chunks)
        for append, result in zip(appends, results, strict=True)
        if result
    ]
    return results


def append_locked(tx: Transaction, uid: str, batch: Batch, number: int | None = None) -> None:
    """Append under the instance's lock, when no attempt can be writing."""
    number, chunks = number or head(tx, uid) + 1, _encoded(batch.chunks)
    tx.insert(batches, instance_uid=uid, number=number, chunks=chunks, notes=_encoded(batch.notes))
    tx.effects.append(Appended(uid, number, chunks))


def copy_turns(tx: Transaction, uid: str, target_uid: str, last: int) -> None:
    """Start a new instance's stream with this one's batches, up to one that ends a turn."""
    tx.rows(_COPY, uid=uid, target=target_uid, last=last)


def head(tx: Transaction, uid: str) -> int:
    number: int = tx.rows(_HEAD, uid=uid)[0]["head"]
    return number


def heads_at(tx: Transaction, address_keys: list[str]) -> list[Head | None]:
    found = {
        row["address_key"]: Head(row["uid"], row["head"]) for row in tx.rows(_HEADS_AT, keys=address_keys)
    }
    return [found.get(key) for key in address_keys]


def heads(tx: Transaction, uids: list[str]) -> list[int | None]:
    """The last batch number of each of `uids`, or None if it is gone."""
    found = {row["uid"]: row["head"] for row in tx.rows(_HEADS, uids=uids)}
    return [found.get(uid) for uid in uids]


def read_chunks(tx: Transaction, uid: str, after: int, most: int, size: int) -> Shown:
    """Up to `most` batches, ending with the row that takes their total size to `size`."""
    rows = tx.rows(_CHUNKS, uid=uid, after=after, last=after + most, size=size)
    found = (batch for row in rows for batch in merging.split(row["number"], row["chunks"]))
    return Shown(
        [batch for batch in found if after < batch[0] <= after + most],
        sum(len(row["chunks"] or "") for row in rows),
    )


def read_notes(tx: Transaction, after: Mapping[str, int]) -> dict[str, list[str]]:
    """For each `uid` in `after`, the notes that follow the number given for it, or a later snapshot."""
    notes = defaultdict(list)
    for row in tx.rows(_NOTES, uids=list(after), after=list(after.values())) if after else ():
        notes[row["instance_uid"]].append(row["notes"])
    return notes


def read_chunks_from(tx: Transaction, firsts: Mapping[str, int | None]) -> dict[str, list[Json]]:
    """For each `uid`, the chunks from the given batch on. That batch must begin a turn."""
    found: dict[str, list[Json]] = {uid: [] for uid in firsts}
    for row in tx.rows(_CHUNKS_FROM, uids=list(firsts), firsts=list(firsts.values())) if firsts else ():
        for _, chunks in merging.split(row["number"], row["chunks"]):
            found[row["instance_uid"]] += chunks
    return found


def read_every_chunk(tx: Transaction, uid: str) -> list[Json]:
    return read_chunks_from(tx, {uid: 1})[uid]


def read_every_note(tx: Transaction, uid: str) -> list[Json]:
    return [note for row in tx.rows(_EVERY_NOTE, uid=uid) for note in loads(row["notes"])]


def read_batches(tx: Transaction, uid: str, after: int = 0, last: int | None = None) -> list[Batch]:
    """One for each number, from the one that follows `after` up to `last` or the head."""
    last = NO_END if last is None else last
    return [
        Batch(chunks, loads(row["notes"] or "[]"))
        for row in tx.rows(_WHOLE, uid=uid, after=after, last=last)
        for number, chunks in merging.split(row["number"], row["chunks"])
        if after < number <= last
    ]


def read_since(tx: Transaction, uid: str, first: int | None, last: int | None = None) -> Batch:
    """Everything from batch `first` on, as one. A submission that never started has no first batch."""
    whole = Batch()
    for batch in read_batches(tx, uid, first - 1, last) if first else ():
        whole.chunks += batch.chunks
        whole.notes += batch.notes
    return whole
