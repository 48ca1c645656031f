from typing import Annotated

import typer

URL_HELP = "A conversation, such as http://127.0.0.1:8000/agents/assistant/demo. Omit its name for a new one."


def chat(url: Annotated[str, typer.Argument(metavar="URL", help=URL_HELP)]) -> None:
    """Talk to an agent in the terminal. Ctrl-C aborts a reply, and Ctrl-D leaves."""
    from flue_workers.cli.chat.loop import run_chat
    from flue_workers.settings import Settings

    token = Settings.load().token
    run_chat(url, token.get_secret_value() if token else None)
