"""Admission: a message becomes a submission, or nothing is stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, Text, bindparam, func, select

from flue_workers import refusals
from flue_workers.address import Address
from flue_workers.conversation.batch import BEGINNING
from flue_workers.conversation.encoding import dumps, json_hash
from flue_workers.conversation.inputs import Message
from flue_workers.definition import AgentDefinition, BusyPolicy
from flue_workers.errors import Refusal
from flue_workers.ids import new_id
from flue_workers.ledger import schema, stream
from flue_workers.ledger.db.query import Flavour, Query
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.instances import attachments, imports, instances, ownership
from flue_workers.ledger.instances.conversations import default_title
from flue_workers.ledger.instances.ownership import ANYONE, Requester
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.schema import submissions
from flue_workers.ledger.submissions import budgets, claims, settling
from flue_workers.ledger.submissions.capacity import OpenWorkers, Shortlist
from flue_workers.ledger.submissions.submissions import IS_MESSAGE, IS_QUEUED, IS_READY
from flue_workers.settings import Settings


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
    #: Refuse unless the instance has had exactly this many messages.
    only_after: int | None = None
    requester: Requester = ANYONE
    #: These three apply to an instance that the request creates.
    unlisted: bool = False
    keep_for: float | None = None
    history: imports.Imported | None = None
    traceparent: str | None = None
    #: Workers that may be given the claim at once, which saves a drive pass.
    candidates: Sequence[str] = ()
    id: str = field(default_factory=lambda: new_id("sub"))

    @property
    def busy_policy(self) -> BusyPolicy:
        policy = self.when_busy or self.agent.when_busy
        # A run has one input, so nothing can join it.
        return "queue" if policy == "join" and self.agent.workflow else policy

    @property
    def hashed_key(self) -> str | None:
        return self.idempotency_key and json_hash(self.idempotency_key)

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


class _Arrival(NamedTuple):
    """A request whose instance is locked."""

    instance: InstanceRow
    request: AdmitRequest
    #: Whether the instance was created for this request.
    created: bool


def _with_keys(flavour: Flavour) -> ClauseElement:
    given, of = flavour.given(uids=Text, hashed_keys=Text), submissions.c
    matches = (of.idempotency_key == given.c.hashed_keys) & (of.instance_uid == given.c.uids)
    return select(of.instance_uid, of.id, of.digest).join_from(given, submissions, matches)


_WITH_KEYS = Query(_with_keys)
_OF_TENANT = select(func.count()).where(submissions.c.tenant == bindparam("tenant"), IS_MESSAGE)
_BACKLOG = Query(
    select(
        (_OF_TENANT.where(IS_READY).scalar_subquery() + _OF_TENANT.where(IS_QUEUED).scalar_subquery()).label(
            "count"
        )
    )
)


def admit_many(
    tx: Transaction, requests: Sequence[tuple[Address, AdmitRequest]], limits: Settings
) -> list[Admitted | Refusal | None]:
    """Gives None for a request that needs `admit`, which waits for locks and creates ancestors."""
    first = {address.key: (address, request) for address, request in reversed(requests)}
    existing = instances.try_lock_at(tx, list(first))
    missing_roots = [
        instances.NewInstance(address, request.initial_data, request.requester.subject)
        for key, (address, request) in first.items()
        if key not in existing and len(address.hops) == 1 and request.only_uid is None
    ]
    created = instances.create_many(tx, missing_roots, parent=None)
    arrivals = [
        _Arrival(instance, request, key in created)
        for key, instance in (existing | created).items()
        # An interruption cannot be taken back if the message is then refused, short of a rollback.
        if (request := first[key][1]).busy_policy != "interrupt" or not instance.unsettled
    ]
    results = dict(zip((each.request.id for each in arrivals), _admit(tx, arrivals, limits), strict=True))
    unwanted = [each for each in arrivals if each.created and isinstance(results[each.request.id], Refusal)]
    tx.delete(schema.instances, *(each.instance.uid for each in unwanted))
    return [results.get(request.id) for _, request in requests]


def admit(
    tx: Transaction, address: Address, creatable: list[bool], request: AdmitRequest, limits: Settings
) -> Admitted:
    if request.only_uid is None:
        instance, created = instances.reach(
            tx,
            address,
            creatable,
            max_children=limits.max_children,
            initial_data=request.initial_data,
            requester=request.requester,
        )
    elif found := instances.lock_at(tx, address):
        instance, created = found, False
    else:
        raise refusals.no_such_uid()
    return admit_to(tx, instance, request, limits, created=created)


def admit_to(
    tx: Transaction, instance: InstanceRow, request: AdmitRequest, limits: Settings, *, created: bool = False
) -> Admitted:
    """Admit to an instance that the caller has locked."""
    (result,) = _admit(tx, [_Arrival(instance, request, created)], limits)
    if isinstance(result, Refusal):
        raise result
    return result


def _admit(tx: Transaction, arrivals: list[_Arrival], limits: Settings) -> list[Admitted | Refusal]:
    """Each arrival is for a different instance. All is read first, so that the writes go together."""
    existing = [each for each in arrivals if not each.created]
    uids = [each.instance.uid for each in existing]
    earlier = _earlier_uses_of_keys(tx, existing)
    offsets = dict(zip(uids, stream.heads(tx, uids), strict=True)) if uids else {}
    shortlists = {
        instance.uid: Shortlist.of(request.candidates, instance.last_worker)
        for instance, request, _ in arrivals
    }
    open_workers = OpenWorkers(tx, shortlists.values())
    backlogs: dict[str, int] = {}

    def admit_one(instance: InstanceRow, request: AdmitRequest, created: bool) -> Admitted:
        # First, because the other refusals tell of the instance.
        ownership.check(tx, instance, request.requester, created=created)
        if repeated := earlier.get(instance.uid):
            if repeated["digest"] != request.digest:
                raise refusals.key_reused(repeated["id"])
            return Admitted(repeated["id"], instance.uid, BEGINNING, deduplicated=True)
        if not created:
            _check_uid(instance, request)
        elif request.unlisted or request.keep_for is not None:
            instances.save(tx, instance, unlisted=request.unlisted, keep_for=request.keep_for)
        if request.only_after not in (None, instance.admitted_seq):
            raise refusals.conversation_moved_on()
        _apply_busy_policy(tx, instance, request)
        if instance.unsettled - 1 >= limits.max_queued_per_instance:
            raise refusals.queue_full("This conversation", limits.max_queued_per_instance)
        worker_id = None if instance.unsettled else open_workers.take(shortlists[instance.uid])
        if worker_id is None:
            if (tenant := instance.tenant) not in backlogs:
                backlogs[tenant] = tx.rows(_BACKLOG, tenant=tenant)[0]["count"]
            if backlogs[tenant] >= limits.max_queued_per_tenant:
                raise refusals.queue_full("This tenant", limits.max_queued_per_tenant)
            backlogs[tenant] += 1
        if created and request.history:
            imports.seed(tx, instance, request.history)
            offsets[instance.uid] = len(request.history.batches)
        enqueue(tx, instance, request, worker_id=worker_id)
        return Admitted(request.id, instance.uid, offsets.get(instance.uid) or 0)

    results: list[Admitted | Refusal] = []
    for arrival in arrivals:
        try:
            results.append(admit_one(*arrival))
        except Refusal as refusal:
            results.append(refusal)
    return results


def enqueue(
    tx: Transaction,
    instance: InstanceRow,
    request: AdmitRequest,
    *,
    worker_id: str | None = None,
    parent: SubmissionRow | None = None,
    is_held: bool = False,
) -> None:
    """Store the submission. If nothing is ahead of it, start its clock and give it to `worker_id`.

    One that `is_held` waits instead, until its parent releases it.
    """
    agent = request.agent
    submission = SubmissionRow(
        id=request.id,
        instance_uid=instance.uid,
        seq=instance.admitted_seq + 1,
        tenant=instance.tenant,
        agent=instance.agent,
        status="queued",
        subject=request.message.caller.subject,
        origin=request.message.origin(),
        may_join=request.busy_policy == "join",
        traceparent=request.traceparent,
        parent_id=parent.id if parent else None,
        root_id=(parent.root_id or parent.id) if parent else None,
        timeout=agent.timeout if parent is None else min(agent.timeout, _time_left(tx, parent)),
        max_attempts=agent.max_attempts,
        abort_grace=agent.abort_grace,
        max_tokens=agent.max_tokens,
        max_cost=agent.max_cost,
        admitted_at=tx.now,
    )
    budgets.open_for(tx, submission, parent)
    if is_held:
        submission.status = "waiting"
    elif not instance.unsettled:
        vars(submission).update(settling.first_in_queue(tx, submission))
        if worker_id is None:
            tx.effects.append(DriveDue())
        else:
            vars(submission).update(claims.claimed_by(tx, submission, worker_id))
            claims.send(tx, instance, submission)
    instances.save(
        tx, instance, admitted_seq=submission.seq, title=instance.title or default_title(request.message)
    )
    tx.insert(
        submissions,
        **vars(submission),
        message=dumps(request.message.stored()),
        idempotency_key=request.hashed_key,
        digest=request.digest,
    )
    for file in request.message.attachments:
        attachments.add(tx, instance.uid, file)


def _time_left(tx: Transaction, submission: SubmissionRow) -> float:
    return (submission.time_left or 0) if submission.deadline is None else submission.deadline - tx.now


def _earlier_uses_of_keys(tx: Transaction, arrivals: list[_Arrival]) -> dict[str, Row]:
    """By instance, the submission that already has the arrival's idempotency key."""
    keys = {each.instance.uid: key for each in arrivals if (key := each.request.hashed_key)}
    rows = tx.rows(_WITH_KEYS, uids=list(keys), hashed_keys=list(keys.values())) if keys else []
    return {row["instance_uid"]: row for row in rows}


def _check_uid(instance: InstanceRow, request: AdmitRequest) -> None:
    if request.only_new:
        raise refusals.instance_exists(instance.uid)
    if request.only_uid not in (None, instance.uid):
        raise refusals.no_such_uid()


def _apply_busy_policy(tx: Transaction, instance: InstanceRow, request: AdmitRequest) -> None:
    match instance.unsettled and request.busy_policy:
        case "reject":
            raise refusals.conversation_busy()
        case "interrupt":
            settling.abort(tx, instance)
