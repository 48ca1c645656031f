"""Sending the events that workflows, callbacks and tools wait for."""

from typing import Annotated, Any

from fastapi import Body, Header, Response

from flue_api.answering import check_event
from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router, stored_id
from flue_api.http.models import Wire
from flue_api.http.responses import json_response
from flue_workers.address import checked_name
from flue_workers.conversation.encoding import dumps
from flue_workers.errors import Refusal
from flue_workers.ledger.waits import events

router = guarded_router("Workflows")


class EventReceipt(Wire):
    #: False if nothing waits for it yet, in which case it is kept, or if it is a repeat.
    delivered: bool


@router.post(INSTANCE + "/events/{event}", status_code=202, response_model=EventReceipt)
async def send_event(
    target: AtInstance,
    event: str,
    body: Annotated[Any, Body()] = None,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=256)] = None,
) -> Response:
    """End one `wait_for` of this name, which is given the body. It may begin to wait later."""
    name, limit = checked_name(stored_id(event)), target.server.settings.max_tool_result_bytes
    if len(dumps(body)) > limit:
        raise Refusal(413, "payload_too_large", f"An event is at most {limit} bytes.")
    instance = await target.instance()
    await check_event(target, instance, name, body)
    delivered = await target.runtime.write(
        events.send, instance.uid, target.agent, name, body, target.access.name, idempotency_key
    )
    return json_response({"delivered": delivered}, 202)
