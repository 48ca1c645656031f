"""The query of a conversation read."""

import re
from dataclasses import dataclass
from typing import Any, Self

from starlette.datastructures import QueryParams

from flue_workers.conversation.batch import parse_offset
from flue_workers.conversation.paging import parse_cursor
from flue_workers.errors import invalid_request

_PARAMETERS: dict[str, dict[str, Any]] = {
    "view": {"enum": ["history", "updates"]},
    "offset": {"description": "Updates after this offset; -1 is the beginning."},
    "live": {"enum": ["long-poll", "sse"]},
    "limit": {"description": "Only the newest so many messages.", "pattern": "^[1-9][0-9]*$"},
    "from": {"description": "A cursor: history from its message on."},
    "before": {"description": "A cursor: history older than its message."},
}
OPENAPI: dict[str, Any] = {
    "parameters": [
        {"name": name, "in": "query", "schema": {"type": "string", **schema}}
        for name, schema in _PARAMETERS.items()
    ]
}


@dataclass(frozen=True)
class ReadQuery:
    #: None for a history read.
    offset: int | None
    live: str | None
    limit: int | None
    start_at: str | None
    before: str | None

    @classmethod
    def parse(cls, query: QueryParams) -> Self:
        if "tail" in query:
            raise invalid_request("`tail` is not supported.")
        view, offset, live, limit, start_at, before = (_once(query, name) for name in _PARAMETERS)
        if view not in (None, "history", "updates") or live not in (None, "long-poll", "sse"):
            raise invalid_request("`view` is history or updates, and `live` is long-poll or sse.")
        if limit is not None and not re.fullmatch(r"[1-9][0-9]{0,15}", limit):
            raise invalid_request("`limit` is a whole number above zero.")
        for cursor in (start_at, before):
            if cursor is not None:
                parse_cursor(cursor)
        number = None
        if view == "updates":
            if (number := parse_offset(offset or "")) is None or before is not None:
                raise invalid_request(
                    "An updates read takes an `offset` as it was given, or -1, and no `before`."
                )
        elif offset is not None or live is not None:
            raise invalid_request("`offset` and `live` go with view=updates.")
        elif start_at is not None and (limit is not None or before is not None):
            raise invalid_request("`from` cannot go with `limit` or `before`.")
        return cls(number, live, int(limit) if limit else None, start_at, before)


def _once(query: QueryParams, name: str) -> str | None:
    if len(values := query.getlist(name)) > 1:
        raise invalid_request(f"`{name}` is given more than once.")
    return values[0] if values else None
