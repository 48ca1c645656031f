"""Steps' results and errors keep their types through the ledger."""

import errno
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr, ValidationError

from flue_workers import SubmissionFailed
from flue_workers.conversation.encoding import dumps, loads
from flue_workers.engine.workflows import values
from tests.properties.effort import examples


class Colour(Enum):
    RED = "red"


class Aliased(BaseModel):
    first_name: str = Field(alias="firstName")


@dataclass
class Nested:
    people: list[Aliased]
    colour: Colour


class Pair(NamedTuple):
    left: int
    right: date


def stored(value):
    return values.decode(loads(dumps(values.encode(value))))


keys = st.none() | st.integers() | st.text() | st.binary() | st.just("$type")
plain = st.recursive(
    keys | st.floats(allow_nan=False) | st.booleans(),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.sets(keys) | st.dictionaries(keys, inner),
    max_leaves=10,
)


@examples(200)
@given(plain)
def test_any_built_in_value_comes_back_equal(value):
    assert stored(value) == value and type(stored(value)) is type(value)


@pytest.mark.parametrize(
    "value",
    [
        [Nested([Aliased(firstName="Ada")], Colour.RED)],
        {uuid4(): Decimal("1.10")},
        (datetime.now(UTC), timedelta(days=2), PurePosixPath("/a")),
        Pair(1, date(2027, 1, 1)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_typed_value_comes_back_equal(value):
    assert stored(value) == value and repr(stored(value)).replace(
        "TzInfo(0)", "datetime.timezone.utc"
    ) == repr(value)


@pytest.mark.parametrize("value", [object(), [print], iter([])], ids=lambda value: type(value).__name__)
def test_what_could_not_come_back_is_refused(value):
    with pytest.raises(TypeError, match="cannot be stored"):
        values.encode(value)


class Login(BaseModel):
    token: SecretStr
    extra: Any = None


@pytest.mark.parametrize("value", [Login(token="abc"), Login(token="", extra=date(2027, 1, 1))])
def test_what_would_come_back_changed_is_refused(value):
    with pytest.raises(TypeError, match="come back changed"):
        values.encode(value)


def test_a_group_of_errors_keeps_its_members():
    error = ExceptionGroup("both", [KeyError("a"), ExceptionGroup("inner", [ValueError("b")])])
    assert repr(values.decode_error(loads(dumps(values.encode_error(error))))) == repr(error)


def raised_by(function):
    with pytest.raises(Exception) as caught:
        function()
    return caught.value


@pytest.mark.parametrize(
    "error",
    [
        KeyError("name"),
        FileNotFoundError(errno.ENOENT, "No such file", "a.txt"),
        TimeoutError(),
        SubmissionFailed("It failed.", "operation_failed", "sub_1"),
        raised_by(b"\xff".decode),
        raised_by(lambda: loads("{")),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_error_comes_back_with_its_class_and_its_words(error):
    again = values.decode_error(loads(dumps(values.encode_error(error))))
    assert (type(again), str(again), vars(again)) == (type(error), str(error), vars(error))


def test_an_error_that_cannot_be_built_again_becomes_its_nearest_base():
    error = raised_by(Aliased)
    again = values.decode_error(values.encode_error(error))
    assert isinstance(error, ValidationError) and (type(again), str(again)) == (ValueError, str(error))
