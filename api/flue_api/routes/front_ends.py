"""The Vercel AI SDK's and AG-UI's routes. They write only what Flue's own routes would."""

from typing import Annotated, Any

from fastapi import Path, Request, Response

from flue_api.auth.targets import INSTANCE, AtInstance, guarded_router, public_url
from flue_api.http.responses import json_response
from flue_api.protocols import ag_ui, ai_sdk
from flue_api.protocols.turns import RunBody
from flue_api.routes.front_end_turns import follow_current, take

router = guarded_router("Front ends")

_STREAMS: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/event-stream": {}}}},
}


@router.post(INSTANCE + "/ai-sdk", **_STREAMS)
async def send_from_ai_sdk(request: Request, agent: str, name: str, body: RunBody) -> Response:
    """Admit the newest message, or answer approvals, and stream the reply as a UI message stream."""
    turn, client = ai_sdk.parse(body)
    return (await take(request, turn)).telling.respond(client, ai_sdk.Encoder())


@router.get(INSTANCE + "/ai-sdk/{chat_id}/stream", **_STREAMS)
async def resume_ai_sdk(
    target: AtInstance, chat_id: Annotated[str, Path(description="Ignored.")]
) -> Response:
    """Stream the unsettled reply from its start, or answer 204 if there is none."""
    telling = await follow_current(target)
    if telling.submission_id is None:
        return Response(status_code=204, headers={"Cache-Control": "no-store"})
    return telling.respond(ai_sdk.Client(), ai_sdk.Encoder())


@router.get(INSTANCE + "/ai-sdk/messages", response_model=list[dict[str, Any]])
async def read_ui_messages(request: Request, target: AtInstance) -> Response:
    """The stored conversation as `UIMessage`s, which is empty before the first message."""
    messages = (await follow_current(target)).view.transcript.messages
    return json_response(ai_sdk.stored_messages(messages, _instance_url(request, "/ai-sdk")))


@router.post(INSTANCE + "/ag-ui", **_STREAMS)
async def run_ag_ui(request: Request, agent: str, name: str, body: RunBody) -> Response:
    """Admit the newest message, or resume interrupts. With neither, load the messages and follow."""
    turn, run = ag_ui.parse(body)
    taken = await take(request, turn)
    client = ag_ui.Client(_instance_url(request, "/ag-ui"), taken.fresh)
    return taken.telling.respond(client, ag_ui.Encoder(run))


def _instance_url(request: Request, route: str) -> str:
    return public_url(request, request.scope["flue.raw_path"].rpartition(route)[0])
