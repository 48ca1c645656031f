"""Validates an RPC call's arguments against the annotations of the function that it calls."""

import inspect
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from flue_workers.definition import Handler


class BadArguments(Exception):
    pass


def validated(function: Handler, args: Sequence[Any], *, skip: int) -> list[Any]:
    """`args` as the types that `function` declares. Its first `skip` parameters are the server's to fill."""
    signature = inspect.signature(function)
    try:
        signature.bind(*[None] * skip, *args)
    except TypeError as error:
        raise BadArguments(str(error)) from None
    positional = [
        each
        for each in signature.parameters.values()
        if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD)
    ]
    values = []
    for position, value in enumerate(args, start=skip):
        # Only `*args` can take more values than there are parameters, and it comes last.
        name = positional[min(position, len(positional) - 1)].name
        try:
            values.append(_adapter(function, name).validate_python(value))
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            raise BadArguments(f"{'.'.join(map(str, [name, *first['loc']]))[:200]}: {first['msg']}") from None
    return values


@cache
def _adapter(function: Handler, name: str) -> TypeAdapter[Any]:
    annotation = inspect.signature(function).parameters[name].annotation
    if annotation is inspect.Parameter.empty:
        return TypeAdapter(Any)
    # Resolved alone, because the annotation of `me` may name a type that only a type checker imports.
    alone = SimpleNamespace(__annotations__={name: annotation})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return TypeAdapter(get_type_hints(alone, namespace, include_extras=True)[name])
