"""When a schedule fires: reading the ways in which that can be said, and working out its times."""

import math
import re
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

_CENTURY = 100 * 365 * 86_400
_NICKNAMES = {
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
    "@MONTHLY": "0 0 1 * *",
    "@WEEKLY": "0 0 * * 0",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@HOURLY": "0 * * * *",
}
_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_DAY = "|".join([*_DAYS, "[0-7]"])
_RANGE_OF_DAYS = re.compile(rf"({_DAY})-({_DAY})")


@dataclass(frozen=True)
class ScheduleSpec:
    at: float | None = None
    delay: float | None = None
    every: float | None = None
    cron: str | None = None
    timezone: str | None = None

    @classmethod
    def parse(
        cls,
        *,
        at: datetime | None = None,
        delay: float | timedelta | None = None,
        every: float | timedelta | None = None,
        cron: str | None = None,
        timezone: str = "UTC",
    ) -> Self:
        """Raises ValueError, with the cause, for anything that would never fire as meant."""
        if sum(given is not None for given in (at, delay, every, cron)) != 1:
            raise ValueError("Give exactly one of at, delay, every and cron.")
        if (zone := _zones().get(timezone.strip().lower())) is None:
            raise ValueError(f"{timezone!r} is not a time zone. Use a name such as 'Europe/Paris'.")
        if at is not None:
            if not isinstance(at, datetime) or at.tzinfo is None:
                raise ValueError("`at` needs a time zone, as in datetime(..., tzinfo=UTC).")
            if abs(at.timestamp() - time.time()) > _CENTURY:
                raise ValueError(f"`at` must be within 100 years of now, not {at}.")
            return cls(at=at.timestamp())
        if cron is None:
            return cls(
                delay=None if delay is None else checked_seconds("delay", delay),
                every=None if every is None else checked_seconds("every", every, least=0.1),
            )
        spec = cls(cron=" ".join(cron.split()), timezone=zone)
        try:
            spec.first_time(time.time())
        except CronSimError as error:
            raise ValueError(f"{cron!r} is not a cron expression: {error}.") from None
        return spec

    def first_time(self, now: float) -> float:
        if self.cron is None:
            return now + (self.delay or self.every or 0) if self.at is None else self.at
        if (first := self.next_time(now, now)) is None:
            raise ValueError(f"The cron expression {self.cron!r} never matches.")
        return first

    def next_time(self, last: float, now: float) -> float | None:
        """The first tick after both `now` and the tick at `last`, or None if there is no other."""
        after = max(last, now)
        if self.every:
            return last + ((after - last) // self.every + 1) * self.every
        if not (self.cron and self.timezone):
            return None
        ticks = CronSim(_standard(self.cron), datetime.fromtimestamp(after, ZoneInfo(self.timezone)))
        # When the clocks go back, a fixed time of day means its first occurrence, which may have passed.
        return next((tick.timestamp() for tick in ticks if tick.timestamp() > after), None)


def checked_seconds(name: str, value: float | timedelta, *, least: float = 0) -> float:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, int | float):
        raise TypeError(f"`{name}` must be a number of seconds or a timedelta, not {value!r}.")
    if math.isnan(seconds) or not least <= seconds <= _CENTURY:
        raise ValueError(f"`{name}` must be from {least} seconds to 100 years, not {value!r}.")
    return seconds


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _standard(cron: str) -> str:
    """The expression without what cronsim lacks: nicknames, and ranges of days that pass Sunday."""
    *fields, days = _NICKNAMES.get(cron.upper(), cron.upper()).split() or [""]
    return " ".join([*fields, ",".join(map(_without_wrapping, days.split(",")))])


def _without_wrapping(days: str) -> str:
    if not (found := _RANGE_OF_DAYS.fullmatch(days)):
        return days
    first, last = (_DAYS.index(day) if day in _DAYS else int(day) for day in found.groups())
    return days if first <= last else f"{first}-7,0-{last}"
