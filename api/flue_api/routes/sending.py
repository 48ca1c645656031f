"""Sending a message."""

from typing import Annotated

from fastapi import Body, Request, Response
from pydantic import Discriminator, Tag

from flue_api.admission import EXAMPLES, Signal, UserMessage, WorkflowInput, admit_message, kind_of
from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router, public_url
from flue_api.http.models import Receipt
from flue_api.http.responses import json_response
from flue_workers.conversation.batch import format_offset
from flue_workers.conversation.encoding import present
from flue_workers.errors import invalid_request

router = guarded_router("Conversations")


SendBody = Annotated[
    Annotated[UserMessage, Tag("user")]
    | Annotated[Signal, Tag("signal")]
    | Annotated[WorkflowInput, Tag("input")],
    Discriminator(
        kind_of,
        custom_error_type="invalid_kind",
        custom_error_message="A message needs a `kind` of user or signal, and a workflow takes an `input`",
    ),
    Body(examples=EXAMPLES),
]


@router.post(INSTANCE, status_code=202, response_model=Receipt)
async def send(request: Request, target: AtInstance, sent: SendBody) -> Response:
    """Admit a message, or start a workflow. Once this answers 202, the submission settles exactly once."""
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
