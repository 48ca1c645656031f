"""Each parent's say on a request that is on its way to one of its descendants."""

from collections.abc import Mapping
from dataclasses import dataclass

from flue_workers.access import Principal
from flue_workers.address import Address
from flue_workers.definition import Handler
from flue_workers.engine.instance.hooks import allows
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import InstanceDeleted, Refusal, stream_not_found
from flue_workers.handlers import GateRequest
from flue_workers.ledger.instances import instances, ownership, state
from flue_workers.ledger.instances.ownership import Requester
from flue_workers.ledger.instances.state import Contents
from flue_workers.ledger.rows import InstanceRow


@dataclass(frozen=True, kw_only=True)
class GatedRequest:
    """The request, as it is shown to each gate on its way."""

    method: str
    headers: Mapping[str, str]
    query: Mapping[str, str]
    principal: Principal
    requester: Requester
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
            if not await _run_gate(runtime, parent, gate, request, gated):
                raise Refusal(403, "forbidden", f"{parent.path} does not let this request reach its child.")


async def _run_gate(
    runtime: Runtime, parent: Address, gate: Handler, request: GateRequest, gated: GatedRequest
) -> bool:
    async def run(contents: Contents) -> bool:
        return await allows(gate, LiveInstance(runtime, contents, caller=gated.principal.caller), request)

    if contents := await runtime.read(state.contents_at, parent):
        ownership.require_owner(contents.instance, gated.requester)
        return await run(contents)
    try:
        # A refusal should create nothing, so a missing parent is first shown to its gate as an empty one.
        return await run(
            Contents(InstanceRow("", parent.tenant, parent.path, parent.agent, None, 0), None, None)
        )
    except InstanceDeleted:
        if not gated.creates:
            raise stream_not_found() from None
    creatable = [agent.create_on_connect for agent in runtime.app.route(parent)]
    row, _ = await runtime.write(
        instances.reach,
        parent,
        creatable,
        max_children=runtime.settings.max_children,
        requester=gated.requester,
    )
    return await run(Contents(row, None, None))
