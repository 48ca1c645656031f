"""The present load, and time series of the recent past for charts."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from flue_workers.conversation.encoding import Json, present, timestamp
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.reports import activity
from flue_workers.ledger.reports.activity import SubmissionTimes

POINTS = 60
#: The series are drawn from this many of the newest submissions at most.
MOST_SUBMISSIONS = 20_000


@dataclass
class _Bucket:
    admitted: int = 0
    backlog: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    waits: list[float] = field(default_factory=list)
    durations: list[float] = field(default_factory=list)


def overview(tx: Transaction, tenant: str | None, window: int) -> Json:
    status_counts, sizes = activity.status_counts(tx, tenant), Counter[str]()
    for each in status_counts:
        sizes[each.status] += each.size
    backlog = sizes["queued"] + sizes["ready"]
    oldest = min((each.oldest_at for each in status_counts if each.status == "ready"), default=tx.now)
    # Twice the window, to catch those that settled in it and were admitted before it.
    times = activity.recent_times(tx, tenant, 2 * window, MOST_SUBMISSIONS)
    is_truncated = len(times) == MOST_SUBMISSIONS and times[-1].admitted_at > tx.now - window
    step = max(1, math.ceil((tx.now - times[-1].admitted_at if is_truncated else window) / POINTS))
    return {
        "now": timestamp(tx.now),
        "queued": backlog,
        "running": sizes["running"],
        "waiting": sizes["waiting"],
        "approvals": activity.open_approvals(tx, tenant),
        "oldestQueuedSeconds": max(0.0, tx.now - oldest),
        "stepSeconds": step,
        "truncated": is_truncated,
        "series": series(times, backlog, tx.now, step),
    }


def series(times: Sequence[SubmissionTimes], backlog_now: int, now: float, step: int) -> list[Json]:
    """`POINTS` buckets of `step` seconds, the last of which holds `now`."""
    start = (now // step - POINTS + 1) * step
    buckets, too_old = [_Bucket() for _ in range(POINTS)], _Bucket()

    def at(moment: float) -> _Bucket:
        return too_old if moment < start else buckets[min(int((moment - start) // step), POINTS - 1)]

    for course in times:
        at(course.admitted_at).admitted += 1
        if course.started_at is not None:
            at(course.started_at).waits.append(course.started_at - course.admitted_at)
        if course.settled_at is not None and course.outcome is not None:
            at(course.settled_at).outcomes[course.outcome] += 1
            at(course.settled_at).durations.append(course.settled_at - course.admitted_at)

    # Work back from the backlog as it is, so that submissions older than `courses` count too.
    changes = sorted(change for course in times for change in _backlog_changes(course))
    level = backlog_now
    for index in reversed(range(POINTS)):
        buckets[index].backlog = max(level, 0)
        while changes and changes[-1][0] >= start + index * step:
            level -= changes.pop()[1]
            buckets[index].backlog = max(buckets[index].backlog, level)
    return [_point(start + index * step, bucket) for index, bucket in enumerate(buckets)]


def _backlog_changes(course: SubmissionTimes) -> list[tuple[float, int]]:
    if course.started_at is None and (course.status == "joined" or course.answered_by):
        return []  # It joined a running reply, at a time that is not stored.
    left_at = course.started_at or course.settled_at
    if left_at is None:
        return [(course.admitted_at, 1)] if course.status in ("queued", "ready") else []
    return [(course.admitted_at, 1), (left_at, -1)] if left_at > course.admitted_at else []


def _point(moment: float, bucket: _Bucket) -> Json:
    return present(
        at=timestamp(moment),
        admitted=bucket.admitted,
        backlog=bucket.backlog,
        **{outcome: bucket.outcomes[outcome] for outcome in ("completed", "failed", "aborted")},
        waitP50=_quantile(bucket.waits, 0.5),
        waitP95=_quantile(bucket.waits, 0.95),
        durationP50=_quantile(bucket.durations, 0.5),
        durationP95=_quantile(bucket.durations, 0.95),
    )


def _quantile(values: list[float], share: float) -> float | None:
    return round(sorted(values)[math.ceil(share * len(values)) - 1], 3) if values else None
