"""JSON as it is stored and sent."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_jsonable_python

Json = dict[str, Any]

# ASCII output escapes NUL and lone surrogates, so any text survives any database and any socket.
dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
loads = json.loads


def jsonable(value: Any) -> Any:
    """`value` as plain JSON data. Raises ValueError if it has no such form."""
    return to_jsonable_python(value, inf_nan_mode="null", bytes_mode="base64")


def content_hash(value: Any) -> str:
    """Like `json_hash`, but the same in whatever order a client has written an object's keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def json_hash(value: Any) -> str:
    """The SHA-256 of `value`'s JSON, in hex. Stored keys are made from it, so it must not change."""
    return hashlib.sha256(dumps(value).encode()).hexdigest()


def well_formed(text: str) -> str:
    """`text` with each lone surrogate replaced, since no provider's client can encode one."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def storable(text: str) -> str:
    """`text` as a plain text column can hold it."""
    return well_formed(text).replace("\0", "\ufffd")


def well_formed_json(value: Any) -> Any:
    return loads(well_formed(json.dumps(value, ensure_ascii=False)))


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def present(**fields: Any) -> Json:
    """The fields that have a value: the protocol omits a field and never sends it as null."""
    return {name: value for name, value in fields.items() if value is not None}
