"""Forking: a new instance beside the source, with a copy of the start of its stream."""

from dataclasses import dataclass
from typing import NamedTuple

from flue_workers import refusals
from flue_workers.address import Address
from flue_workers.conversation import forking
from flue_workers.definition import AgentDefinition
from flue_workers.errors import stream_not_found
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances, state
from flue_workers.ledger.submissions import admission
from flue_workers.settings import Settings


@dataclass(frozen=True)
class Fork:
    agent: AgentDefinition
    source: Address
    target: Address
    message_id: str | None


class Forked(NamedTuple):
    uid: str
    #: The submission that answers the last input afresh, if the fork was made at a reply.
    submission_id: str | None


def fork(tx: Transaction, request: Fork, limits: Settings) -> Forked:
    *ancestors, _ = request.source.lineage()
    parent = instances.lock_at(tx, ancestors[-1]) if ancestors else None
    source = instances.lock_at(tx, request.source)
    if (
        source is None
        or (ancestors and parent is None)
        or (contents := state.contents(tx, source.uid)) is None
    ):
        raise stream_not_found()
    kept, again = forking.cut(stream.read_batches(tx, source.uid), request.message_id)
    target, created = instances.lock_or_create(
        tx, request.target, parent, max_children=limits.max_children, initial_data=contents.initial_data
    )
    if not created:
        raise refusals.instance_exists(target.uid)
    instances.save(tx, target, state=contents.state)
    for number, batch in enumerate(kept, start=1):
        stream.append_locked(tx, target.uid, batch, number)
        for file in (file for note in batch.notes if note["type"] == "input" for file in note["files"]):
            data = _bytes_of(tx, source.uid, file["id"])
            tx.insert(
                schema.attachments,
                instance_uid=target.uid,
                id=file["id"],
                media_type=file["mediaType"],
                data=data,
            )
    admitted = [
        admission.admit_to(
            tx,
            target,
            admission.AdmitRequest(
                agent=request.agent, message=stream.restored_message(tx, source.uid, stored), when_busy="join"
            ),
            limits,
        )
        for stored in again
    ]
    return Forked(target.uid, admitted[0].submission_id if admitted else None)


def _bytes_of(tx: Transaction, uid: str, attachment_id: str) -> bytes:
    found = stream.read_attachment(tx, uid, attachment_id)
    assert found is not None
    return found[1]
