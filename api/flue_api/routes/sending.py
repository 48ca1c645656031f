"""Sending a message."""

from typing import Annotated

from fastapi import Body, Request, Response

from flue_api.admission import Signal, UserMessage, admit_message
from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router, public_url
from flue_api.http.models import Receipt
from flue_api.http.responses import json_response
from flue_workers.conversation.batch import format_offset
from flue_workers.conversation.encoding import present
from flue_workers.errors import invalid_request

router = guarded_router("Conversations")


@router.post(INSTANCE, status_code=202, response_model=Receipt)
async def send(
    request: Request,
    target: AtInstance,
    sent: Annotated[
        UserMessage | Signal, Body(discriminator="kind", examples=[{"kind": "user", "body": "Hello"}])
    ],
) -> Response:
    """Admit a message. Once this answers 202, the submission settles exactly once."""
    if "wait" in request.query_params:
        raise invalid_request("`wait` is not supported.", "Follow the stream from the receipt's offset.")
    admitted = await admit_message(request, target, sent)
    url, offset = public_url(request, request.scope["flue.raw_path"]), format_offset(admitted.offset)
    receipt = present(
        streamUrl=url,
        offset=offset,
        submissionId=admitted.submission_id,
        uid=admitted.uid,
        deduplicated=admitted.deduplicated or None,
    )
    return json_response(receipt, 202, {"Location": url, "Stream-Next-Offset": offset})
