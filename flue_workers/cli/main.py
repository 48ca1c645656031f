"""The entry point of `flue-workers`."""

import typer
from dotenv import load_dotenv

from flue_workers.cli.commands.api import api
from flue_workers.cli.commands.beat import beat
from flue_workers.cli.commands.chat import chat
from flue_workers.cli.commands.dev import dev
from flue_workers.cli.commands.doctor import doctor
from flue_workers.cli.commands.flower import flower
from flue_workers.cli.commands.instances import export, instances
from flue_workers.cli.commands.keys import keys
from flue_workers.cli.commands.migrate import migrate
from flue_workers.cli.commands.replay import replay
from flue_workers.cli.commands.submissions import submissions
from flue_workers.cli.commands.worker import worker
from flue_workers.cli.failure import exit_on_setup_error
from flue_workers.errors import SetupError

cli = typer.Typer(
    help="Run AI agents as durable conversations. Settings come from FLUE_* variables and ./.env.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (dev, api, worker, beat, flower, migrate, chat, doctor, instances, export, replay):
    cli.command()(command)
cli.add_typer(submissions, name="submissions")
cli.add_typer(keys, name="keys")


def main() -> None:
    with exit_on_setup_error():
        _load_env_file()
        cli(prog_name="flue-workers")


def _load_env_file() -> None:
    """Load into the environment, not only into `Settings`, because providers read their keys there."""
    try:
        load_dotenv(".env", encoding="utf-8-sig")
    except OSError as error:
        raise SetupError(f"Cannot read .env: {error.strerror}. Check its permissions.") from None
    except UnicodeEncodeError:
        raise SetupError(".env holds text that this locale cannot represent. Set PYTHONUTF8=1.") from None
    except ValueError:
        raise SetupError(".env is not UTF-8 text. Save it as UTF-8.") from None
