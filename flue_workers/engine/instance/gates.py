"""Each parent's say on a request that is on its way to one of its descendants."""

from collections.abc import Mapping
from dataclasses import dataclass

from flue_workers.access import Principal
from flue_workers.address import Address
from flue_workers.definition import Handler
from flue_workers.engine.calling import call
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import InstanceDeleted, Refusal, stream_not_found
from flue_workers.handlers import GateRequest
from flue_workers.ledger.instances import instances, state
from flue_workers.ledger.instances.state import Contents
from flue_workers.ledger.rows import InstanceRow


@dataclass(frozen=True, kw_only=True)
class GatedRequest:
    """The request, as it is shown to each gate on its way."""

    method: str
    headers: Mapping[str, str]
    query: Mapping[str, str]
    principal: Principal
    #: Whether the request would create the instances that are missing on its way.
    creates: bool


async def pass_gates(runtime: Runtime, address: Address, gated: GatedRequest) -> None:
    """Raises `Refusal` unless every gate above `address` lets the request through."""
    definitions = runtime.app.route(address)
    for parent, definition, hop in zip(address.lineage(), definitions, address.hops[1:], strict=False):
        if gate := definition.handlers.get("gate"):
            request = GateRequest(
                agent=hop.agent,
                name=hop.name,
                method=gated.method,
                headers=gated.headers,
                query=gated.query,
                principal=gated.principal,
            )
            answer = await _run_gate(runtime, parent, gate, request, creates=gated.creates)
            if answer is not None and not answer:
                raise Refusal(403, "forbidden", f"{parent.path} does not let this request reach its child.")


async def _run_gate(
    runtime: Runtime, parent: Address, gate: Handler, request: GateRequest, *, creates: bool
) -> object:
    async def run(contents: Contents) -> object:
        me = LiveInstance(runtime, contents)
        with me.as_current():
            return await call(gate, me, request)

    if contents := await runtime.read(state.contents_at, parent):
        return await run(contents)
    try:
        # A refusal should create nothing, so a missing parent is first shown to its gate as an empty one.
        return await run(
            Contents(InstanceRow("", parent.tenant, parent.path, parent.agent, None, 0), None, None)
        )
    except InstanceDeleted:
        if not creates:
            raise stream_not_found() from None
    creatable = [agent.create_on_connect for agent in runtime.app.route(parent)]
    row, _ = await runtime.write(
        instances.reach, parent, creatable, max_children=runtime.settings.max_children
    )
    return await run(Contents(row, None, None))
