"""The benchmarks that every system runs in turn."""

from collections.abc import Callable, Iterator

from ops.benchmarks import recovery
from ops.benchmarks.load import scenarios
from ops.benchmarks.load.measure import measure
from ops.benchmarks.load.turn import Json
from ops.benchmarks.peers.catalogue import PEERS
from ops.benchmarks.systems import Bench, System

_Benchmark = Callable[[Bench, System], Json]


def _load(scenario: scenarios.Scenario, count: int) -> _Benchmark:
    return lambda _, system: measure(system, scenario, count)


BENCHMARKS: dict[str, _Benchmark] = {
    "throughput": _load(scenarios.throughput, 640),
    "latency": _load(scenarios.latency, 200),
    "streams-100": _load(scenarios.streams, 100),
    "streams-200": _load(scenarios.streams, 200),
    "long": _load(scenarios.long, 300),
    "restart": recovery.restart,
    "failover": recovery.failover,
}
_WITHOUT_PEERS = {"streams-200", "failover"}


def side_by_side(bench: Bench, benchmark: str, systems: list[str]) -> Iterator[Json]:
    """One round. Each run gets new processes and empty stores."""
    for name in systems:
        if name not in PEERS or benchmark not in _WITHOUT_PEERS:
            with bench.start(name) as system:
                yield {"benchmark": benchmark, "system": name} | BENCHMARKS[benchmark](bench, system)
