"""Schedules. One that is due becomes a submission of the kind `callback`, which runs like any other.

A schedule has one unsettled submission at most. It is not due again until that has settled.
"""

from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import bindparam, exists, func, literal_column, select

from flue_workers import refusals
from flue_workers.access import NOBODY, Caller
from flue_workers.conversation.encoding import Json, dumps, jsonable, loads
from flue_workers.conversation.inputs import Message
from flue_workers.ids import new_id
from flue_workers.ledger.db.query import NOW, Query, constant
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.effects import DriveDue
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.schema import instances, schedules, submissions
from flue_workers.ledger.submissions import fence
from flue_workers.ledger.submissions.fence import Authority
from flue_workers.schedule_spec import ScheduleSpec

#: Crashes after which a callback is given up on.
MAX_ATTEMPTS = 3
#: An instance keeps this many of its latest callbacks' records, since a schedule may make ten a second.
KEPT_CALLBACKS = 100


@dataclass(frozen=True, kw_only=True)
class ScheduleRequest:
    id: str
    callback: str
    payload: Any
    spec: ScheduleSpec
    timeout: float
    #: Replaces the instance's schedule that has this key.
    key: str | None = None
    caller: Caller = NOBODY


@dataclass
class ScheduleRow:
    id: str
    instance_uid: str
    agent: str
    callback: str
    payload: str
    key: str | None
    subject: str | None
    claims: str | None
    every: float | None
    cron: str | None
    timezone: str | None
    timeout: float
    next_at: float
    due_at: float | None

    @property
    def recurrence(self) -> ScheduleSpec:
        return ScheduleSpec(every=self.every, cron=self.cron, timezone=self.timezone)


_of, _runs = schedules.c, submissions.c
_OF_INSTANCE = _of.instance_uid == bindparam("uid")
_LIST = Query(select(schedules).where(_OF_INSTANCE).order_by(_of.next_at, _of.id))
_COUNT = Query(select(func.count().label("count")).where(_OF_INSTANCE))
_ALIKE = Query(
    select(schedules).where(
        _OF_INSTANCE,
        (_of.id == bindparam("id"))
        | (_of.key == bindparam("key"))
        | ((_of.callback == bindparam("callback")) & (_of.every.is_not(None) | _of.cron.is_not(None))),
    )
)
_CANCEL = Query(schedules.delete().where(_of.id == bindparam("id"), _OF_INSTANCE).returning(_of.id))
_LOCK = Query(
    lambda flavour: select(schedules).where(flavour.among(_of.id, "ids")).with_for_update(of=schedules)
)
_LOCK_DUE = Query(
    lambda flavour: (
        select(schedules, instances.c.tenant, NOW.label("now"))
        .join_from(schedules, instances)
        .where(flavour.among(_of.id, "ids"), _of.due_at <= NOW)
        .with_for_update(of=schedules, skip_locked=True)
        .suffix_with(f"FOR KEY SHARE OF {instances.name} SKIP LOCKED", dialect="postgresql")
    )
)
_OLD_CALLBACKS = (
    select(_runs.id)
    .where(_runs.instance_uid == bindparam("uid"), _runs.seq.is_(None), _runs.status == constant("settled"))
    .order_by(_runs.settled_at.desc())
    .offset(literal_column(str(KEPT_CALLBACKS)))
    .correlate(None)
)
_retry = submissions.alias("retry").c
_IS_RETRYING = exists().where(
    _retry.instance_uid == bindparam("uid"),
    _retry.seq.is_(None),
    _retry.schedule_id.is_(None),
    _retry.status != constant("settled"),
)
# A retry that has not settled needs the steps of the callbacks that it retries.
_FORGET_OLD_CALLBACKS = Query(
    submissions.delete().where(_runs.id.in_(_OLD_CALLBACKS), _runs.retried_by.is_(None) | ~_IS_RETRYING)
)


def _schedule_row(row: Row) -> ScheduleRow:
    return ScheduleRow(*[row[field.name] for field in fields(ScheduleRow)])


