"""An agent's definition: its model loop, limits and handlers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, get_args, overload

from flue_workers.workflow import Workflow

if TYPE_CHECKING:
    from pydantic import TypeAdapter
    from pydantic_ai.agent import AbstractAgent

BusyPolicy = Literal["join", "queue", "interrupt", "reject"]
Handler = Callable[..., Any]
HandlerName = Literal["connect", "message", "close", "gate", "may_answer", "may_set_state"]
H = TypeVar("H", bound=Handler)

DEFAULT_QUEUE = "flue"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_POSITIVE = (
    "timeout",
    "max_attempts",
    "max_steps",
    "stall_timeout",
    "tool_timeout",
    "approval_timeout",
    "max_tokens",
    "max_cost",
    "concurrency",
)


class RpcMethod(NamedTuple):
    function: Handler
    streaming: bool


@dataclass(eq=False)
class AgentDefinition:
    """What `App.agent` returns. Its decorators register a function and return it unchanged."""

    name: str
    model_loop: "AbstractAgent[Any, Any] | None"
    _: KW_ONLY
    timeout: float
    max_attempts: int
    max_steps: int
    stall_timeout: float
    retry_for: float
    tool_timeout: float | None
    abort_grace: float | None
    approval_timeout: float | None
    deps: Handler | None
    context_type: Any
    state: Any
    parents: Sequence[str]
    create_on_connect: bool
    delegates: Sequence[str]
    when_busy: BusyPolicy
    max_tokens: int | None
    max_cost: float | None
    concurrency: int | None
    queue: str

    #: Set if its body is a plain function and not a model loop.
    workflow: Workflow | None = field(default=None, init=False)
    rpc_methods: dict[str, RpcMethod] = field(default_factory=dict, init=False)
    callbacks: dict[str, Handler] = field(default_factory=dict, init=False)
    handlers: dict[HandlerName, Handler] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise ValueError(f"An agent's name is 1-64 letters, digits, '-', '_' or '.', not {self.name!r}.")
        if self.model_loop is not None and not _is_agent(self.model_loop):
            raise TypeError(f"Agent {self.name!r} needs a pydantic_ai.Agent, not {self.model_loop!r}.")
        if self.when_busy not in get_args(BusyPolicy):
            raise ValueError(f"when_busy is one of {get_args(BusyPolicy)}, not {self.when_busy!r}.")
        if self.deps is not None and not callable(self.deps):
            raise TypeError("deps is a function of the instance, such as `deps=lambda me: my_deps`.")
        for option in _POSITIVE:
            if (value := getattr(self, option)) is not None and not value > 0:
                raise ValueError(f"{option} must be above zero, not {value!r}.")
        if not self.retry_for >= 0:
            raise ValueError(f"retry_for cannot be below zero, as {self.retry_for!r} is.")

    @property
    def takes_messages(self) -> bool:
        return self.model_loop is not None or self.workflow is not None

    @cached_property
    def context_adapter(self) -> "TypeAdapter[Any]":
        """Turns a message's `context` into what `me.context` gives."""
        from pydantic import TypeAdapter

        return TypeAdapter(Any if self.context_type is None else self.context_type)

    @overload
    def rpc(self, function: H, /) -> H: ...

    @overload
    def rpc(self, /, *, streaming: bool = False) -> Callable[[H], H]: ...

    def rpc(self, function: H | None = None, /, *, streaming: bool = False) -> H | Callable[[H], H]:
        """Let sockets call `function(me, *args)`, or `function(me, stream, *args)` if streaming."""

        def register(function: H) -> H:
            self.rpc_methods[function.__name__] = RpcMethod(function, streaming)
            return function

        return register if function is None else register(function)

    def on_connect(self, function: H) -> H:
        """Run `function(me, socket)` for each new socket."""
        self.handlers["connect"] = function
        return function

    def on_message(self, function: H) -> H:
        """Run `function(me, socket, message)` for each frame that is not state or RPC."""
        self.handlers["message"] = function
        return function

    def on_close(self, function: H) -> H:
        """Run `function(me, socket)` when a socket closes, unless its instance was deleted."""
        self.handlers["close"] = function
        return function

    def gate(self, function: H) -> H:
        """Run `function(me, request)` before a child is reached. Only True lets it through."""
        self.handlers["gate"] = function
        return function

    def may_answer(self, function: H) -> H:
        """Run `function(me, caller, request, answer)` for each answer to a request. Only True allows it."""
        self.handlers["may_answer"] = function
        return function

    def may_set_state(self, function: H) -> H:
        """Run `function(me, caller, state)` when a client replaces the state. Only True allows it."""
        self.handlers["may_set_state"] = function
        return function

    def callback(self, function: H) -> H:
        """Let schedules run `function(me)`, or `function(me, payload)`."""
        self.callbacks[function.__name__] = function
        return function


def _is_agent(given: object) -> bool:
    # Imported here, so that an app with no model loads no Pydantic AI.
    from pydantic_ai.agent import AbstractAgent

    return isinstance(given, AbstractAgent)
