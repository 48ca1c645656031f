"""The deployment as a whole."""

from collections import Counter
from importlib.metadata import version
from typing import Annotated

from fastapi import Query, Response
from fastapi.concurrency import run_in_threadpool

from flue_api.auth.targets import AsCaller, guarded_router
from flue_api.http import wire
from flue_api.http.responses import json_response
from flue_api.routes.operator.models import ApprovalPage, Identity, Overview, Tenants, TenantUsage, Workers
from flue_api.routes.operator.viewers import AsViewer, Limit, Text
from flue_workers.conversation.encoding import present, timestamp
from flue_workers.conversation.usage import Usage
from flue_workers.engine.monitoring.overview import overview
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.reports import listing, tenants
from flue_workers.ledger.submissions import claims, usage

router = guarded_router("Operator")

_MOST_TENANTS = 1000


@router.get("/admin/me", response_model=Identity)
async def read_identity(viewer: AsViewer) -> Response:
    """Who the credential is, and which agents there are."""
    access = viewer.access
    agents = [
        {
            "name": agent.name,
            "hasModel": agent.model_loop is not None,
            "isWorkflow": agent.workflow is not None,
            "parents": agent.parents,
            "delegates": agent.delegates,
        }
        for agent in viewer.runtime.app.agents.values()
    ]
    identity = present(
        operator=access.is_operator,
        tenant=access.principal.tenant,
        readonly=access.principal.readonly,
        version=version("flue-workers"),
        flowerUrl=viewer.server.settings.flower_url if access.is_operator else None,
        agents=agents,
    )
    return json_response(identity)


@router.get("/admin/overview", response_model=Overview)
async def read_overview(
    viewer: AsViewer, window: Annotated[int, Query(ge=60, le=30 * usage.DAY, description="Seconds.")] = 3600
) -> Response:
    """The load now, and 60 points of backlog, latency and outcomes."""
    found = await viewer.runtime.read(overview, viewer.tenant, window)
    return json_response(await run_in_threadpool(wire.overview, found))


@router.get("/admin/approvals", response_model=ApprovalPage)
async def list_all_approvals(viewer: AsViewer, cursor: Text = None, limit: Limit = 50) -> Response:
    """Every open request, the oldest first. Answer one at `{path}/approvals/{requestId}`."""
    filters = listing.Filters(tenant=viewer.tenant, cursor=cursor)
    return json_response(
        await viewer.page("approvals", listing.list_requests, wire.listed_request, filters, limit)
    )


@router.get("/admin/tenants", response_model=Tenants)
async def list_tenants(viewer: AsViewer) -> Response:
    """The first 1,000 tenants that have an instance or have spent anything."""
    names = [viewer.tenant] if viewer.tenant else await viewer.runtime.read(tenants.names, _MOST_TENANTS + 1)
    return json_response({"tenants": names[:_MOST_TENANTS], "truncated": len(names) > _MOST_TENANTS})


@router.get("/admin/workers", response_model=Workers)
async def list_workers(caller: AsCaller) -> Response:
    """The live workers. Tenants share them, so this needs the operator's token."""
    caller.access.require_operator()
    in_use = Counter[str]()
    for load in await caller.runtime.read(claims.loads):
        in_use[load.worker_id] += load.running
    live = [
        {
            "id": worker.id,
            "name": worker.name,
            "agents": sorted(worker.agents),
            "slots": worker.slots,
            "slotsInUse": in_use[worker.id],
            "draining": worker.draining,
            "startedAt": timestamp(worker.started_at),
        }
        for worker in await caller.runtime.read(workers.all_workers)
        if worker.alive
    ]
    return json_response({"workers": live})


@router.get("/admin/usage", response_model=TenantUsage)
async def read_tenant_usage(viewer: AsViewer, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
    """What settled submissions have spent, including those of deleted instances."""
    rows = await viewer.runtime.read(usage.of_tenant, viewer.tenant, days)
    daily = [
        {"day": timestamp(day * usage.DAY)[:10], "agent": agent, "usage": spent.report()}
        for day, agent, spent in rows
    ]
    total = sum((spent for _, _, spent in rows), Usage())
    return json_response(present(tenant=viewer.tenant, total=total.report(), days=daily))
