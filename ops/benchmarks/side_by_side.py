"""The benchmarks that every system runs in turn."""

from collections.abc import Callable, Iterator

from ops.benchmarks import recovery, workflows
from ops.benchmarks.load import scenarios
from ops.benchmarks.load.measure import measure
from ops.benchmarks.load.turn import Json
from ops.benchmarks.peers.catalogue import PEERS
from ops.benchmarks.systems import FULL_APP, PROBE_APP, Bench, System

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
    "steps-1": lambda _, system: workflows.steps(1, 2000, system),
    "steps-64": lambda _, system: workflows.steps(64, 100, system),
}
_WORKFLOWS = ("steps-1", "steps-64")
#: The benchmarks that not every peer runs.
_PEERS: dict[str, list[str]] = {"streams-200": [], "failover": []} | {name: ["dbos"] for name in _WORKFLOWS}


def side_by_side(bench: Bench, benchmark: str, systems: list[str]) -> Iterator[Json]:
    """One round. Each run gets new processes and empty stores."""
    for name in systems:
        if name not in PEERS or name in _PEERS.get(benchmark, PEERS):
            with bench.start(name, FULL_APP if benchmark in _WORKFLOWS else PROBE_APP) as system:
                yield {"benchmark": benchmark, "system": name} | BENCHMARKS[benchmark](bench, system)
