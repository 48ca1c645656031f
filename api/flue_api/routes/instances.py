"""Listing, renaming, forking and deleting instances."""

from typing import Annotated

from fastapi import Body, Request, Response
from pydantic import ConfigDict, Field

from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router, public_url, reach
from flue_api.http.models import Children, Deleted, ForkReceipt, UsageReport, Wire
from flue_api.http.responses import json_response
from flue_workers.conversation.encoding import present, timestamp
from flue_workers.errors import Refusal, stream_not_found
from flue_workers.ids import new_id
from flue_workers.ledger.instances import conversations, deletion, forks, instances
from flue_workers.ledger.submissions import usage

router = guarded_router("Instances")


class ForkBody(Wire):
    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, description="The new instance's name. By default one is made up.")
    message_id: str | None = Field(
        None, description="At an input, keep what came before it. At a reply, answer its input afresh."
    )


class Title(Wire):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    title: str = Field(min_length=1, max_length=256, pattern=r"^[^\x00]*$")


@router.patch(INSTANCE, response_model=Title)
async def rename(
    target: AtInstance, body: Annotated[Title, Body(examples=[{"title": "My refund"}])]
) -> Response:
    """Set the title, which is at first the start of the first message."""
    if not await target.runtime.write(conversations.rename, (await target.instance()).uid, body.title):
        raise stream_not_found()
    return json_response({"title": body.title})


@router.get(INSTANCE + "/children", response_model=Children)
async def list_children(target: AtInstance) -> Response:
    """The direct children, the oldest first."""
    children = [
        {
            "agent": row.agent,
            "name": row.address.name,
            "uid": row.uid,
            "path": row.path,
            "createdAt": timestamp(row.created_at),
        }
        for row in await target.runtime.read(instances.children, (await target.instance()).uid)
    ]
    return json_response({"children": children})


@router.get(INSTANCE + "/usage", response_model=UsageReport)
async def read_usage(target: AtInstance) -> Response:
    """What this instance's own submissions have spent."""
    return json_response(
        (await target.runtime.read(usage.of_instance, (await target.instance()).uid)).report()
    )


@router.post(INSTANCE + "/fork", status_code=201, response_model=ForkReceipt)
async def fork(request: Request, target: AtInstance, body: ForkBody | None = None) -> Response:
    """Make a new instance beside this one, with its state and the start of its conversation."""
    body = body or ForkBody()
    address = target.address.sibling(new_id("fork") if body.name is None else body.name)
    await reach(request, address, write=True, creates=False)
    if len(address.hops) > 1 and not target.agent.create_on_connect:
        raise Refusal(403, "forbidden", f"Only its parent can create a {address.agent!r}.")
    # A message that is sent again must not run with the rights of whoever first sent it.
    caller = target.access.principal.caller if target.access.is_user else None
    fork_request = forks.Fork(
        target.agent, target.address, address, body.message_id, target.requester, caller
    )
    forked = await target.runtime.write(forks.fork, fork_request, target.server.settings)
    url = public_url(request, request.scope.get("root_path", "") + address.path)
    receipt = present(
        uid=forked.uid, name=address.name, path=address.path, streamUrl=url, submissionId=forked.submission_id
    )
    return json_response(receipt, 201, {"Location": url})


@router.delete(INSTANCE, response_model=Deleted)
async def delete(target: AtInstance) -> Response:
    """Delete the instance and its subtree: conversations, state, schedules and sockets."""
    deleted = await target.runtime.write(deletion.delete_at, target.address, requester=target.requester)
    return json_response({"deleted": deleted})
