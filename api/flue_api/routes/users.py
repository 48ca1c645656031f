"""What concerns a user across their conversations: their list of them, and their erasure."""

import math
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import Query, Response

from flue_api.auth.targets import AsCaller, guarded_router
from flue_api.http.models import Wire
from flue_api.http.responses import json_response
from flue_workers.access import checked_subject
from flue_workers.conversation.encoding import Json, timestamp
from flue_workers.errors import invalid_request
from flue_workers.ledger.instances import conversations, erasure
from flue_workers.ledger.instances.conversations import Listed, Position
from flue_workers.ledger.reports.reports import PUBLIC_STATUS

router = guarded_router("Users")

_Text = Annotated[str | None, Query(max_length=128, pattern=r"^[!-~]+$")]


class ConversationSummary(Wire):
    path: str
    agent: str
    name: str
    uid: str
    title: str | None
    status: Literal["idle", "queued", "running", "waiting"]
    active_at: str


class ConversationPage(Wire):
    conversations: list[ConversationSummary]
    next: str | None


class Erased(Wire):
    conversations: int


@router.get("/conversations", response_model=ConversationPage)
async def list_conversations(
    caller: AsCaller,
    agent: _Text = None,
    cursor: _Text = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Response:
    """The caller's own, the most recently active first. Pass a page's `next` as `cursor`."""
    principal, confines = caller.access.principal, caller.access.confined_to
    found = await caller.runtime.read(
        conversations.page,
        principal.tenant,
        principal.subject,
        agent=agent,
        only_key=confines.key if confines else None,
        after=conversations.TOP if cursor is None else _position(cursor),
        most=limit + 1,
    )
    following = "{!r}~{}".format(*found[limit - 1].position) if len(found) > limit else None
    return json_response({"conversations": [_summary(each) for each in found[:limit]], "next": following})


@router.delete("/admin/users/{subject:path}", response_model=Erased)
async def erase_user(caller: AsCaller, subject: str) -> Response:
    """Erase what the user owns, and their tokens. If it is cut off, repeat it."""
    caller.access.require_tenant(write=True)
    runtime, user = caller.runtime, (caller.access.principal.tenant, checked_subject(subject))
    roots = await runtime.write(erasure.begin, *user)
    for uid in roots:
        await runtime.write(erasure.delete_root, uid)
    for uid, submission_ids in (await runtime.read(erasure.sent_elsewhere, *user)).items():
        await runtime.write(erasure.strip, uid, submission_ids, subject)
    await runtime.write(erasure.finish, *user)
    return json_response({"conversations": len(roots)})


def _position(cursor: str) -> Position:
    time, _, uid = cursor.partition("~")
    with suppress(ValueError):
        if math.isfinite(active_at := float(time)) and uid:
            return Position(active_at, uid)
    raise invalid_request("`cursor` must be the `next` of an earlier page.")


def _summary(listed: Listed) -> Json:
    instance, status = listed.instance, listed.status or "idle"
    return {
        "path": instance.path,
        "agent": instance.agent,
        "name": instance.address.name,
        "uid": instance.uid,
        "title": instance.title,
        "status": PUBLIC_STATUS.get(status, status),
        "activeAt": timestamp(listed.position.active_at),
    }
