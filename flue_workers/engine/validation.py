"""Checks a client's JSON against a type that the app declares."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from flue_workers.conversation.encoding import dumps
from flue_workers.errors import Refusal, invalid_request

T = TypeVar("T")


def validated(adapter: TypeAdapter[T], value: Any, name: str) -> T:
    """`value` as the adapter's type. The refusal names what is wrong, and quotes none of it."""
    try:
        return adapter.validate_json(dumps(value))
    except ValidationError as error:
        raise validation_refusal(error.errors(), name) from None


def validation_refusal(errors: Sequence[Mapping[str, Any]], *within: str) -> Refusal:
    """A 400 for Pydantic's errors. It leaves out the input itself, which may be huge."""
    problems = [
        f"{'.'.join(map(str, [*within, *each['loc']]))[:200]}: {each['msg'][:200]}" for each in errors[:5]
    ]
    return invalid_request(f"The request is not valid: {problems[0]}", "; ".join(problems))
