"""Checks the ways in which a schedule's time can be given."""

import math
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfoNotFoundError

from cronsim import CronSimError

from flue_workers.conversation.encoding import loads
from flue_workers.instance import Schedule
from flue_workers.ledger.instances.schedules import ScheduleRow, Timing, next_cron_time

_CENTURY = 100 * 365 * 86_400


def timing(
    at: datetime | None,
    delay: float | timedelta | None,
    every: float | timedelta | None,
    cron: str | None,
    zone: str,
) -> Timing:
    if sum(given is not None for given in (at, delay, every, cron)) != 1:
        raise ValueError("Give exactly one of at, delay, every and cron.")
    if at is not None:
        if at.tzinfo is None:
            raise ValueError("`at` needs a time zone, as in datetime(..., tzinfo=UTC).")
        if abs(at.timestamp() - time.time()) > _CENTURY:
            raise ValueError(f"`at` must be within 100 years of now, not {at}.")
        return Timing(at=at.timestamp())
    if cron is not None:
        try:
            next_cron_time(cron, zone, 0)
        except CronSimError as error:
            raise ValueError(f"{cron!r} is not a cron expression: {error}.") from None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{zone!r} is not a time zone. Use a name such as 'Europe/Paris'.") from None
        return Timing(cron=cron, timezone=zone)
    return Timing(delay=_seconds("delay", delay, least=0), every=_seconds("every", every, least=0.1))


def _seconds(name: str, value: float | timedelta | None, *, least: float) -> float | None:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if seconds is not None and (math.isnan(seconds) or not least <= seconds <= _CENTURY):
        raise ValueError(f"`{name}` must be from {least} seconds to 100 years, not {value!r}.")
    return seconds


def described(row: ScheduleRow) -> Schedule:
    next_at = datetime.fromtimestamp(row.next_at, UTC)
    return Schedule(row.id, row.callback, loads(row.payload), next_at, row.every, row.cron, row.timezone)
