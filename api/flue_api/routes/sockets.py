"""The WebSocket at every instance's URL."""

from fastapi import WebSocket

from flue_api.auth.targets import INSTANCE, guarded_router
from flue_api.server import server_of
from flue_api.sockets import lookup
from flue_api.sockets.session import SocketSession
from flue_workers.errors import invalid_request

router = guarded_router("Sockets")


@router.websocket(INSTANCE)
@router.websocket(INSTANCE + "/{leaf:path}")
async def serve_socket(websocket: WebSocket) -> None:
    if websocket.path_params.get("leaf", "").partition("/")[0] == "sub":
        # Taking this for a leaf path would connect the client to the parent.
        raise invalid_request("A child's path is /sub/{agent}/{name}.")
    connection = await lookup.connect(websocket, websocket.scope["flue.address"])
    try:
        await websocket.accept()
    except OSError:
        return  # The client did not wait.
    await SocketSession(server_of(websocket), websocket, connection).run()
