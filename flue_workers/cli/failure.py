"""How a command reports that it cannot start: one line, and exit status 1."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from flue_workers.cli.terminal import printable
from flue_workers.errors import SetupError

logger = logging.getLogger(__name__)

_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)\S+@")


@contextmanager
def exit_on_setup_error() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        logger.debug("Cannot start", exc_info=True)
        print(f"flue-workers: {one_line(error)}", file=sys.stderr)
        raise SystemExit(1) from None


def one_line(error: SetupError) -> str:
    """Its text may quote a library's or the app's own exception, with a password in it."""
    return printable(_URL_PASSWORD.sub(r"\1***@", " ".join(str(error).split())))
