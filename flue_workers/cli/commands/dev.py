import sys
from typing import Annotated

import typer

from flue_workers.cli.options import API_PORT, LOOPBACK, AppName, Host, Port

DEBUG_HELP = "Run tools in this process, with no time limits, so that a debugger works. It does not reload."


def dev(
    target: AppName,
    host: Host = LOOPBACK,
    port: Port = API_PORT,
    debug: Annotated[bool, typer.Option("--debug", help=DEBUG_HELP)] = False,
) -> None:
    """Run everything on this machine: SQLite, a private Redis, the API, a worker and Flower.

    It reloads the app when you save one of its files.
    """
    from flue_workers.cli.startup import importing, load_settings
    from flue_workers.pool.app_summary import TrialImport

    settings = load_settings()
    # Python dates its cached bytecode to the second, and would miss a quick edit of the same length.
    sys.dont_write_bytecode = True
    trial = TrialImport(target)
    with importing():
        from flue_workers.cli.dev.debugger import serve_with_debugger
        from flue_workers.cli.dev.reloader import serve_with_reloads
        from flue_workers.cli.dev.stack import Stack
        from flue_workers.cli.network import listen

        stack = Stack(target, settings, host)
        summary = stack.prepare(trial.summary())
    with listen(host, port) as listener:
        if debug:
            serve_with_debugger(stack, listener, summary)
        else:
            serve_with_reloads(stack, listener, summary, trial)
