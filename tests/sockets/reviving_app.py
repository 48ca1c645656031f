"""The socket app with a fault put in: a socket's frames find their instance the way that a connect does."""

from flue_api.sockets import lookup
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.ledger.instances import instances, state
from tests.sockets.socket_app import app

__all__ = ["app"]


async def creating(runtime, connection, *, readonly):
    def find_or_create(tx):
        address = connection.instance.address
        row, _ = instances.reach(tx, address, [True] * len(address.hops), max_children=10_000)
        return state.contents(tx, row.uid)

    return LiveInstance(runtime, await runtime.write(find_or_create), readonly=readonly)


lookup.current_instance = creating
