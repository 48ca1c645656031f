"""Digests of users' values that come out the same in every replay."""

import hashlib
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from flue_workers.conversation.encoding import dumps, json_hash

#: Fields of Pydantic AI's own classes that a replay, or a reloaded history, fills in differently.
_UNSTABLE = frozenset(
    {"timestamp", "run_id", "conversation_id", "metadata", "usage", "provider_details", "instructions"}
)
_DEEPEST = 8


def digest(value: Any, depth: int = _DEEPEST) -> str:
    """Covers data down to `depth` levels. Anything else, such as a client or a time, counts by its class."""
    return json_hash(_plain(value, depth, frozenset()))[:32]


def _plain(value: Any, depth: int, above: frozenset[int]) -> Any:
    if value is None or isinstance(value, str | int | float | UUID | PurePath | Enum):
        return str(value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if not depth or id(value) in above or (members := _members(value)) is None:
        return type(value).__name__
    above |= {id(value)}
    plain = [_plain(each, depth - 1, above) for each in members]
    return sorted(plain, key=dumps) if isinstance(value, set | frozenset) else plain


def _members(value: Any) -> list[Any] | None:
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, dict):
        return [each for pair in value.items() for each in pair]
    if isinstance(value, BaseModel):
        return [each for _, each in value]
    if is_dataclass(value):
        skipped = _UNSTABLE if type(value).__module__.startswith("pydantic_ai.") else ()
        return [getattr(value, each.name, None) for each in fields(value) if each.name not in skipped]
    return None
