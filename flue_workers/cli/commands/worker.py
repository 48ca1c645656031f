from typing import Annotated

import typer

from flue_workers.cli.options import AppName


def worker(
    target: AppName,
    processes: Annotated[
        int | None, typer.Option(min=1, help="Pool processes; one a core by default.")
    ] = None,
    slots: Annotated[int | None, typer.Option(min=1, help="Attempts at once in each process.")] = None,
    queues: Annotated[str, typer.Option(help="Take work only from these comma-separated queues.")] = "",
) -> None:
    """Run attempts on a Celery worker. Add workers to scale."""
    from flue_workers.cli.startup import importing, load_settings, wait_for_stores

    settings = load_settings(processes=processes, slots=slots)
    with importing():
        from flue_workers.cli.app_loader import load_app
        from flue_workers.pool.commands import run_worker

        app = load_app(target)
    wait_for_stores(settings)
    run_worker(app, settings, queues=queues.replace(",", " ").split() or None)
