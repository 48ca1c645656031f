"""Counters and histograms for the whole deployment.

Each process gathers its own, and adds them to one Redis hash about a second later. Nothing waits for
that. A killed process loses its last second, and an emptied Redis reads as a counter reset.
"""

import asyncio
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from flue_workers.coordination.link import RedisLink
from flue_workers.ledger import effects
from flue_workers.ledger.effects import Effect
from flue_workers.ledger.rows import Claim, SubmissionRow
from flue_workers.ledger.submissions.attempts import Started

_FLUSH_AFTER = 1.0
#: So that a deployment that is taken down leaves nothing in a shared Redis.
_KEY_LIFETIME = 30 * 86_400
_TOKEN_CHUNK = '"type":"message-delta"'

#: A metric's name, its labels' values and, for a histogram, a bucket's index or "sum".
Series = tuple[str, ...]


class Metric(NamedTuple):
    name: str
    help: str
    #: Each takes its values from the code, and never from a request, so the series are bounded.
    labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()


SETTLED = Metric("flue_submissions_settled", "Submissions settled.", ("agent", "outcome"))
RECOVERIES = Metric("flue_recoveries", "Attempts that ended without settling.", ("agent", "reason"))
FENCED = Metric("flue_fenced_writes", "Writes refused because their claim had ended.")
TOKENS = Metric("flue_tokens", "Tokens spent by settled submissions.", ("agent", "direction"))
COST = Metric("flue_cost_dollars", "US dollars spent by settled submissions.", ("agent",))
UNPRICED = Metric("flue_unpriced_requests", "Model requests that have no known price.", ("agent",))
DRIVE_PASSES = Metric("flue_drive_passes", "Drive passes. Beat causes at least one a second.")
FIRST_TOKEN = Metric(
    "flue_first_token_seconds",
    "From admission to the commit of the reply's first token.",
    ("agent",),
    (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300),
)
DURATION = Metric(
    "flue_submission_duration_seconds",
    "From admission to settlement.",
    ("agent",),
    (0.1, 0.5, 1, 2.5, 5, 10, 20, 40, 60, 120, 300, 900, 3600),
)
METRICS = (SETTLED, RECOVERIES, FENCED, TOKENS, COST, UNPRICED, DRIVE_PASSES, FIRST_TOKEN, DURATION)


class _Silent(NamedTuple):
    """An attempt whose submission has shown no token yet."""

    claim: Claim
    agent: str
    #: On this process's monotonic clock.
    admitted_at: float


class Metrics:
    def __init__(self, link: RedisLink) -> None:
        self._link = link
        self._key = f"{link.prefix}metrics"
        self._unflushed: dict[Series, float] = defaultdict(float)
        self._timer: asyncio.TimerHandle | None = None
        self._silent: dict[str, _Silent] = {}

    def count(self, metric: Metric, *labels: str, amount: float = 1) -> None:
        if amount:
            self._unflushed[metric.name, *labels] += amount
            self._timer = self._timer or asyncio.get_running_loop().call_later(_FLUSH_AFTER, self.flush)

    def observe(self, metric: Metric, *labels: str, value: float) -> None:
        self.count(metric, *labels, str(bisect_left(metric.buckets, value)))
        self.count(metric, *labels, "sum", amount=max(value, 0))

    def attempt_started(self, started: Started) -> None:
        submission = started.submission
        if submission.deadline and not any(chunk["type"] == "message-delta" for chunk in started.chunks):
            # The wait so far is taken on the database's clock, so hosts' clocks do not matter.
            waited = submission.deadline - started.time_left - submission.admitted_at
            silent = _Silent(submission.claim, submission.agent, time.monotonic() - waited)
            self._silent[submission.instance_uid] = silent

    def attempt_ended(self, claim: Claim) -> None:
        if (silent := self._silent.get(claim.instance)) and silent.claim == claim:
            del self._silent[claim.instance]

    def after_commit(self, done: Sequence[Effect]) -> None:
        for effect in done:
            if isinstance(effect, effects.Appended):
                if effect.instance in self._silent and _TOKEN_CHUNK in (effect.chunks or ""):
                    silent = self._silent.pop(effect.instance)
                    self.observe(FIRST_TOKEN, silent.agent, value=time.monotonic() - silent.admitted_at)
            elif isinstance(effect, effects.Settled):
                self._settled(effect.submission, effect.settlement.outcome)
            elif isinstance(effect, effects.Interrupted):
                self.count(RECOVERIES, effect.submission.agent, effect.reason)

    def flush(self) -> None:
        if self._timer is None:
            return
        self._timer.cancel()
        self._timer = None
        for series, amount in self._unflushed.items():
            self._link.post("HINCRBYFLOAT", self._key, " ".join(series), amount)
        self._link.post("EXPIRE", self._key, _KEY_LIFETIME)
        self._unflushed.clear()

    async def totals(self) -> dict[Series, float]:
        """What every process has flushed. Raises `RedisUnavailable`."""
        stored = await self._link.ask("HGETALL", self._key)
        return {tuple(field.split(" ")): float(value) for field, value in stored.items()}

    def _settled(self, submission: SubmissionRow, outcome: str) -> None:
        agent = submission.agent
        self.count(SETTLED, agent, outcome)
        self.observe(DURATION, agent, value=(submission.settled_at or 0) - submission.admitted_at)
        self.count(TOKENS, agent, "input", amount=submission.input_tokens)
        self.count(TOKENS, agent, "output", amount=submission.output_tokens)
        self.count(COST, agent, amount=submission.cost)
        self.count(UNPRICED, agent, amount=submission.unpriced_requests)
