"""Stores a step's result or error as JSON that names its types, so that a replay gets the same types.

This is not pickle, so that a stored value stays readable after a deploy has changed its class.
"""

import importlib
from functools import cache, reduce
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from flue_workers.conversation.encoding import Json, dumps, jsonable, loads

_TYPE = "$type"
_LEFT_OUT = object()
_PLAIN = (type(None), bool, int, str)
_COLLECTIONS = (tuple, set, frozenset)
_CURE = "Return JSON data, or dataclasses or Pydantic models that are defined at the top of a module."


def encode(value: Any) -> Any:
    """Raises TypeError for a value that could not be built again."""
    kind = type(value)
    if kind in _PLAIN or (kind is float and value - value == 0):
        return value
    if kind is list:
        return [encode(item) for item in value]
    if kind is dict and _TYPE not in value and all(type(key) is str for key in value):
        return {key: encode(item) for key, item in value.items()}
    return {_TYPE: _name_of(kind), "value": _contents(value)}


def decode(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decode(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if _TYPE not in stored:
        return {key: decode(item) for key, item in stored.items()}
    kind, contents = _find(stored[_TYPE]), stored["value"]
    if kind in (dict, float, *_COLLECTIONS):
        return kind(decode(contents))
    return (
        bytes.fromhex(contents)
        if kind is bytes
        else _adapter(kind).validate_json(dumps(contents), by_name=True)
    )


def encode_error(error: Exception) -> Json:
    """As much of the error as can be stored. `message` is for people."""
    importable = (
        kind for kind in type(error).__mro__ if issubclass(kind, Exception) and _is_importable(kind)
    )
    # This is how copy and pickle learn an error's arguments, which may be more than its `args`.
    arguments = error.__reduce__()[1] if isinstance(error, OSError) else error.args
    attributes = {name: _encode_or(each, _LEFT_OUT) for name, each in vars(error).items()}
    if isinstance(error, ExceptionGroup):
        arguments, more = (error.message,), {"members": list(map(encode_error, error.exceptions))}
    else:
        more = {}
    return more | {
        "types": [_name_of(kind) for kind in importable],
        "message": str(error),
        "arguments": [
            _encode_or(each, str(each)) for each in arguments or ([str(error)] if str(error) else [])
        ],
        "attributes": {name: each for name, each in attributes.items() if each is not _LEFT_OUT},
    }


def decode_error(stored: Json) -> Exception:
    """An error of the same class or, if that cannot be built, of the nearest one that it derives from."""
    for name in stored["types"]:
        try:
            kind, arguments = _find(name), decode(stored["arguments"])
            if "members" in stored:
                arguments.append(list(map(decode_error, stored["members"])))
            # Its own constructor may want other arguments than those that it passed on.
            error: Exception = (
                kind(*arguments) if kind.__module__ == "builtins" else kind.__new__(kind, *arguments)
            )
            vars(error).update(decode(stored["attributes"]))
            str(error)
        except (TypeError, ValueError, AttributeError):
            continue
        return error
    return Exception(stored["message"])


def _contents(value: Any) -> Any:
    kind: Any = type(value)
    if kind is dict:
        return [[encode(key), encode(item)] for key, item in value.items()]
    if kind in _COLLECTIONS:
        return [encode(item) for item in value]
    if kind in (float, bytes):
        return value.hex() if kind is bytes else repr(value)
    try:
        adapter = _adapter(kind)
        stored = adapter.dump_json(value, round_trip=True, by_alias=True)
        before, after = (
            adapter.dump_python(each, serialize_as_any=True, warnings=False)
            for each in (value, adapter.validate_json(stored, by_name=True))
        )
    except (PydanticUserError, ValueError) as error:
        raise TypeError(f"A {kind.__qualname__} cannot be stored. {_CURE}") from error
    if before != after:
        raise TypeError(
            f"This {kind.__qualname__} would come back changed from its JSON. A secret does, and so does a "
            "value whose field's annotation does not give its exact type."
        )
    return jsonable(loads(stored))


def _encode_or(value: Any, otherwise: Any) -> Any:
    try:
        return encode(value)
    except TypeError:
        return otherwise


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _name_of(kind: type) -> str:
    if not _is_importable(kind):
        raise TypeError(f"A {kind.__qualname__} cannot be stored, because no module has that name. {_CURE}")
    return f"{kind.__module__}:{kind.__qualname__}"


def _is_importable(kind: type) -> bool:
    try:
        return _find(f"{kind.__module__}:{kind.__qualname__}") is kind
    except TypeError:
        return False


def _find(name: str) -> Any:
    module, _, path = name.partition(":")
    try:
        return reduce(getattr, path.split("."), importlib.import_module(module))
    except (ImportError, AttributeError):
        raise TypeError(f"A stored step holds a {name}, which this code no longer has.") from None
