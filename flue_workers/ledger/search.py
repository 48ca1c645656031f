"""The full-text index of what was said: GIN on PostgreSQL, and FTS5 on SQLite.

Admission and settlement write nothing here. They move an instance's `active_at`, and an instance whose
`indexed_at` differs from that is read again later. That visit also merges its text batches.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from sqlalchemy import ClauseElement, ColumnElement, bindparam, cast, column, func, select, table, text
from sqlalchemy.dialects.postgresql import TSQUERY

from flue_workers.conversation.encoding import loads
from flue_workers.conversation.merging import Merged
from flue_workers.conversation.words import Said, text_of, words_in
from flue_workers.ledger import merging, stream
from flue_workers.ledger.db.query import NOW, Flavour, Query, bound, constant, unindexed
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances.instances import INSTANCE, instance_row
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.schema import instances, search, submissions

#: The `source` of the row that holds the words of an instance's path and title.
NAME_SOURCE = ""
_BATCHES_AT_ONCE, _BYTES_AT_ONCE = 2000, 2**20


class Stale(NamedTuple):
    """An instance that has been active since it was last indexed."""

    instance: InstanceRow
    active_at: float
    indexed_at: float
    indexed_batch: int


class Reindexed(NamedTuple):
    stale: Stale
    #: The space-separated words of each source.
    words: dict[str, str]
    #: The last batch that need not be read again.
    last_batch: int
    merges: list[Merged]


_of = instances.c
# FTS5 is searched through a hidden column that has the name of its table.
_FTS = table("flue_search_fts", column("rowid"), column("flue_search_fts"))


@cache
def _stale(is_filtered: bool) -> Query:
    rows = INSTANCE.add_columns(_of.active_at, _of.indexed_at, _of.indexed_batch).where(
        _of.indexed_at != _of.active_at, _of.active_at <= NOW - bindparam("quiet_for")
    )
    if is_filtered:
        # Or the planner may walk the tenant's whole history in search of these few.
        rows = rows.where(unindexed(_of.tenant == bindparam("tenant")))
    return Query(rows.order_by(_of.active_at.desc()).limit(bindparam("most")))


def _upsert(flavour: Flavour) -> ClauseElement:
    insert = flavour.insert(search).inline().values(bound("instance_uid", "source", "words"))
    return insert.on_conflict_do_update(
        index_elements=["instance_uid", "source"],
        set_={"words": insert.excluded.words},
        where=search.c.words != insert.excluded.words,
    )


_UPSERT = Query(_upsert)
_UNSETTLED = Query(
    select(submissions.c.id, submissions.c.message).where(
        submissions.c.instance_uid == bindparam("uid"), submissions.c.seq > bindparam("seq")
    )
)
_TRY_LOCK = Query(
    lambda flavour: (
        select(_of.uid, _of.indexed_at, _of.title)
        .where(flavour.among(_of.uid, "uids"))
        .with_for_update(of=instances, key_share=True, skip_locked=True)
    )
)
_MERGE_SEGMENTS = Query(text("INSERT INTO flue_search_fts (flue_search_fts) VALUES ('optimize')"))


def stale(tx: Transaction, tenant: str | None, quiet_for: float, most: int) -> list[Stale]:
    """Those that have been quiet for that many seconds, the most recently active first."""
    rows = tx.rows(_stale(tenant is not None), tenant=tenant, quiet_for=quiet_for, most=most)
    return [
        Stale(instance_row(row), row["active_at"], row["indexed_at"], row["indexed_batch"]) for row in rows
    ]


def read_words(tx: Transaction, stale: Stale) -> Reindexed:
    instance = stale.instance
    merges = merging.plan(tx, instance.uid, stale.indexed_batch)
    if instance.unlisted:
        return Reindexed(stale, {}, stale.indexed_batch, merges)
    name = unquote(instance.path.removeprefix("/agents/").replace("/sub/", "/"))
    texts = {NAME_SOURCE: f"{name} {instance.title or ''}"}
    # A message reaches the stream only when its turn comes.
    for row in tx.rows(_UNSETTLED, uid=instance.uid, seq=instance.settled_seq) if instance.unsettled else ():
        message = loads(row["message"])
        texts[row["id"]] = f"{message['body']} {text_of(message['files'])}"
    said, after, last_batch = Said(), stale.indexed_batch, stale.indexed_batch
    while batches := stream.read_chunks(tx, instance.uid, after, _BATCHES_AT_ONCE, _BYTES_AT_ONCE).batches:
        for after, chunks in batches:
            said.extend(chunks)
            last_batch = after if said.is_whole else last_batch
    texts |= said.by_submission()
    words = {source: " ".join(words_in(each)) for source, each in texts.items()}
    return Reindexed(stale, words, last_batch, merges)


def store(tx: Transaction, reindexed: Sequence[Reindexed]) -> int:
    """Returns how many were stored. One that is locked, or was renamed or indexed meanwhile, is left."""
    locked = tx.rows(_TRY_LOCK, uids=[each.stale.instance.uid for each in reindexed])
    now = {(row["uid"], row["indexed_at"], row["title"]) for row in locked}
    unchanged = [
        each
        for each in reindexed
        if (each.stale.instance.uid, each.stale.indexed_at, each.stale.instance.title) in now
    ]
    for (instance, active_at, _, _), words, last_batch, _ in unchanged:
        for source, each in words.items():
            tx.change(search, _UPSERT, instance_uid=instance.uid, source=source, words=each)
        tx.update(instances, instance.uid, indexed_at=active_at, indexed_batch=last_batch)
    merging.apply(tx, {each.stale.instance.uid: each.merges for each in unchanged})
    return len(unchanged)


def purge_deleted(tx: Transaction) -> None:
    """FTS5 keeps the words of deleted rows in its tables until their segments are merged."""
    if not tx.flavour.is_postgresql:
        tx.rows(_MERGE_SEGMENTS)


def matches(flavour: Flavour) -> ColumnElement[bool]:
    """Whether a row of `search` matches the parameter `words`, which `as_query` makes."""
    if flavour.is_postgresql:
        indexed = func.array_to_tsvector(func.string_to_array(search.c.words, constant(" ")))
        return indexed.bool_op("@@")(cast(bindparam("words"), TSQUERY))
    return search.c.id.in_(
        select(_FTS.c.rowid).where(_FTS.c.flue_search_fts.bool_op("MATCH")(bindparam("words")))
    )


def as_query(flavour: Flavour, words: Sequence[str]) -> str:
    """Each word must begin some word of the row. They come from `words_in`, so none needs escaping."""
    if flavour.is_postgresql:
        return " & ".join(f"'{word}':*" for word in words)
    return " ".join(f'"{word}"*' for word in words)
