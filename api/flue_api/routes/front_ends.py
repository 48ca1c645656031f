"""The Vercel AI SDK's and AG-UI's routes. They write only what Flue's own routes would."""

from typing import Annotated, Any

from fastapi import Path, Request, Response

from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router
from flue_api.http.responses import json_response
from flue_api.protocols.front_ends import ag_ui_request, ai_sdk_request, ai_sdk_stream
from flue_api.protocols.front_ends.ag_ui_stream import RunStream
from flue_api.protocols.front_ends.ai_sdk_stream import UIMessageStream
from flue_api.protocols.front_ends.chat_request import ChatBody
from flue_api.protocols.front_ends.handling import current, handle
from flue_api.protocols.reply_reader import ReplyReader
from flue_api.protocols.sse import event_stream
from flue_api.protocols.urls import instance_url

router = guarded_router("Front ends")

_STREAMS: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/event-stream": {}}}},
}


@router.post(INSTANCE + "/ai-sdk", **_STREAMS)
async def send_from_ai_sdk(request: Request, agent: str, name: str, body: ChatBody) -> Response:
    """Admit the newest message, or answer approvals, and stream the reply as a UI message stream."""
    chat, known_calls = ai_sdk_request.parse(body)
    reader = (await handle(request, chat)).reader
    stream = UIMessageStream(reader, _url(request), known_calls)
    return event_stream(reader.read(stream), ai_sdk_stream.HEADERS)


@router.get(INSTANCE + "/ai-sdk/{chat_id}/stream", **_STREAMS)
async def resume_ai_sdk(
    request: Request, target: AtInstance, chat_id: Annotated[str, Path(description="Ignored.")]
) -> Response:
    """Stream the unsettled reply from its start, or answer 204 if there is none."""
    reader = ReplyReader(target, *await current(target))
    if reader.submission_id is None:
        return Response(status_code=204, headers={"Cache-Control": "no-store"})
    stream = UIMessageStream(reader, _url(request))
    return event_stream(reader.read(stream), ai_sdk_stream.HEADERS)


@router.get(INSTANCE + "/ai-sdk/messages", response_model=list[dict[str, Any]])
async def read_ui_messages(request: Request, target: AtInstance) -> Response:
    """The stored conversation as `UIMessage`s, which is empty before the first message."""
    view, _ = await current(target)
    url = _url(request)
    return json_response(ai_sdk_stream.stored_messages(view.transcript.messages, url))


@router.post(INSTANCE + "/ag-ui", **_STREAMS)
async def run_ag_ui(request: Request, agent: str, name: str, body: ChatBody) -> Response:
    """Admit the newest message, or resume interrupts. With neither, load the messages and follow."""
    chat, run = ag_ui_request.parse(body)
    reader, is_plain_send = await handle(request, chat)
    url = _url(request)
    return event_stream(reader.read(RunStream(reader, run, url, is_in_sync=is_plain_send)))


def _url(request: Request) -> str:
    return instance_url(request, request.scope["flue.address"])
