"""Admission: a message becomes a submission, or nothing is stored."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, select

from flue_workers.address import Address
from flue_workers.conversation.batch import BEGINNING
from flue_workers.conversation.encoding import dumps
from flue_workers.conversation.inputs import Message
from flue_workers.definition import AgentDefinition, BusyPolicy
from flue_workers.errors import Refusal
from flue_workers.ids import new_id
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.transaction import Query, Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.schema import submissions
from flue_workers.ledger.submissions import claims, settling
from flue_workers.ledger.submissions.submissions import IS_QUEUED, IS_READY
from flue_workers.settings import Settings

_RETRY_AFTER = {"Retry-After": "2"}


@dataclass(frozen=True, kw_only=True)
class AdmitRequest:
    """A message and the terms on which it is sent."""

    agent: AgentDefinition
    message: Message
    when_busy: BusyPolicy | None = None
    idempotency_key: str | None = None
    initial_data: Any = None
    #: Refuse if the instance exists.
    only_new: bool = False
    #: Refuse unless the instance has this `uid`.
    only_uid: str | None = None
    traceparent: str | None = None
    #: Workers that may be given the claim at once, which saves a drive pass.
    candidates: Sequence[str] = ()
    id: str = field(default_factory=lambda: new_id("sub"))

    @property
    def may_join(self) -> bool:
        return (self.when_busy or self.agent.when_busy) == "join"

    @property
    def hashed_key(self) -> str | None:
        return self.idempotency_key and hashlib.sha256(dumps(self.idempotency_key).encode()).hexdigest()

    @property
    def digest(self) -> str | None:
        """Tells a repeat from a different message under the same key."""
        return self.idempotency_key and self.message.digest(self.initial_data)


class Admitted(NamedTuple):
    submission_id: str
    uid: str
    #: A batch number that comes before all of the submission's output.
    offset: int
    deduplicated: bool = False


_WITH_KEY = Query(
    select(submissions.c.id, submissions.c.digest).where(
        submissions.c.idempotency_key == bindparam("key"), submissions.c.instance_uid == bindparam("uid")
    )
)
_WITH_ID = Query(select(submissions.c.id).where(submissions.c.id == bindparam("id")))
_OF_TENANT = select(func.count()).where(submissions.c.tenant == bindparam("tenant"))
_BACKLOG = Query(
    select(
        (_OF_TENANT.where(IS_READY).scalar_subquery() + _OF_TENANT.where(IS_QUEUED).scalar_subquery()).label(
            "count"
        )
    )
)


def admit(
    tx: Transaction, address: Address, creatable: list[bool], sending: AdmitRequest, limits: Settings
) -> Admitted:
    if sending.only_uid is None:
        instance, created = instances.reach(
            tx, address, creatable, max_children=limits.max_children, initial_data=sending.initial_data
        )
    elif found := instances.lock_at(tx, address):
        instance, created = found, False
    else:
        raise _no_such_uid()
    if not created and tx.row(_WITH_ID, id=sending.id):
        # The express statement stored it, and its answer was lost.
        return Admitted(sending.id, instance.uid, BEGINNING)
    return admit_to(tx, instance, sending, limits, created=created)


def admit_to(
    tx: Transaction, instance: InstanceRow, sending: AdmitRequest, limits: Settings, *, created: bool = False
) -> Admitted:
    """Admit to an instance that the caller holds."""
    if not created:
        if repeat := _repeat(tx, instance, sending):
            return repeat
        _check_uid(instance, sending)
    offset = 0 if created else stream.head(tx, instance.uid)
    _apply_busy_policy(tx, instance, sending)
    if instance.unsettled - 1 >= limits.max_queued_per_instance:
        raise _queue_full("This conversation", limits.max_queued_per_instance)
    worker_id = None if instance.unsettled else claims.free_worker(tx, sending.candidates)
    if (
        worker_id is None
        and tx.rows(_BACKLOG, tenant=instance.tenant)[0]["count"] >= limits.max_queued_per_tenant
    ):
        raise _queue_full("This tenant", limits.max_queued_per_tenant)
    enqueue(tx, instance, sending, worker_id=worker_id)
    return Admitted(sending.id, instance.uid, offset)


def enqueue(
    tx: Transaction,
    instance: InstanceRow,
    sending: AdmitRequest,
    *,
    worker_id: str | None = None,
    parent: SubmissionRow | None = None,
) -> None:
    """Store the submission. If it is first in line, start its clock and give it to `worker_id`."""
    agent, fence = sending.agent, instance.fence
    timeout = agent.timeout if parent is None else min(agent.timeout, parent.time_left or 0)
    submission = SubmissionRow(
        id=sending.id,
        instance_uid=instance.uid,
        seq=instance.admitted_seq + 1,
        tenant=instance.tenant,
        agent=instance.agent,
        status="queued",
        may_join=sending.may_join,
        traceparent=sending.traceparent,
        parent_id=parent.id if parent else None,
        root_id=(parent.root_id or parent.id) if parent else None,
        timeout=timeout,
        max_attempts=agent.max_attempts,
        abort_grace=agent.abort_grace,
        max_tokens=agent.max_tokens,
        max_cost=agent.max_cost,
        admitted_at=tx.now,
    )
    if not instance.unsettled:
        vars(submission).update(settling.first_in_line(tx, submission))
        if worker_id is None:
            tx.effects.append(DriveDue())
        else:
            fence += 1
            vars(submission).update(claims.claimed_by(tx, worker_id))
    instances.save(tx, instance, admitted_seq=submission.seq, fence=fence)
    tx.insert(
        submissions,
        **vars(submission),
        message=dumps(sending.message.stored()),
        idempotency_key=sending.hashed_key,
        digest=sending.digest,
    )
    for file in sending.message.attachments:
        tx.insert(
            schema.attachments,
            instance_uid=instance.uid,
            id=file.id,
            media_type=file.media_type,
            data=file.data,
        )
    if submission.status == "running":
        claims.send(tx, instance, submission)


def _repeat(tx: Transaction, instance: InstanceRow, sending: AdmitRequest) -> Admitted | None:
    key = sending.hashed_key
    if key is None or (earlier := tx.row(_WITH_KEY, key=key, uid=instance.uid)) is None:
        return None
    if earlier["digest"] != sending.digest:
        message = "This idempotency key was already used for a different message."
        raise Refusal(409, "submission_conflict", message, meta={"submissionId": earlier["id"]})
    return Admitted(earlier["id"], instance.uid, BEGINNING, deduplicated=True)


def _check_uid(instance: InstanceRow, sending: AdmitRequest) -> None:
    if sending.only_new:
        raise already_exists(instance)
    if sending.only_uid not in (None, instance.uid):
        raise _no_such_uid()


def _apply_busy_policy(tx: Transaction, instance: InstanceRow, sending: AdmitRequest) -> None:
    match instance.unsettled and (sending.when_busy or sending.agent.when_busy):
        case "reject":
            message = "The conversation is still working on an earlier message."
            raise Refusal(409, "conversation_busy", message, "Send it again once that has settled.")
        case "interrupt":
            settling.abort(tx, instance)


def already_exists(instance: InstanceRow) -> Refusal:
    return Refusal(409, "agent_instance_exists", "This instance already exists.", meta={"uid": instance.uid})


def _no_such_uid() -> Refusal:
    return Refusal(404, "agent_instance_not_found", "No instance with that uid lives at this path.")


def _queue_full(whose: str, limit: int) -> Refusal:
    return Refusal(429, "queue_full", f"{whose} already has {limit} messages waiting.", headers=_RETRY_AFTER)
