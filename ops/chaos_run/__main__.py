"""`./ops/chaos`."""

import json
import signal
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ops.chaos_run.checker import check
from ops.chaos_run.deployment import APIS, WORKERS, Deployment
from ops.chaos_run.run import Plan, Run
from ops.chaos_run.summary import shortfall, summary


def main(
    seed: Annotated[int, Option(help="Decides the messages and the faults, but not how they race.")] = 1,
    submissions: Annotated[int, Option(min=1, help="Send at least this many messages.")] = 1000,
    faults: Annotated[int, Option(min=0, help="Spread this many faults over them.")] = 20,
    minutes: Annotated[float, Option(min=0, help="Stop the load after this long, and fail.")] = 10,
    rate: Annotated[float, Option(min=1, help="The most messages a second.")] = Plan.rate,
    users: Annotated[int, Option(min=1, help="Conversations at once.")] = Plan.users,
    longest: Annotated[float, Option(min=0, help="The most seconds that a fault lasts.")] = Plan.longest,
    keep: Annotated[Path | None, Option(help="Keep logs and evidence here, even after a pass.")] = None,
) -> None:
    """Load two APIs and three workers, break them, their stores and the model, and check the guarantees."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    plan, began = Plan(seed, submissions, faults, minutes, rate, users, longest), time.monotonic()
    with Deployment() as deployment:
        try:
            deployment.start(*APIS, *WORKERS)
            evidence = Run(plan, deployment).play()
            violations = check(evidence)
            has_failed = bool(violations or shortfall(plan, evidence))
        except Exception:
            _folder(deployment, keep)
            raise
        print(summary(plan, evidence, violations, time.monotonic() - began))
        if keep or has_failed:
            (_folder(deployment, keep) / "evidence.json").write_text(json.dumps(asdict(evidence)))
    raise typer.Exit(has_failed)


def _folder(deployment: Deployment, wanted: Path | None) -> Path:
    """Where the logs have been kept."""
    folder = wanted or Path(tempfile.mkdtemp(prefix="flue-chaos-"))
    folder.mkdir(parents=True, exist_ok=True)
    deployment.keep_logs(folder)
    print(f"The logs and the evidence are in {folder}")
    return folder


if __name__ == "__main__":
    typer.run(main)
