"""Finding instances and looking inside them."""

import base64
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import Response
from fastapi.responses import StreamingResponse

from flue_api.auth.targets import guarded_router
from flue_api.http import wire
from flue_api.http.responses import SAFETY_HEADERS, json_response
from flue_api.routes.operator.models import Export, InstanceDetail, InstancePage, InstanceStatus, Tree
from flue_api.routes.operator.viewers import AsViewer, Limit, Text, Viewer, no_such_instance
from flue_workers.conversation import paging
from flue_workers.conversation.encoding import Json, dumps, loads, present
from flue_workers.conversation.settlements import Outcome
from flue_workers.coordination.link import RedisUnavailable
from flue_workers.ledger import stream
from flue_workers.ledger.instances import schedules, state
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
    cursor: Text = None,
    limit: Limit = 50,
) -> Response:
    """The newest first. `search` is a `uid`, or part of a path or of the start of a first message."""
    filters = listing.Filters(
        tenant=viewer.tenant,
        agent=agent,
        search=search,
        status=status,
        outcome=outcome,
        roots=roots or None,
        cursor=cursor,
    )
    page = await viewer.runtime.read(listing.list_instances, filters, limit)
    return json_response(present(instances=[*map(wire.instance_summary, page.items)], nextCursor=page.cursor))


@router.get("/admin/instances/{uid}", response_model=InstanceDetail)
async def read_instance(viewer: AsViewer, uid: str) -> Response:
    """Its state, schedules, open sockets and usage."""
    detail = await _contents(viewer, await viewer.instance(uid))
    await _add_sockets(viewer, [detail])
    return json_response(detail)


@router.get("/admin/instances/{uid}/tree", response_model=Tree)
async def read_tree(viewer: AsViewer, uid: str) -> Response:
    """The instance and up to 1,000 of its subtree, level by level."""
    tree = await viewer.runtime.read(summaries.subtree, (await viewer.instance(uid)).uid, _LARGEST_TREE + 1)
    found = [wire.instance_summary(each) for each in tree]
    await _add_sockets(viewer, found)
    return json_response({"instances": found[:_LARGEST_TREE], "truncated": len(found) > _LARGEST_TREE})


@router.get("/admin/instances/{uid}/export", response_model=Export)
async def export(viewer: AsViewer, uid: str) -> Response:
    """The whole conversation with its attachments, state and schedules. Children are exported apart."""
    instance, runtime = await viewer.instance(uid), viewer.runtime
    contents = await _contents(viewer, instance)
    fold = await runtime.readers.fold(
        stream.Head(instance.uid, await runtime.read(stream.head, instance.uid))
    )
    snapshot = paging.snapshot(instance.uid, fold.head, fold.transcript, limit=None, start_at=None)
    messages = snapshot["messages"]
    opening = dumps(
        {"v": 1, "instance": contents, "messages": messages, "settlements": snapshot["settlements"]}
    )
    files = [part["id"] for message in messages for part in message["parts"] if part["type"] == "file"]

    async def pieces() -> AsyncIterator[str]:
        """Attachments can add up to gigabytes, so only one is held at a time."""
        yield opening.removesuffix("}") + ',"attachments":['
        for index, file_id in enumerate(files):
            if (file := await runtime.read(stream.read_attachment, instance.uid, file_id)) is None:
                raise no_such_instance()
            encoded = {"id": file_id, "mediaType": file[0], "data": base64.b64encode(file[1]).decode()}
            yield "," * bool(index) + dumps(encoded)
        yield "]}"

    headers = {
        **SAFETY_HEADERS,
        "Cache-Control": "no-store",
        "Content-Disposition": f'attachment; filename="{instance.uid}.json"',
    }
    return StreamingResponse(pieces(), headers=headers, media_type="application/json")


async def _contents(viewer: Viewer, instance: InstanceRow) -> Json:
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
