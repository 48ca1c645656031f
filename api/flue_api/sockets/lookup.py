"""Finds a socket's instance. Only connecting may create one."""

from starlette.websockets import WebSocket

from flue_api.auth.targets import reach
from flue_api.server import server_of
from flue_api.sockets.connection import Connection, client_id
from flue_api.sockets.room import DELETED
from flue_workers.address import Address
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.engine.runtime import Runtime
from flue_workers.ledger.instances import socket_clients, state


async def connect(websocket: WebSocket, address: Address) -> Connection:
    """Raises `Refusal`, having created nothing, unless this client may have a socket at `address`."""
    runtime, principal = server_of(websocket).runtime, websocket.scope["flue.access"].principal
    agents, client, limits = runtime.app.route(address), client_id(websocket), runtime.settings
    if client is not None and any("gate" in agent.handlers for agent in agents[:-1]):
        # A gate that writes makes its own instance exist, which a refused client must not cause.
        await runtime.read(socket_clients.refuse_if_outlived, address, client)
    target = await reach(websocket, address, write=False, creates=not principal.readonly)
    creatable = [agent.create_on_connect and not principal.readonly for agent in agents]
    instance = await runtime.write(
        socket_clients.enter, address, client, creatable, limits.max_children, target.requester
    )
    return Connection(websocket, instance, principal, limits.max_socket_queue_bytes)


async def current_instance(
    runtime: Runtime, connection: Connection, *, readonly: bool
) -> LiveInstance | None:
    """The instance that an event belongs to. If that is gone the event is dropped, and the socket closed.

    It goes by `uid`, so the event can reach neither a parent nor a later instance at the same path.
    """
    if (contents := await runtime.read(state.contents, connection.instance.uid)) is None:
        connection.outbox.close(*DELETED)
        return None
    return LiveInstance(runtime, contents, caller=connection.principal.caller, readonly=readonly)
