"""Forking: a new instance beside the source, with a copy of the start of its stream.

The source is not locked, since the turns that it has ended never change. The database copies those, and
only the turns around the cut are read.
"""

from dataclasses import dataclass
from typing import NamedTuple

from flue_workers import refusals
from flue_workers.access import Caller
from flue_workers.address import Address
from flue_workers.conversation import forking
from flue_workers.definition import AgentDefinition
from flue_workers.errors import stream_not_found
from flue_workers.ledger import snapshots, stream, turns
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import attachments, instances, ownership, state
from flue_workers.ledger.instances.ownership import ANYONE, Requester
from flue_workers.ledger.submissions import admission, retries
from flue_workers.settings import Settings


@dataclass(frozen=True)
class Fork:
    agent: AgentDefinition
    source: Address
    target: Address
    message_id: str | None
    requester: Requester = ANYONE
    #: Who sends the messages that are sent again. None keeps their own senders.
    caller: Caller | None = None


class Forked(NamedTuple):
    uid: str
    #: The submission that answers the last input afresh, if the fork was made at a reply.
    submission_id: str | None


def fork(tx: Transaction, request: Fork, limits: Settings) -> Forked:
    *ancestors, _ = request.source.lineage()
    parent = instances.lock_at(tx, ancestors[-1]) if ancestors else None
    source = instances.pin_at(tx, request.source)
    if source is None or (ancestors and parent is None):
        raise stream_not_found()
    ownership.check(tx, source, request.requester, created=False)
    around = _around_cut(tx, source.uid, request.message_id)
    kept, again = forking.cut(stream.read_batches(tx, source.uid, *around), request.message_id)
    # After the stream, so that the state has every edit of the turns that are copied.
    if (contents := state.contents(tx, source.uid)) is None:
        raise stream_not_found()
    subject = request.requester.subject
    target, created = instances.lock_or_create(
        tx,
        request.target,
        parent,
        max_children=limits.max_children,
        initial_data=contents.initial_data,
        owner=source.owner if subject is None else subject,
    )
    ownership.check(tx, target, request.requester, created=created)
    if not created:
        raise refusals.instance_exists(target.uid)
    instances.save(tx, target, state=contents.state, title=source.title)
    stream.copy_turns(tx, source.uid, target.uid, around.after)
    snapshots.copy(tx, source.uid, target.uid, around.after)
    for number, batch in enumerate(kept, start=around.after + 1):
        stream.append_locked(tx, target.uid, batch, number)
    messages = [retries.same_message(tx, source, each, request.caller) for each in again]
    sent_again = [file["id"] for message in messages for file in message.stored_files]
    attachments.copy_named(tx, source.uid, target.uid, also=sent_again)
    admitted = [
        admission.admit_to(
            tx, target, admission.AdmitRequest(agent=request.agent, message=message, when_busy="join"), limits
        )
        for message in messages
    ]
    return Forked(target.uid, admitted[0].submission_id if admitted else None)


def _around_cut(tx: Transaction, uid: str, message_id: str | None) -> turns.Span:
    if message_id is not None:
        return turns.about(tx, uid, message_id)
    head = stream.head(tx, uid)
    return turns.Span(turns.end_before(tx, uid, head + 1), head)
