"""Finding instances and looking inside them."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Response

from flue_api.auth.targets import guarded_router
from flue_api.http import wire
from flue_api.http.models import Deleted
from flue_api.http.responses import json_response
from flue_api.routes.operator.models import InstanceDetail, InstancePage, InstanceStatus, Tree
from flue_api.routes.operator.viewers import AsViewer, Limit, Text, Viewer, no_such_instance
from flue_workers.conversation.encoding import Json, loads
from flue_workers.conversation.settlements import Outcome
from flue_workers.coordination.link import RedisUnavailable
from flue_workers.errors import InstanceDeleted
from flue_workers.ledger.instances import deletion, schedules, state
from flue_workers.ledger.reports import listing, summaries
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.submissions import usage

router = guarded_router("Operator")

_LARGEST_TREE = 1000


@router.get("/admin/instances", response_model=InstancePage)
async def list_instances(
    viewer: AsViewer,
    agent: Text = None,
    search: Text = None,
    status: InstanceStatus | None = None,
    outcome: Outcome | None = None,
    roots: bool = False,
    cursor: Annotated[str | None, Query(max_length=100, pattern=listing.INSTANCE_CURSOR)] = None,
    limit: Limit = 50,
) -> Response:
    """The most recently active first. `search` is a `uid`, or words that were said or are in its name."""
    filters = listing.Filters(
        tenant=viewer.tenant,
        agent=agent,
        search=search,
        status=status,
        outcome=outcome,
        roots=roots or None,
        cursor=cursor,
    )
    return json_response(
        await viewer.page("instances", listing.list_instances, wire.instance_summary, filters, limit)
    )


@router.get("/admin/instances/{uid}", response_model=InstanceDetail)
async def read_instance(viewer: AsViewer, uid: str) -> Response:
    """Its state, schedules, open sockets and usage."""
    detail = await contents_of(viewer, await viewer.instance(uid))
    await _add_sockets(viewer, [detail])
    return json_response(detail)


@router.get("/admin/instances/{uid}/tree", response_model=Tree)
async def read_tree(viewer: AsViewer, uid: str) -> Response:
    """The instance and up to 1,000 of its subtree, level by level."""
    tree = await viewer.runtime.read(summaries.subtree, (await viewer.instance(uid)).uid, _LARGEST_TREE + 1)
    found = [wire.instance_summary(each) for each in await viewer.visible(tree[:_LARGEST_TREE])]
    await _add_sockets(viewer, found)
    return json_response({"instances": found, "truncated": len(tree) > _LARGEST_TREE})


@router.delete("/admin/instances/{uid}", response_model=Deleted)
async def delete_instance(viewer: AsViewer, uid: str) -> Response:
    """Delete it and its subtree, even if its agent is no longer served."""
    instance = await viewer.instance(uid)
    try:
        # Under its own `uid`, so that an instance that has taken its path meanwhile is safe.
        deleted = await viewer.runtime.write(deletion.delete_at, instance.address, instance.uid)
    except InstanceDeleted:
        deleted = False
    return json_response({"deleted": deleted})


async def contents_of(viewer: Viewer, instance: InstanceRow) -> Json:
    read, agent = viewer.runtime.read, viewer.runtime.app.agents.get(instance.agent)
    summary, stored = (
        await read(summaries.one_instance, instance.uid),
        await read(state.contents, instance.uid),
    )
    if summary is None or stored is None:
        raise no_such_instance()
    return wire.instance_summary(summary) | {
        "state": (agent and agent.state) if stored.state is None else loads(stored.state),
        "initialData": stored.initial_data,
        "schedules": [wire.schedule(each) for each in await read(schedules.of_instance, instance.uid)],
        "usage": (await read(usage.of_instance, instance.uid)).report(),
    }


async def _add_sockets(viewer: Viewer, summaries: list[Json]) -> None:
    with suppress(RedisUnavailable):
        counts = await viewer.runtime.socket_census.of_instances([each["uid"] for each in summaries])
        for each in summaries:
            each["sockets"] = counts[each["uid"]]
