"""Run benchmarks, printing each run as a JSON line and then tables of medians."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from flue_workers.open_files import raise_open_file_limit
from ops.benchmarks import capacity, report
from ops.benchmarks.library import library
from ops.benchmarks.side_by_side import SCENARIOS, SYSTEMS, side_by_side
from ops.benchmarks.systems import Bench, bench_on

_ALONE = capacity.BENCHMARKS | {"library": library}


def _runs(bench: Bench, options: argparse.Namespace) -> Iterator[report.Run]:
    for number in range(options.rounds):
        for name in (name for name in options.only if name in SCENARIOS):
            yield from (run | {"round": number} for run in side_by_side(bench, name, options.systems))
    for name in (name for name in options.only if name in _ALONE):
        yield from ({"benchmark": name} | run for run in _ALONE[name](bench))


def main() -> None:
    names = [*SCENARIOS, *_ALONE]
    parser = argparse.ArgumentParser("./ops/bench", description=__doc__)
    parser.add_argument(
        "kit", type=Path, help="the folder with tools/load.py, tools/scripted_model.py and peers/"
    )
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="write a PNG chart here")
    options = parser.parse_args()
    if not (options.kit / "tools/load.py").is_file():
        parser.error(f"{options.kit} has no tools/load.py")
    raise_open_file_limit()

    runs = []
    with bench_on(options.kit.resolve()) as bench:
        for run in _runs(bench, options):
            print(json.dumps(run), flush=True)
            runs.append(run)
    print(report.figures_table(runs), report.targets_table(runs), sep="\n\n")
    if options.chart:
        report.draw(runs, options.chart)


main()
