from pathlib import Path
from typing import Annotated

import typer

from flue_workers.cli.options import AppName
from flue_workers.cli.terminal import printable
from flue_workers.errors import SetupError


def replay(
    target: AppName,
    export: Annotated[Path, typer.Argument(metavar="EXPORT", help="A file from `flue-workers export`.")],
    live: Annotated[
        bool, typer.Option("--live", help="Ask the real model, and compare its answers.")
    ] = False,
    ignore_instructions: Annotated[
        bool, typer.Option("--ignore-instructions", help="Let the instructions differ.")
    ] = False,
    start: Annotated[int, typer.Option(min=1, help="Begin at this message of the user's.")] = 1,
) -> None:
    """Run today's code against a recorded conversation, and show the first difference. No tool is run."""
    from flue_workers.app_loader import load_app
    from flue_workers.testing import BadExport, ReplayDiffers
    from flue_workers.testing import replay as run

    app = load_app(target)
    try:
        played = run(app, export, live=live, ignore_instructions=ignore_instructions, start=start)
    except BadExport as error:
        raise SetupError(str(error)) from None
    except ReplayDiffers as difference:
        print(printable(str(difference)))
        raise typer.Exit(1) from None
    print(f"No difference in {played} of the model's responses.")
