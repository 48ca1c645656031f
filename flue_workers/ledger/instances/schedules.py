"""Schedules, and the claims on their firings."""

import logging
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim
from sqlalchemy import bindparam, func, select

from flue_workers.conversation.encoding import dumps, loads
from flue_workers.errors import Refusal, Superseded
from flue_workers.ledger.db.transaction import NOW, Query, Row, Transaction
from flue_workers.ledger.effects import DriveDue, FiringDue
from flue_workers.ledger.instances import instances, state
from flue_workers.ledger.instances.instances import Authority
from flue_workers.ledger.instances.state import Contents
from flue_workers.ledger.rows import Firing, InstanceRow, WorkerRow
from flue_workers.ledger.schema import schedules
from flue_workers.ledger.submissions.claims import RESEND_AFTER

log = logging.getLogger(__name__)

_CHECK_EVERY = 1.5
#: Beat ticks every second, so a check that comes later than this was held up.
_LATE = 1.0
_MAX_CRASHES = 3


@dataclass(frozen=True)
class Timing:
    at: float | None = None
    delay: float | None = None
    every: float | None = None
    cron: str | None = None
    timezone: str | None = None


@dataclass
class ScheduleRow:
    id: str
    instance_uid: str
    agent: str
    callback: str
    payload: str
    every: float | None
    cron: str | None
    timezone: str | None
    timeout: float
    next_at: float
    due_at: float
    fence: int = 0
    worker_id: str | None = None
    run_id: str | None = None
    deadline: float | None = None
    crashes: int = 0
    steps: str = "{}"


IS_DUE = schedules.c.due_at <= NOW

_UNCLAIMED = {"worker_id": None, "run_id": None, "deadline": None}
_OF_INSTANCE = schedules.c.instance_uid == bindparam("uid")
_GET = Query(select(schedules).where(schedules.c.id == bindparam("id"), _OF_INSTANCE))
_LIST = Query(select(schedules).where(_OF_INSTANCE).order_by(schedules.c.next_at, schedules.c.id))
_COUNT = Query(select(func.count().label("count")).where(_OF_INSTANCE))
_DUE = Query(select(schedules).where(IS_DUE).order_by(schedules.c.due_at).limit(bindparam("most")))


def _schedule_row(row: Row) -> ScheduleRow:
    return ScheduleRow(*[row[field.name] for field in fields(ScheduleRow)])


def next_cron_time(expression: str, timezone: str, after: float) -> float | None:
    moment = next(CronSim(expression, datetime.fromtimestamp(after, ZoneInfo(timezone))), None)
    return moment.timestamp() if moment else None


def add(
    tx: Transaction,
    authority: Authority,
    schedule_id: str,
    callback: str,
    payload: Any,
    timing: Timing,
    timeout: float,
    most: int,
) -> ScheduleRow:
    """Adding an id that exists returns that schedule, so a rerun of the caller adds nothing."""
    instance = instances.hold(tx, authority)
    if existing := _get(tx, instance.uid, schedule_id):
        return existing
    if tx.rows(_COUNT, uid=instance.uid)[0]["count"] >= most:
        raise Refusal(409, "too_many_schedules", f"An instance has at most {most} schedules.")
    if timing.cron and timing.timezone:
        first = next_cron_time(timing.cron, timing.timezone, tx.now)
    else:
        first = tx.now + (timing.delay or timing.every or 0) if timing.at is None else timing.at
    if first is None:
        raise ValueError(f"The cron expression {timing.cron!r} never matches.")
    repeat = (timing.every, timing.cron, timing.timezone)
    schedule = ScheduleRow(
        schedule_id, instance.uid, instance.agent, callback, dumps(payload), *repeat, timeout, first, first
    )
    tx.insert(schedules, **vars(schedule))
    if first <= tx.now:
        tx.effects.append(DriveDue())
    return schedule


def of_instance(tx: Transaction, uid: str) -> list[ScheduleRow]:
    return [_schedule_row(row) for row in tx.rows(_LIST, uid=uid)]


def cancel(tx: Transaction, authority: Authority, schedule_id: str) -> bool:
    found = _get(tx, instances.hold(tx, authority).uid, schedule_id)
    if found:
        tx.delete(schedules, schedule_id)
    return found is not None


def due(tx: Transaction, most: int) -> list[ScheduleRow]:
    return [_schedule_row(row) for row in tx.rows(_DUE, most=most)]


