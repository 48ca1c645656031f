import asyncio
from typing import Annotated

import typer

from flue_workers.cli.terminal import printable

APP_HELP = "Your App, as file.py or module:name. With it, models and queues are checked too."


def doctor(target: Annotated[str | None, typer.Argument(metavar="[APP]", help=APP_HELP)] = None) -> None:
    """Check the stores, schema, workers, beat and model credentials, and say what to fix."""
    from flue_workers.app_loader import load_app
    from flue_workers.cli.stored_data import dev_database_url
    from flue_workers.engine.monitoring.checkup import check_up
    from flue_workers.settings import Settings

    settings = Settings.load()
    if dev_url := dev_database_url(settings):
        settings.database_url = dev_url
    if app := None if target is None else load_app(target):
        app.check()

    async def count_problems() -> int:
        problems = 0
        async for subject, verdict, text in check_up(settings, app, is_dev=dev_url is not None):
            print(f"{verdict:<8} {subject:<8} {printable(text)}", flush=True)
            problems += verdict == "problem"
        return problems

    raise typer.Exit(1 if asyncio.run(count_problems()) else 0)
