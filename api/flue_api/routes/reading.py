"""Reading a conversation: snapshots, updates, long-poll, SSE and attachments."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from fastapi import Request, Response

from flue_api.auth.targets import INSTANCE, AtInstance, Target, guarded_router, stored_id
from flue_api.http import read_query
from flue_api.http.downloads import file_response
from flue_api.http.models import Chunk, HistoryPage, Snapshot
from flue_api.http.read_query import ReadQuery
from flue_api.http.responses import SAFETY_HEADERS, EventStream, json_response
from flue_api.protocols.following import follow
from flue_workers.conversation import paging
from flue_workers.conversation.batch import format_offset, incarnation
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.engine.readers import Page
from flue_workers.errors import Refusal, stream_not_found
from flue_workers.ledger.instances import attachments
from flue_workers.ledger.stream import Head

router = guarded_router("Conversations")

_LONG_POLL_SECONDS = 30
_HEARTBEAT_SECONDS = 15


@router.get(
    INSTANCE,
    response_model=Snapshot | HistoryPage | list[Chunk],
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra=read_query.OPENAPI,
)
async def read(request: Request, target: AtInstance) -> Response:
    """Read the history, or the updates after an offset."""
    query = ReadQuery.parse(request.query_params)
    head = await target.head()
    if query.offset is None:
        return await _history(target, head, query)
    if query.offset > head.number:
        meta = {"offset": format_offset(query.offset), "nextOffset": format_offset(head.number)}
        raise Refusal(416, "stream_offset_gone", "The offset is past the end of the stream.", meta=meta)
    if query.live == "sse":
        return EventStream(_events(target, head, query.offset))
    if query.live == "long-poll" and query.offset == head.number:
        page = await _long_poll(target, head)
    else:
        page = await target.runtime.readers.page(head, query.offset)
    return json_response([_checkpoint(head), *page.chunks], headers=_position(page.offset, page.up_to_date))


@router.head(INSTANCE)
async def read_position(target: AtInstance) -> Response:
    """The snapshot's headers alone."""
    headers = {**SAFETY_HEADERS, "Cache-Control": "no-store", **_position((await target.head()).number)}
    return Response(headers=headers, media_type="application/json")


@router.get(
    INSTANCE + "/attachments/{attachment_id}",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}},
)
async def read_attachment(target: AtInstance, attachment_id: str) -> Response:
    instance = await target.instance()
    if (file := await target.runtime.read(attachments.read, instance.uid, stored_id(attachment_id))) is None:
        raise Refusal(404, "attachment_not_found", "This conversation has no such attachment.")
    return file_response(file.data, file.media_type, file.filename)


async def _history(target: Target, head: Head, query: ReadQuery) -> Response:
    fold = await target.runtime.readers.fold_for_page(
        head, limit=query.limit, start_at=query.start_at, before=query.before
    )
    if query.before is not None:
        return json_response(paging.older_page(head.uid, fold.transcript, query.before, query.limit))
    snapshot = paging.snapshot(
        head.uid, fold.head, fold.transcript, limit=query.limit, start_at=query.start_at
    )
    return json_response(snapshot, headers=_position(fold.head))


async def _long_poll(target: Target, head: Head) -> Page:
    async with aclosing(follow(target, head, head.number, idle_after=_LONG_POLL_SECONDS)) as pages:
        page = await anext(pages, None)
        if page is not None and page.offset == head.number:
            page = await anext(pages, None)
    if page is None and (await target.head()).uid != head.uid:
        raise stream_not_found()
    return page or Page([], head.number, True)


async def _events(target: Target, head: Head, after: int) -> AsyncGenerator[str]:
    opening = [_checkpoint(head)]
    async with aclosing(follow(target, head, after, idle_after=_HEARTBEAT_SECONDS)) as pages:
        async for page in pages:
            chunks, opening = opening + page.chunks, []
            up_to_date = ',"upToDate":true' if page.up_to_date else ""
            control = f'{{"streamNextOffset":"{format_offset(page.offset)}"{up_to_date}}}'
            data = f"event: data\ndata: {dumps(chunks)}\n\n" if chunks else ": heartbeat\n\n"
            yield f"{data}event: control\ndata: {control}\n\n"


def _checkpoint(head: Head) -> Json:
    return {"type": "stream-checkpoint", "incarnation": incarnation(head.uid)}


def _position(offset: int, up_to_date: bool = True) -> dict[str, str]:
    return {"Stream-Next-Offset": format_offset(offset)} | (
        {"Stream-Up-To-Date": "true"} if up_to_date else {}
    )
