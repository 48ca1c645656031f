"""The options of the benchmarks that need an aged ledger. They share one, and run only when named."""

import argparse
from collections.abc import Iterator

from ops.benchmarks.load.turn import Json
from ops.benchmarks.soak.deployment import aged_deployment
from ops.benchmarks.soak.features import features
from ops.benchmarks.soak.soak import soak
from ops.benchmarks.systems import Bench

NAMES = ("soak", "features")


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("soak and features, which run only when --only names them")
    group.add_argument("--submissions", type=int, default=1_000_000, help="how many age the ledger first")
    group.add_argument("--minutes", type=float, default=60, help="how long the soak lasts")
    group.add_argument("--rate", type=float, default=10, help="how many of its visits begin each second")


def runs(bench: Bench, options: argparse.Namespace) -> Iterator[Json]:
    if not set(NAMES) & set(options.only):
        return
    with aged_deployment(bench, options.submissions) as deployment:
        yield {"benchmark": "ageing"} | deployment.ageing
        if "soak" in options.only:
            yield from (
                {"benchmark": "soak"} | run for run in soak(deployment, options.minutes, options.rate)
            )
        if "features" in options.only:
            yield from ({"benchmark": "features"} | run for run in features(deployment))
