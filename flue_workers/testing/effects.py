"""Marks the functions that change the world. Only their author can tell a charge from a read."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Effect:
    """One call of a function marked with `side_effect`."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    #: Its idempotency key, if it has one.
    key: Any
    #: The tool or callback that made it, as in "tool refund".
    source: str

    def __str__(self) -> str:
        shown = [*map(repr, self.args), *(f"{name}={value!r}" for name, value in self.kwargs.items())]
        return f"{self.name}({', '.join(shown)})"


class Witness(Protocol):
    def before_effect(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], key: Any) -> None: ...

    def after_effect(self) -> None: ...


witness: ContextVar[Witness | None] = ContextVar("witness", default=None)


def side_effect(function: F, *, key: str | None = None, name: str | None = None) -> F:
    """Wrap `function`, normally a fake, so that `crash_test` counts its calls.

    `key` names the parameter that takes an idempotency key. Calls with equal keys count as one.
    """
    label = name or str(getattr(function, "__name__", "effect"))

    def record(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Witness | None:
        if (watching := witness.get()) is not None:
            given = kwargs
            if key is not None and key not in kwargs:
                given = inspect.signature(function).bind_partial(*args).arguments
            watching.before_effect(label, args, kwargs, given.get(key) if key else None)
        return watching

    @functools.wraps(function)
    def plain(*args: Any, **kwargs: Any) -> Any:
        watching, result = record(args, kwargs), function(*args, **kwargs)
        if watching and not inspect.isawaitable(result):
            watching.after_effect()
        return result

    @functools.wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        watching, result = record(args, kwargs), await function(*args, **kwargs)
        if watching:
            watching.after_effect()
        return result

    return cast(F, awaited if inspect.iscoroutinefunction(function) else plain)
