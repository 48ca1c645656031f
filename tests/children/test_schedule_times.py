"""When schedules fire, worked out with no ledger."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flue_workers.schedule_spec import ScheduleSpec
from tests.properties.effort import examples

HOUR = 3600
#: Moments at which the clocks go forward or back. Lord Howe moves by half an hour, and Havana at midnight.
CLOCK_CHANGES = [
    ("Europe/Paris", "2027-03-28T01:00Z"),
    ("Europe/Paris", "2027-10-31T01:00Z"),
    ("America/New_York", "2027-03-14T07:00Z"),
    ("America/New_York", "2027-11-07T06:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("America/Havana", "2027-03-14T05:00Z"),
    ("America/Havana", "2027-11-07T05:00Z"),
]


def ticks(spec, start, count, seconds_to_run=0):
    found = [spec.first_time(start)]
    while len(found) < count:
        found.append(spec.next_time(found[-1], found[-1] + seconds_to_run))
    return found


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
@examples(60)
@given(hour=st.integers(0, 3), minute=st.integers(0, 59), seconds_to_run=st.integers(0, 2 * HOUR))
def test_a_daily_job_fires_once_a_day_when_the_clocks_change(zone, change, hour, minute, seconds_to_run):
    spec = ScheduleSpec.parse(cron=f"{minute} {hour} * * *", timezone=zone)
    start = datetime.fromisoformat(change).timestamp() - 60 * HOUR
    local = [datetime.fromtimestamp(each, ZoneInfo(zone)) for each in ticks(spec, start, 5, seconds_to_run)]
    assert all(later.date() - earlier.date() == timedelta(days=1) for earlier, later in pairwise(local))
    # A time that the clocks skip fires as soon as they have changed.
    assert all(
        (each.hour, each.minute) == (hour, minute) or each.timestamp() == start + 60 * HOUR for each in local
    )


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
@examples(60)
@given(
    cron=st.sampled_from(["30 2 * * *", "45 0,1 * * *", "*/15 * * * *", "0 30 1 * * *", "@hourly"]),
    offset=st.integers(-2 * HOUR, 2 * HOUR),
)
def test_the_next_time_is_never_in_the_past(zone, change, cron, offset):
    now = datetime.fromisoformat(change).timestamp() + offset
    assert now < ScheduleSpec.parse(cron=cron, timezone=zone).first_time(now) <= now + 48 * HOUR


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("@daily", ["Sat 00:00", "Sun 00:00", "Mon 00:00"]),
        (" @Weekly ", ["Sun 00:00"] * 3),
        ("0 9 * * SAT-SUN", ["Sat 09:00", "Sun 09:00", "Sat 09:00"]),
        ("0  9 * * sat-mon", ["Sat 09:00", "Sun 09:00", "Mon 09:00"]),
        ("0 9 * * 6-0,TUE", ["Sat 09:00", "Sun 09:00", "Tue 09:00"]),
        ("0 9 * * 1-5", ["Mon 09:00", "Tue 09:00", "Wed 09:00"]),
    ],
)
def test_cron_is_read_as_people_write_it(cron, expected):
    friday_noon = datetime(2027, 1, 1, 12, tzinfo=UTC).timestamp()
    found = ticks(ScheduleSpec.parse(cron=cron), friday_noon, 3)
    assert [f"{datetime.fromtimestamp(each, UTC):%a %H:%M}" for each in found] == expected


@pytest.mark.parametrize(("typed", "zone"), [("utc", "UTC"), ("europe/paris ", "Europe/Paris")])
def test_a_time_zone_is_read_in_any_case(typed, zone):
    assert ScheduleSpec.parse(cron="@daily", timezone=typed).timezone == zone


@pytest.mark.parametrize("cron", ["", "@reboot", "0 9 * * SAT-", "0 0 31 2 *"])
def test_what_could_never_fire_is_refused(cron):
    with pytest.raises(ValueError, match="cron expression"):
        ScheduleSpec.parse(cron=cron)
