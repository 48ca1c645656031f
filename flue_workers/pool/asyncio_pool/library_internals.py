"""Every use of a private or undocumented part of Celery, kombu or Flower.

None of these has a public equivalent. tests/pool/test_library_internals.py fails when a release moves one.
"""

import socket
from collections import deque
from typing import Any

from celery import Celery
from celery.events.dispatcher import EventDispatcher
from celery.utils.functional import noop
from celery.worker.consumer import Control
from kombu.message import Message


class CeleryWithOwnBroker(Celery):
    """Celery prefers CELERY_BROKER_URL to its configuration, but that variable is for the user's own app."""

    broker_url: str

    def _connection(self, url: str, *args: Any, **kwargs: Any) -> Any:
        return super()._connection(self.broker_url, *args, **kwargs)  # type: ignore[misc]


def limit_unsent_events(dispatcher: EventDispatcher, limit: int) -> None:
    """Celery keeps every event that it could not send, for as long as the broker is away."""
    dispatcher._outbound_buffer = deque(maxlen=limit)  # type: ignore[attr-defined]


def control_mailbox(consumer: Any) -> Any:
    """Where a worker receives remote commands. `node.handlers` runs them, and `consumer` reads them."""
    return next(step.box for step in consumer.steps if step.name == Control.name)


def acknowledge_now(message: Message) -> None:
    """Celery would acknowledge or reject it again when the job starts, and log an error."""
    message.ack()
    vars(message).update(ack_log_error=noop, reject_log_error=noop)


def make_flower_listen_on(listener: socket.socket) -> None:
    """Flower has no option to inherit a socket."""
    import flower.app

    listener.setblocking(False)
    flower.app.bind_sockets = lambda *_, **__: [listener]
