"""Reading what a conversation holds by its `uid`, which works even when its agent is no longer served."""

import base64
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Path, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from flue_api.auth.targets import guarded_router, stored_id
from flue_api.http.downloads import file_response
from flue_api.http.models import HistoryPage, Settlement, Snapshot
from flue_api.http.responses import SAFETY_HEADERS, json_response
from flue_api.routes.operator.instances import contents_of
from flue_api.routes.operator.models import Export, SentRequest
from flue_api.routes.operator.viewers import AsViewer, Text, Viewer, no_such_instance
from flue_workers.conversation import paging, timeline
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.errors import Refusal
from flue_workers.ledger import stream
from flue_workers.ledger.instances import attachments
from flue_workers.ledger.reports import timelines

router = guarded_router("Operator")


class OlderPage(HistoryPage):
    settlements: list[Settlement]


@router.get("/admin/instances/{uid}/history", response_model=Snapshot | OlderPage)
async def read_history(
    viewer: AsViewer,
    uid: str,
    limit: Annotated[int | None, Query(ge=1)] = None,
    before: Text = None,
    start_at: Annotated[str | None, Query(alias="from")] = None,
) -> Response:
    """The same snapshot or page that the instance's own URL gives. A page also has its settlements."""
    uid = (await viewer.instance(uid)).uid
    head = await _head(viewer, uid)
    fold = await viewer.runtime.readers.fold_for_page(head, limit=limit, start_at=start_at, before=before)
    if before is not None:
        page = paging.older_page(uid, fold.transcript, before, limit)
        positions = sorted(set(fold.transcript.settlement_positions(page["messages"])))
        return json_response(page | {"settlements": [fold.transcript.settlements[at] for at in positions]})
    return json_response(paging.snapshot(uid, fold.head, fold.transcript, limit=limit, start_at=start_at))


@router.get(
    "/admin/instances/{uid}/attachments/{attachment_id}",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}},
)
async def read_stored_file(viewer: AsViewer, uid: str, attachment_id: str) -> Response:
    instance = await viewer.instance(uid)
    file = await viewer.runtime.read(attachments.read, instance.uid, stored_id(attachment_id))
    if file is None:
        raise Refusal(404, "attachment_not_found", "This conversation has no such attachment.")
    return file_response(file.data, file.media_type, file.filename)


@router.get("/admin/instances/{uid}/export", response_model=Export)
async def export(viewer: AsViewer, uid: str) -> Response:
    """The whole conversation with its attachments, state and schedules. Children are exported apart."""
    instance, runtime = await viewer.instance(uid), viewer.runtime
    contents = await contents_of(viewer, instance)
    fold = await runtime.readers.fold(await _head(viewer, instance.uid))
    snapshot = paging.snapshot(instance.uid, fold.head, fold.transcript, limit=None, start_at=None)
    messages, replaced = snapshot["messages"], fold.transcript.replaced
    notes = await runtime.read(timelines.notes, instance.uid)
    sent = await runtime.read(timelines.sent_messages, instance.uid)
    opening = dumps(
        {
            "v": 1,
            "instance": contents,
            "messages": messages,
            "replaced": replaced,
            "settlements": snapshot["settlements"],
            "submissions": [
                {"id": key, "caller": each.get("caller"), "context": each.get("context")}
                for key, each in sent.items()
            ],
            "modelMessages": await run_in_threadpool(_model_messages, notes),
        }
    )
    parts = (part for message in [*messages, *replaced] for part in message["parts"])
    files = list(dict.fromkeys(part["id"] for part in parts if part["type"] == "file"))

    async def pieces() -> AsyncIterator[str]:
        """Attachments can add up to gigabytes, so only one is held at a time."""
        yield opening.removesuffix("}") + ',"attachments":['
        for index, file_id in enumerate(files):
            if (file := await runtime.read(attachments.read, instance.uid, file_id)) is None:
                raise no_such_instance()
            encoded = {
                "id": file_id,
                "mediaType": file.media_type,
                "data": base64.b64encode(file.data).decode(),
            }
            yield "," * bool(index) + dumps(encoded)
        yield "]}"

    headers = {
        **SAFETY_HEADERS,
        "Cache-Control": "no-store",
        "Content-Disposition": f'attachment; filename="{instance.uid}.json"',
    }
    return StreamingResponse(pieces(), headers=headers, media_type="application/json")


@router.get("/admin/submissions/{submission_id}/requests/{number}", response_model=SentRequest)
async def read_request(viewer: AsViewer, submission_id: str, number: Annotated[int, Path(ge=0)]) -> Response:
    """What one of its model requests sent. A span's `request` is the number."""
    # It imports Pydantic AI, which the API seldom needs.
    from flue_workers.conversation.requests import sent

    instance, submission = await viewer.submission(submission_id)
    notes = await viewer.runtime.read(timelines.notes, instance.uid)
    if (position := timeline.request_number(notes, submission.id, number)) is None:
        raise Refusal(404, "request_not_found", "This submission made no model request with that number.")
    return json_response(await run_in_threadpool(sent, notes, position))


def _model_messages(notes: list[Json]) -> list[Json]:
    # Imported here for the same reason.
    from flue_workers.conversation.memory import Memory
    from flue_workers.conversation.model_messages import dump_message

    return [dump_message(message) for message in Memory(notes).history()]


async def _head(viewer: Viewer, uid: str) -> stream.Head:
    return stream.Head(uid, await viewer.runtime.read(stream.head, uid))
