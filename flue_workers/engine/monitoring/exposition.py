"""The metrics in Prometheus's text format. Every API replica gives the same, whole-deployment figures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, product
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from flue_workers.conversation.settlements import Outcome
from flue_workers.coordination import health
from flue_workers.coordination.link import RedisUnavailable
from flue_workers.engine.monitoring.metrics import METRICS, Metric, Series
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import LedgerUnavailable
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.reports import activity
from flue_workers.ledger.reports.reports import PUBLIC_STATUS
from flue_workers.ledger.submissions.recovery import Cause

_LABEL_VALUES = {"outcome": get_args(Outcome), "reason": get_args(Cause), "direction": ("input", "output")}


@dataclass
class _Scrape(Collector):
    families: list[Family]

    def collect(self) -> Iterable[Family]:
        return self.families


async def scrape(runtime: Runtime) -> bytes:
    """A store that is away takes only its own figures along."""
    agents = [name for name, agent in runtime.app.agents.items() if agent.takes_messages]
    try:
        await runtime.ledger.check_writable()
        from_ledger = await runtime.read(_ledger_gauges, agents)
    except LedgerUnavailable:
        from_ledger = []
    from_redis, does_redis_work = [], False
    with suppress(RedisUnavailable):
        totals, sockets = await runtime.metrics.totals(), await runtime.socket_census.total()
        from_redis = [_family(metric, totals, agents) for metric in METRICS]
        from_redis.append(GaugeMetricFamily("flue_sockets", "Open WebSockets.", sockets))
        await health.check(runtime.redis)
        does_redis_work = True
    answered: dict[Series, float] = {("ledger",): bool(from_ledger), ("redis",): does_redis_work}
    stores = _gauge("flue_store_up", "Whether the store does its work for this replica.", ["store"], answered)
    return generate_latest(_Scrape([stores, *from_ledger, *from_redis]))


def _ledger_gauges(tx: Transaction, agents: list[str]) -> list[Family]:
    sizes = Counter[Series](dict.fromkeys(product(agents, ("queued", "running", "waiting")), 0))
    ages: dict[Series, float] = {(agent,): 0 for agent in agents}
    for each in activity.status_counts(tx):
        sizes[each.agent, PUBLIC_STATUS.get(each.status, each.status)] += each.size
        if each.status == "ready":
            ages[each.agent,] = max(0, tx.now - each.oldest_at)
    live = [worker for worker in workers.all_workers(tx) if worker.takes_work]
    serving: dict[Series, float] = {(agent,): sum(each.takes(agent) for each in live) for agent in agents}
    return [
        _gauge("flue_submissions", "Unsettled submissions.", ["agent", "status"], sizes),
        _gauge("flue_oldest_queued_seconds", "The longest present wait for a slot.", ["agent"], ages),
        _gauge("flue_agent_workers", "Workers that take the agent's work.", ["agent"], serving),
        GaugeMetricFamily("flue_workers", "Workers that take work.", len(live)),
        GaugeMetricFamily("flue_slots", "Attempts that they can run at once.", sum(w.slots for w in live)),
        GaugeMetricFamily(
            "flue_open_approvals", "Tool calls that await an answer.", activity.open_approvals(tx)
        ),
    ]


def _gauge(name: str, text: str, labels: list[str], values: Mapping[Series, float]) -> Family:
    family = GaugeMetricFamily(name, text, labels=labels)
    for series, value in sorted(values.items()):
        family.add_metric(series, value)
    return family


def _family(metric: Metric, totals: Mapping[Series, float], agents: list[str]) -> Family:
    if not metric.buckets:
        counter = CounterMetricFamily(metric.name, metric.help, labels=metric.labels)
        for labels in _label_sets(metric, totals, agents):
            counter.add_metric(labels, totals.get((metric.name, *labels), 0))
        return counter
    histogram = HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
    bounds = [*(str(float(bound)) for bound in metric.buckets), "+Inf"]
    for labels in _label_sets(metric, totals, agents):
        counts = accumulate(totals.get((metric.name, *labels, str(at)), 0) for at in range(len(bounds)))
        total = totals.get((metric.name, *labels, "sum"), 0)
        histogram.add_metric(labels, list(zip(bounds, counts, strict=True)), total)
    return histogram


def _label_sets(metric: Metric, totals: Mapping[Series, float], agents: list[str]) -> Iterator[Series]:
    """A series starts at zero, because `increase` would miss the event that first made it appear."""
    expected = product(*(_LABEL_VALUES.get(label, agents) for label in metric.labels))
    seen = (series[1 : 1 + len(metric.labels)] for series in totals if series[0] == metric.name)
    return iter(sorted({*expected, *seen}))
