"""What the pool assumes about the private parts of Celery, kombu and Flower, all in one module."""

import ast
import importlib
import inspect
import pkgutil
import socket
from types import SimpleNamespace

import flower.app
from celery import Celery
from celery.events.dispatcher import EventDispatcher
from celery.worker.consumer import Consumer, Control
from kombu import Connection

import flue_workers.pool
from flue_workers.pool.asyncio_pool import library_internals as internals

LIBRARIES = ("celery", "kombu", "billiard", "flower")


def test_the_users_broker_variables_are_ignored(monkeypatch):
    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"):
        monkeypatch.setenv(name, "memory://theirs")
    app = internals.CeleryWithOwnBroker(set_as_current=False)
    app.broker_url = "memory://ours"
    ways = (app.connection, app.connection_for_read, app.connection_for_write)
    assert {connect().hostname for connect in ways} == {"ours"}


def test_only_the_newest_unsent_events_are_kept():
    sent, broker_is_up = [], False

    def publish(event, **_):
        if not broker_is_up:
            raise ConnectionError
        sent.append(event["number"])

    dispatcher = EventDispatcher(Connection("memory://"), app=Celery(set_as_current=False))
    dispatcher.producer.publish = publish
    internals.limit_unsent_events(dispatcher, 2)
    for number in range(5):
        dispatcher.send("worker-heartbeat", number=number)
    broker_is_up = True
    dispatcher.flush()
    assert sent == [3, 4]


def test_the_control_mailbox_has_the_revoke_commands():
    app = Celery(broker="memory://", set_as_current=False)
    consumer = SimpleNamespace(
        app=app, hostname="me", controller=SimpleNamespace(use_eventloop=True), pool=None
    )
    consumer.steps = [Control(consumer)]
    mailbox = internals.control_mailbox(consumer)
    assert {"revoke", "terminate", "revoke_by_stamped_headers"} <= mailbox.node.handlers.keys()
    assert hasattr(mailbox, "consumer")


def test_celery_acknowledges_through_the_methods_that_are_silenced():
    handler = inspect.getsource(Consumer.create_task_handler)
    assert "message.ack_log_error" in handler
    assert "message.reject_log_error" in handler
    with Connection("memory://") as connection, connection.SimpleQueue("jobs") as queue:
        queue.put("job")
        message = queue.get()
        internals.acknowledge_now(message)
        message.ack_log_error(None, ())  # A second acknowledgement would raise.
        assert message.acknowledged


def test_flower_binds_through_the_function_that_is_replaced(monkeypatch):
    monkeypatch.setattr(flower.app, "bind_sockets", flower.app.bind_sockets)
    with socket.socket() as listener:
        internals.make_flower_listen_on(listener)
        assert flower.app.bind_sockets(1) == [listener]
    assert "bind_sockets" in flower.app.Flower.start_http_server.__code__.co_names


def private_uses(module):
    """Private attributes of other objects, and private names shared with a base class from a library."""
    tree = ast.parse(inspect.getsource(module))
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    names = {node.attr for node in attributes if ast.unparse(node.value) not in ("self", "os", "sys")}
    for node in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        bases = [base for base in getattr(module, node.name).__mro__ if base.__module__.startswith(LIBRARIES)]
        theirs = set().union(*(names_in(ast.parse(inspect.getsource(base))) for base in bases))
        names |= names_in(node) & theirs
    return {name for name in names if name.startswith("_") and not name.endswith("__")}


def names_in(tree):
    kinds = {ast.Attribute: "attr", ast.FunctionDef: "name"}
    return {getattr(node, kinds[type(node)]) for node in ast.walk(tree) if type(node) in kinds}


def test_no_other_module_of_the_pool_uses_a_private_name():
    found = {
        each.name: uses
        for each in pkgutil.walk_packages(flue_workers.pool.__path__, "flue_workers.pool.")
        if (uses := private_uses(importlib.import_module(each.name)))
    }
    assert found == {internals.__name__: {"_connection", "_outbound_buffer"}}
