"""A workflow's function, with the types of its input and output and the times at which it runs."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_type_hints

from flue_workers.schedule_spec import ScheduleSpec

if TYPE_CHECKING:
    from pydantic import TypeAdapter


@dataclass
class Workflow:
    function: Callable[..., Awaitable[Any]]
    cron: ScheduleSpec | None = None

    def __post_init__(self) -> None:
        name = getattr(self.function, "__name__", repr(self.function))
        if not inspect.iscoroutinefunction(self.function):
            raise TypeError(f"The workflow {name} must be an `async def` function.")
        parameters = list(inspect.signature(self.function).parameters.values())
        if len(parameters) not in (1, 2):
            raise TypeError(f"The workflow {name} must take `(me)` or `(me, input)`.")
        self._input = parameters[1] if len(parameters) == 2 else None
        if self.cron and self.needs_input:
            raise TypeError(f"The workflow {name} runs by cron, so its input needs a default value.")

    @property
    def needs_input(self) -> bool:
        return self._input is not None and self._input.default is inspect.Parameter.empty

    @cached_property
    def input_adapter(self) -> "TypeAdapter[Any] | None":
        """None if it takes no input."""
        return None if self._input is None else self._adapter(self._input.name)

    @cached_property
    def output_adapter(self) -> "TypeAdapter[Any]":
        return self._adapter("return")

    def _adapter(self, annotated: str) -> "TypeAdapter[Any]":
        # Built on first use, because an annotation may name a class that is defined further down.
        from pydantic import TypeAdapter

        return TypeAdapter(get_type_hints(self.function, include_extras=True).get(annotated, Any))
