"""Run benchmarks, printing each run as a JSON line and then tables of medians."""

import argparse
import gc
import json
from collections.abc import Iterator
from pathlib import Path

from flue_workers.open_files import raise_open_file_limit
from ops.benchmarks import capacity, conversations, fairness, recovery, report, workflows
from ops.benchmarks.library import library
from ops.benchmarks.peers.catalogue import PEERS
from ops.benchmarks.protocols import protocols
from ops.benchmarks.side_by_side import BENCHMARKS, side_by_side
from ops.benchmarks.soak import command as aged
from ops.benchmarks.systems import OURS, Bench, bench_with_model

_ALONE = capacity.BENCHMARKS | fairness.BENCHMARKS | recovery.BENCHMARKS | workflows.BENCHMARKS
_ALONE |= conversations.BENCHMARKS | {"library": library, "protocols": protocols}


def _runs(bench: Bench, options: argparse.Namespace) -> Iterator[report.Run]:
    systems = [*options.systems, *options.checkouts]
    for number in range(options.rounds):
        for name in (name for name in options.only if name in BENCHMARKS):
            yield from (run | {"round": number} for run in side_by_side(bench, name, systems))
    for name in (name for name in options.only if name in _ALONE):
        yield from ({"benchmark": name} | run for run in _ALONE[name](bench))
    yield from aged.runs(bench, options)


def _checkout(folder: str) -> str:
    if not Path(folder, "flue_workers").is_dir():
        raise argparse.ArgumentTypeError(f"{folder} is not a checkout of Flue Workers")
    return str(Path(folder).resolve())


def main() -> None:
    names, systems = [*BENCHMARKS, *_ALONE], [OURS, *PEERS]
    parser = argparse.ArgumentParser("./ops/bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*names, *aged.NAMES], default=names)
    parser.add_argument("--systems", nargs="*", choices=systems, default=systems)
    parser.add_argument(
        "--checkouts",
        nargs="+",
        type=_checkout,
        default=[],
        metavar="FOLDER",
        help="other checkouts of this project, which take their turns beside the systems",
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="write a PNG chart here")
    aged.add_options(parser)
    options = parser.parse_args()
    raise_open_file_limit()
    gc.freeze()  # This process is also the load driver, which a collection of every module would pause.

    runs = []
    with bench_with_model() as bench:
        for run in _runs(bench, options):
            print(json.dumps(run), flush=True)
            runs.append(run)
    print(report.figures_table(runs), report.ratios_table(runs), sep="\n\n")
    if options.chart:
        report.draw(runs, options.chart)
    if faults := [fault for run in runs for fault in run.get("faults", ())]:
        raise SystemExit(f"The soak failed: {'; '.join(faults)}.")


if __name__ == "__main__":
    main()
