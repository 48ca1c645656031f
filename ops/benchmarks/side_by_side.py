"""The load driver's scenarios on every system in turn."""

from collections.abc import Iterator
from typing import Any

from ops.benchmarks.systems import Bench

SYSTEMS = ("flue-workers", "flue", "dbos")
#: Each is a scenario and its count. At 200 streams only this project has a target.
SCENARIOS = {
    "throughput": ("throughput", 640),
    "latency": ("latency", 200),
    "streams-100": ("streams", 100),
    "streams-200": ("streams", 200),
    "long": ("long", 300),
}


def side_by_side(bench: Bench, scenario: str, systems: list[str]) -> Iterator[dict[str, Any]]:
    """One round. Each run gets new processes and empty stores."""
    for name in systems:
        if name == "flue-workers" or scenario != "streams-200":
            with bench.start(name) as system:
                yield bench.load(system, *SCENARIOS[scenario]) | {"benchmark": scenario, "system": name}