def add(tx: Transaction, authority: Authority, request: ScheduleRequest, most: int) -> ScheduleRow:
    """Asking again for a schedule that exists returns it, so a rerun of the caller adds nothing."""
    instance, spec = fence.hold(tx, authority), request.spec
    for row in tx.rows(_ALIKE, uid=instance.uid, id=request.id, key=request.key, callback=request.callback):
        if _fulfils(existing := _schedule_row(row), request):
            return existing
        if request.key is not None and existing.key == request.key:
            tx.delete(schedules, existing.id)
    if tx.rows(_COUNT, uid=instance.uid)[0]["count"] >= most:
        raise refusals.too_many_schedules(most)
    first = spec.first_time(tx.now)
    schedule = ScheduleRow(
        id=request.id,
        instance_uid=instance.uid,
        agent=instance.agent,
        callback=request.callback,
        payload=dumps(request.payload),
        key=request.key,
        subject=request.caller.subject,
        claims=dumps(jsonable(dict(request.caller.claims))),
        every=spec.every,
        cron=spec.cron,
        timezone=spec.timezone,
        timeout=request.timeout,
        next_at=first,
        due_at=first,
    )
    tx.insert(schedules, **vars(schedule))
    if first <= tx.now:
        tx.effects.append(DriveDue())
    return schedule


def _fulfils(schedule: ScheduleRow, request: ScheduleRequest) -> bool:
    """A schedule that fires once equals only itself: two reminders may well look alike."""
    return schedule.id == request.id or (
        schedule.recurrence == request.spec
        and (schedule.key, schedule.callback) == (request.key, request.callback)
        and loads(schedule.payload) == request.payload
    )


def of_instance(tx: Transaction, uid: str) -> list[ScheduleRow]:
    return [_schedule_row(row) for row in tx.rows(_LIST, uid=uid)]


def cancel(tx: Transaction, authority: Authority, schedule_id: str) -> bool:
    """A callback that is running carries on. One that has not started, or would rerun, is aborted."""
    return tx.row(_CANCEL, id=schedule_id, uid=fence.hold(tx, authority).uid) is not None


def fire(tx: Transaction, ids: list[str]) -> int:
    """Make a submission of each of these schedules that is due. Returns how many."""
    rows = tx.rows(_LOCK_DUE, ids=ids)
    for row in rows:
        tx.note_time(row)
        schedule = _schedule_row(row)
        # The identity seeds the callback's step keys, which therefore differ from tick to tick.
        call = {"payload": loads(schedule.payload), "identity": f"{schedule.id} {schedule.next_at!r}"}
        caller = Caller(schedule.subject, loads(schedule.claims or "{}"))
        enqueue_callback(
            tx,
            Message(schedule.callback, caller=caller).stored() | call,
            instance_uid=schedule.instance_uid,
            tenant=row["tenant"],
            agent=schedule.agent,
            timeout=schedule.timeout,
            schedule_id=schedule.id,
        )
        tx.update(schedules, schedule.id, due_at=None)
    for uid in sorted({row["instance_uid"] for row in rows}):
        tx.change(submissions, _FORGET_OLD_CALLBACKS, uid=uid)
    return len(rows)


def enqueue_callback(
    tx: Transaction,
    message: Json,
    *,
    instance_uid: str,
    tenant: str,
    agent: str,
    timeout: float,
    schedule_id: str | None,
) -> str:
    """A callback is ready at once. It runs beside its instance's messages, not in their order."""
    submission = SubmissionRow(
        id=new_id("sub"),
        kind="callback",
        instance_uid=instance_uid,
        tenant=tenant,
        agent=agent,
        schedule_id=schedule_id,
        subject=Message.from_stored(message).caller.subject,
        status="ready",
        timeout=timeout,
        max_attempts=MAX_ATTEMPTS,
        admitted_at=tx.now,
        ready_at=tx.now,
    )
    tx.insert(submissions, **vars(submission), message=dumps(message))
    tx.effects.append(DriveDue())
    return submission.id


def advance(tx: Transaction, ids: list[str]) -> None:
    """Their callbacks have settled. Ticks that passed meanwhile collapse into the one just run."""
    finished = []
    for schedule in map(_schedule_row, tx.rows(_LOCK, ids=ids) if ids else ()):
        if (next_at := schedule.recurrence.next_time(schedule.next_at, tx.now)) is None:
            finished.append(schedule.id)
        else:
            tx.update(schedules, schedule.id, next_at=next_at, due_at=next_at)
    tx.delete(schedules, *finished)
