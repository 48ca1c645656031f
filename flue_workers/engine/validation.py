"""Checks a client's JSON against a type that the app declares."""

from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from flue_workers.conversation.encoding import dumps
from flue_workers.errors import invalid_request

T = TypeVar("T")


def validated(adapter: TypeAdapter[T], value: Any, name: str) -> T:
    """`value` as the adapter's type. The refusal names what is wrong, and quotes none of it."""
    try:
        return adapter.validate_json(dumps(value))
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, [name, *each['loc']]))[:200]}: {each['msg'][:200]}"
            for each in error.errors()[:5]
        ]
        raise invalid_request(f"The request is not valid: {problems[0]}", "; ".join(problems)) from None
