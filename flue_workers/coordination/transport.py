"""A kombu transport that only sends, and never blocks.

kombu's own Redis transport, which the workers read with, waits on a socket and so cannot run on an event
loop. This one puts the same messages on the same lists, through the process's `RedisLink`.
"""

from typing import Any

from kombu import Connection, Producer
from kombu.transport import virtual
from kombu.utils.json import dumps

from flue_workers.coordination.link import RedisLink


class _Channel(virtual.Channel):
    link: RedisLink
    from_transport_options = (*virtual.Channel.from_transport_options, "link")

    def _put(self, queue: str, message: dict[str, Any], **_: object) -> None:
        """The method that kombu asks each virtual transport to supply."""
        self.link.post("LPUSH", self.link.prefix + queue, dumps(message))


class _Transport(virtual.Transport):
    Channel = _Channel


def producer_on(link: RedisLink) -> Producer:
    return Producer(Connection(transport=_Transport, transport_options={"link": link}))