def fire(tx: Transaction, seen: ScheduleRow, workers: list[WorkerRow], chosen: str | None) -> None:
    """Claim a due firing for the `chosen` worker, or check on the one that is under way."""
    instance = instances.lock(tx, seen.instance_uid)
    if instance is None or (schedule := _get(tx, instance.uid, seen.id)) is None or schedule.due_at > tx.now:
        return
    holder = next((worker for worker in workers if worker.id == schedule.worker_id), None)
    if schedule.run_id is not None:
        if schedule.deadline is not None and schedule.deadline <= tx.now:
            log.warning("Callback %s of %s ran out of time.", schedule.callback, instance.path)
            _advance(tx, schedule)
        elif tx.now - schedule.due_at > _LATE:
            # The ledger may have been down, and then its worker has had no chance of a heartbeat yet.
            _save(tx, schedule, due_at=tx.now + _CHECK_EVERY)
        elif holder is None or not holder.alive:
            _release(tx, schedule, blamed=True)
        else:
            _save(tx, schedule, due_at=tx.now + _CHECK_EVERY)
    elif holder is not None and holder.takes(schedule.agent):
        _send(tx, instance, schedule, holder.id)
    elif chosen is not None:
        _save(tx, schedule, fence=schedule.fence + 1, worker_id=chosen)
        _send(tx, instance, schedule, chosen)
    else:
        _save(tx, schedule, due_at=tx.now + _CHECK_EVERY)


def start(tx: Transaction, firing: Firing, run_id: str) -> tuple[ScheduleRow, Contents]:
    """Take up a firing. Of all the deliveries of its message, only the first to get here may."""
    schedule = _held(tx, firing)
    if schedule is None or schedule.run_id not in (None, run_id):
        raise Superseded(f"The firing of {firing.schedule} is cancelled or already taken up.")
    _save(tx, schedule, run_id=run_id, deadline=tx.now + schedule.timeout, due_at=tx.now + _CHECK_EVERY)
    contents = state.contents(tx, firing.instance)
    assert contents is not None
    return schedule, contents


def save_step(tx: Transaction, firing: Firing, key: str, value: Any) -> None:
    instances.hold(tx, firing)
    if schedule := _get(tx, firing.instance, firing.schedule):
        _save(tx, schedule, steps=dumps({**loads(schedule.steps), key: value}))


def finish(tx: Transaction, firing: Firing, *, remove: bool = False) -> None:
    if schedule := _held(tx, firing):
        if remove:
            tx.delete(schedules, schedule.id)
        else:
            _advance(tx, schedule)


def release(tx: Transaction, firing: Firing, *, blamed: bool) -> None:
    """The firing was cut off, so it is due again."""
    if schedule := _held(tx, firing):
        _release(tx, schedule, blamed=blamed)


def _release(tx: Transaction, schedule: ScheduleRow, *, blamed: bool) -> None:
    if schedule.crashes + blamed >= _MAX_CRASHES:
        log.error(
            "Callback %s was cut off %d times, so this firing is dropped.", schedule.callback, _MAX_CRASHES
        )
        _advance(tx, schedule)
    else:
        _save(
            tx,
            schedule,
            fence=schedule.fence + 1,
            crashes=schedule.crashes + blamed,
            due_at=tx.now,
            **_UNCLAIMED,
        )
        tx.effects.append(DriveDue())


def _advance(tx: Transaction, schedule: ScheduleRow) -> None:
    """Move to the first tick after now, so that any that were missed collapse into the one just run."""
    next_at = None
    if schedule.every:
        next_at = schedule.next_at + ((tx.now - schedule.next_at) // schedule.every + 1) * schedule.every
    elif schedule.cron and schedule.timezone:
        next_at = next_cron_time(schedule.cron, schedule.timezone, tx.now)
    if next_at is None:
        tx.delete(schedules, schedule.id)
    else:
        fresh = {"fence": schedule.fence + 1, "crashes": 0, "steps": "{}"}
        _save(tx, schedule, next_at=next_at, due_at=next_at, **fresh, **_UNCLAIMED)


def _send(tx: Transaction, instance: InstanceRow, schedule: ScheduleRow, worker_id: str) -> None:
    _save(tx, schedule, due_at=tx.now + RESEND_AFTER)
    firing = Firing(schedule.id, instance.uid, schedule.fence)
    tx.effects.append(
        FiringDue(firing, worker_id, instance.path, schedule.timeout, isolate=schedule.crashes > 0)
    )


def _held(tx: Transaction, firing: Firing) -> ScheduleRow | None:
    schedule = instances.lock(tx, firing.instance) and _get(tx, firing.instance, firing.schedule)
    return schedule if schedule and schedule.fence == firing.fence else None


def _get(tx: Transaction, uid: str, schedule_id: str) -> ScheduleRow | None:
    row = tx.row(_GET, id=schedule_id, uid=uid)
    return None if row is None else _schedule_row(row)


def _save(tx: Transaction, schedule: ScheduleRow, **changes: Any) -> None:
    vars(schedule).update(changes)
    tx.update(schedules, schedule.id, **changes)
