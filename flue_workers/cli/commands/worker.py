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
    from flue_workers.pool.app_summary import TrialImport

    settings = load_settings(processes=processes, slots=slots)
    trial = TrialImport(target)
    with importing():
        from flue_workers.pool.commands import run_worker
        from flue_workers.pool.service import Service

        service = Service(target, settings, trial.summary())
        wait_for_stores(settings)
        service.before_forking()
    run_worker(service, queues=queues.replace(",", " ").split() or None)
