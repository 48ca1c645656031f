"""The set of agents that a deployment serves."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from copy import copy
from typing import TYPE_CHECKING, Any

from flue_workers.address import Address
from flue_workers.definition import DEFAULT_QUEUE, AgentDefinition, BusyPolicy, H, Handler
from flue_workers.errors import Refusal, SetupError
from flue_workers.schedule_spec import ScheduleSpec
from flue_workers.workflow import Workflow

if TYPE_CHECKING:
    from pydantic_ai.agent import AbstractAgent

AgentNames = Sequence[str | AgentDefinition]
Lifespan = Callable[["App"], AbstractAsyncContextManager[object]]


class App:
    def __init__(
        self, *, model_rate_limits: Mapping[str, float] | None = None, lifespan: Lifespan | None = None
    ) -> None:
        """`model_rate_limits` maps a model's name to the requests a minute that the cluster may make.

        `lifespan(app)` is entered on the event loop of every process that runs the app's code.
        """
        self.lifespan = lifespan
        self.agents: dict[str, AgentDefinition] = {}
        self.model_rate_limits = dict(model_rate_limits or {})
        self.authorizer: Handler | None = None
        if not all(rate > 0 for rate in self.model_rate_limits.values()):
            raise ValueError("A model's rate limit must be above zero.")

    def agent(
        self,
        name: str,
        model_loop: "AbstractAgent[Any, Any] | None" = None,
        *,
        timeout: float = 3600,
        max_attempts: int = 10,
        max_steps: int = 200,
        stall_timeout: float = 600,
        retry_for: float = 900,
        tool_timeout: float | None = None,
        abort_grace: float | None = None,
        approval_timeout: float | None = None,
        deps: Handler | None = None,
        context_type: Any = None,
        state: Any = None,
        parents: AgentNames = (),
        create_on_connect: bool = True,
        delegates: AgentNames = (),
        when_busy: BusyPolicy = "join",
        max_tokens: int | None = None,
        max_cost: float | None = None,
        concurrency: int | None = None,
        queue: str = DEFAULT_QUEUE,
    ) -> AgentDefinition:
        """Serve an agent at `/agents/{agent}/{name}`. Times are in seconds and `max_cost` in US dollars."""
        if name in self.agents:
            raise ValueError(f"There is already an agent named {name!r}.")
        self.agents[name] = AgentDefinition(
            name,
            model_loop,
            timeout=timeout,
            max_attempts=max_attempts,
            max_steps=max_steps,
            stall_timeout=stall_timeout,
            retry_for=retry_for,
            tool_timeout=tool_timeout,
            abort_grace=abort_grace,
            approval_timeout=approval_timeout,
            deps=deps,
            context_type=context_type,
            state=state,
            parents=_names(parents),
            create_on_connect=create_on_connect,
            delegates=_names(delegates),
            when_busy=when_busy,
            max_tokens=max_tokens,
            max_cost=max_cost,
            concurrency=concurrency,
            queue=queue,
        )
        return self.agents[name]

    def workflow(
        self, name: str, *, cron: str | None = None, timezone: str = "UTC", **options: Any
    ) -> Callable[[H], H]:
        """Serve `function(me)` or `function(me, input)` at `/agents/{workflow}/{name}`.

        `options` are those of `agent`. With `cron`, it also runs at those times, once for the whole cluster.
        """
        if not isinstance(name, str):
            raise TypeError('A workflow needs a name, as in `@app.workflow("nightly")`.')
        spec = None if cron is None else ScheduleSpec.parse(cron=cron, timezone=timezone)
        if spec and options.get("parents"):
            raise ValueError(f"The workflow {name!r} runs by cron, so it cannot have `parents`.")

        def register(function: H) -> H:
            workflow = Workflow(function, spec)
            self.agent(name, **options).workflow = workflow
            return function

        return register

    def authorize(self, function: H) -> H:
        """Let `function(connection)` admit requests by returning a `Principal`, or refuse with None."""
        self.authorizer = function
        return function

    def check(self) -> None:
        """Refuse to start with a name that refers to no agent."""
        for agent in self.agents.values():
            for name in (*agent.parents, *agent.delegates):
                if name not in self.agents:
                    raise SetupError(
                        f"The agent {agent.name!r} names {name!r}, which this app does not define."
                    )
            if agent.workflow:
                _check_types(agent.name, agent.workflow)
            for name in agent.delegates:
                if self.agents[name].model_loop is None:
                    raise SetupError(f"The agent {agent.name!r} delegates to {name!r}, which has no model.")

    def route(self, address: Address) -> list[AgentDefinition]:
        """The definition at each hop of `address`. Refuses a path that this app cannot hold."""
        definitions: list[AgentDefinition] = []
        for hop in address.hops:
            definition = self.agents.get(hop.agent)
            if definition is None:
                raise Refusal(404, "agent_not_found", f"There is no agent named {hop.agent!r}.")
            if definitions and not _may_hold(definitions[-1], definition):
                if definitions[-1].workflow is None:
                    message = f"{hop.agent!r} cannot be a child of {definitions[-1].name!r}."
                    raise Refusal(
                        404, "agent_not_found", message, "Name the parent in the child's `parents`."
                    )
                # A workflow's code may ask any agent. A request must not create one that way, past its gate.
                definition = copy(definition)
                definition.create_on_connect = False
            if not definitions and definition.parents:
                message = f"{hop.agent!r} lives only under a parent."
                raise Refusal(
                    404, "agent_not_found", message, f"Its parents: {', '.join(definition.parents)}."
                )
            definitions.append(definition)
        return definitions


def _check_types(name: str, workflow: Workflow) -> None:
    try:
        _ = workflow.input_adapter, workflow.output_adapter
    except (NameError, TypeError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise SetupError(
            f"The input and output of the workflow {name!r} must be JSON data: {cause}"
        ) from None


def _may_hold(parent: AgentDefinition, child: AgentDefinition) -> bool:
    return parent.name in child.parents or child.name in parent.delegates


def _names(agents: AgentNames) -> tuple[str, ...]:
    if isinstance(agents, str):
        return (agents,)
    return tuple(agent if isinstance(agent, str) else agent.name for agent in agents)
