"""The Vercel AI SDK's and AG-UI's routes. They write only what Flue's own routes would."""

from typing import Annotated, Any

from fastapi import Path, Request, Response

from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router
from flue_api.http.responses import json_response
from flue_api.protocols.front_ends import ag_ui_request, ai_sdk_request
from flue_api.protocols.front_ends.ag_ui_stream import RunStream
from flue_api.protocols.front_ends.ai_sdk_stream import UIMessageStream, stored_messages
from flue_api.protocols.front_ends.chat_request import ChatBody
from flue_api.protocols.front_ends.handling import current, handle
from flue_api.protocols.urls import instance_url

router = guarded_router("Front ends")

_STREAMS: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/event-stream": {}}}},
}


@router.post(INSTANCE + "/ai-sdk", **_STREAMS)
async def send_from_ai_sdk(request: Request, agent: str, name: str, body: ChatBody) -> Response:
    """Send, edit or regenerate a message, or answer tool calls. Streams the reply as a UI message stream."""
    chat = ai_sdk_request.parse(body, request.headers.get("idempotency-key"))
    return UIMessageStream(await handle(request, chat), _url(request), chat.known_calls).response()


@router.get(INSTANCE + "/ai-sdk/{chat_id}/stream", **_STREAMS)
async def resume_ai_sdk(
    request: Request, target: AtInstance, chat_id: Annotated[str, Path(description="Ignored.")]
) -> Response:
    """Stream the unsettled reply from its start, or answer 204 if there is none."""
    if (handled := await current(target)).submission_id is None:
        return Response(status_code=204, headers={"Cache-Control": "no-store"})
    return UIMessageStream(handled, _url(request)).response()


@router.get(INSTANCE + "/ai-sdk/messages", response_model=list[dict[str, Any]])
async def read_ui_messages(request: Request, target: AtInstance) -> Response:
    """The stored conversation as `UIMessage`s, which is empty before the first message."""
    messages = (await current(target)).view.transcript.messages
    return json_response(stored_messages(messages, _url(request)))


@router.post(INSTANCE + "/ag-ui", **_STREAMS)
async def run_ag_ui(request: Request, agent: str, name: str, body: ChatBody) -> Response:
    """Send or edit a message, or answer tool calls. With neither, load the messages and follow."""
    chat, run = ag_ui_request.parse(body)
    return RunStream(await handle(request, chat), run, _url(request)).response()


def _url(request: Request) -> str:
    return instance_url(request, request.scope["flue.address"])
