"""The present load, and time series of the recent past for charts. Scheduled callbacks are counted apart."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.reports import activity
from flue_workers.ledger.reports.activity import StatusCount, SubmissionTimes

POINTS = 60
#: The series are drawn from this many of the newest submissions at most.
MOST_SUBMISSIONS = 20_000


@dataclass
class Point:
    """What happened in one step of the series, which begins `at` that time."""

    at: float
    admitted: int = 0
    backlog: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    waits: list[float] = field(default_factory=list)
    durations: list[float] = field(default_factory=list)

    def wait_quantile(self, share: float) -> float | None:
        return _quantile(self.waits, share)

    def duration_quantile(self, share: float) -> float | None:
        return _quantile(self.durations, share)


@dataclass(frozen=True)
class Overview:
    now: float
    queued: int
    running: int
    waiting: int
    approvals: int
    queued_callbacks: int
    running_callbacks: int
    oldest_queued_seconds: float
    step_seconds: int
    #: Whether the window held more than `MOST_SUBMISSIONS`, so that the series covers less.
    is_truncated: bool
    times: list[SubmissionTimes]

    @cached_property
    def series(self) -> list[Point]:
        """Worked out on first use, so that a caller can keep it off its event loop."""
        return series(self.times, self.queued, self.now, self.step_seconds)


def overview(tx: Transaction, tenant: str | None, window: int) -> Overview:
    messages = activity.status_counts(tx, tenant, "message")
    sizes, callbacks = _sizes(messages), _sizes(activity.status_counts(tx, tenant, "callback"))
    backlog = sizes["queued"] + sizes["ready"]
    oldest = min((each.oldest_at for each in messages if each.status == "ready"), default=tx.now)
    since = tx.now - window
    times = activity.admitted_since(tx, tenant, since - activity.SLOW_AFTER, MOST_SUBMISSIONS)
    slow = activity.slow_settled_since(tx, tenant, since, MOST_SUBMISSIONS)
    if len(times) == MOST_SUBMISSIONS:
        since = max(since, times[-1].admitted_at)
    if len(slow) == MOST_SUBMISSIONS:
        since = max(since, slow[-1].settled_at or 0)
    is_truncated = since > tx.now - window
    step = max(1, math.ceil((tx.now - since if is_truncated else window) / POINTS))
    return Overview(
        now=tx.now,
        queued=backlog,
        running=sizes["running"],
        waiting=sizes["waiting"],
        approvals=activity.open_approvals(tx, tenant),
        queued_callbacks=callbacks["ready"],
        running_callbacks=callbacks["running"],
        oldest_queued_seconds=max(0.0, tx.now - oldest),
        step_seconds=step,
        is_truncated=is_truncated,
        times=list({each.id: each for each in [*times, *slow]}.values()),
    )


def _sizes(counts: Sequence[StatusCount]) -> Counter[str]:
    return sum((Counter({each.status: each.size}) for each in counts), Counter[str]())


def series(times: Sequence[SubmissionTimes], backlog_now: int, now: float, step: int) -> list[Point]:
    """`POINTS` points of `step` seconds, the last of which holds `now`."""
    start = (now // step - POINTS + 1) * step
    points, too_old = [Point(start + index * step) for index in range(POINTS)], Point(0)

    def at(moment: float) -> Point:
        return too_old if moment < start else points[min(int((moment - start) // step), POINTS - 1)]

    for submission in times:
        at(submission.admitted_at).admitted += 1
        if submission.started_at is not None:
            at(submission.started_at).waits.append(submission.started_at - submission.admitted_at)
        if submission.settled_at is not None and submission.outcome is not None:
            at(submission.settled_at).outcomes[submission.outcome] += 1
            at(submission.settled_at).durations.append(submission.settled_at - submission.admitted_at)

    # Work back from the backlog as it is, so that submissions older than `times` count too.
    changes = sorted(change for submission in times for change in _backlog_changes(submission))
    level = backlog_now
    for index in reversed(range(POINTS)):
        points[index].backlog = max(level, 0)
        while changes and changes[-1][0] >= start + index * step:
            level -= changes.pop()[1]
            points[index].backlog = max(points[index].backlog, level)
    return points


def _backlog_changes(submission: SubmissionTimes) -> list[tuple[float, int]]:
    if submission.started_at is None and (submission.status == "joined" or submission.answered_by):
        return []  # It joined a running reply, at a time that is not stored.
    left_at = submission.started_at or submission.settled_at
    if left_at is None:
        return [(submission.admitted_at, 1)] if submission.status in ("queued", "ready") else []
    return [(submission.admitted_at, 1), (left_at, -1)] if left_at > submission.admitted_at else []


def _quantile(values: list[float], share: float) -> float | None:
    return round(sorted(values)[math.ceil(share * len(values)) - 1], 3) if values else None
