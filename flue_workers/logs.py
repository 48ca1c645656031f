"""Logging for every process: text on a terminal, JSON lines elsewhere.

Messages and exceptions may quote what a user or a model wrote. In neither format can that text
start a line of its own, or send a terminal a control sequence.
"""

import json
import logging
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

from flue_workers.errors import SetupError
from flue_workers.settings import Settings

# These log each request or migration step at INFO. FLUE_LOG_LEVEL=DEBUG brings them back.
CHATTY_LOGGERS = ("httpx", "httpx2", "httpcore", "httpcore2", "alembic", "mcp.server")

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_fields: ContextVar[Mapping[str, object]] = ContextVar("log_fields", default=MappingProxyType({}))


@contextmanager
def context(**fields: object) -> Iterator[None]:
    """Put these fields on every line logged inside the block, and by tasks started in it."""
    token = _fields.set({**_fields.get(), **fields})
    try:
        yield
    finally:
        _fields.reset(token)


def configure(settings: Settings) -> None:
    """Send all logging to standard error. Calling it again replaces the earlier set-up."""
    level = logging.getLevelNamesMapping().get(settings.log_level.upper())
    if level is None:
        raise SetupError("FLUE_LOG_LEVEL is not valid: use DEBUG, INFO, WARNING or ERROR.")
    log_format = settings.log_format or ("text" if sys.stderr.isatty() else "json")
    handler = logging.StreamHandler()
    handler.setFormatter(TextFormatter() if log_format == "text" else JsonFormatter())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in CHATTY_LOGGERS:
        logging.getLogger(name).setLevel(
            logging.INFO if level <= logging.DEBUG else max(level, logging.WARNING)
        )


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        for name, value in _fields.get().items():
            line.setdefault(name, value)
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _fields.get().items())
        time = self.formatTime(record, "%H:%M:%S")
        first_line, newline, rest = record.getMessage().strip().partition("\n")
        text = f"{time} {record.levelname:<7} {record.name}: {first_line}{fields}{newline}{rest}"
        if record.exc_info:
            text += "\n" + self.formatException(record.exc_info)
        return "\n    | ".join(_UNPRINTABLE.sub(_escape, line) for line in text.split("\n"))


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()
