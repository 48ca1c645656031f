"""The sync face of `AsyncConversation`.

Over a transport that blocks, its coroutines never suspend, so one `send(None)` runs each to its
end. There is no event loop and no thread, which suits Django views, Celery tasks and gevent.
"""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from flue_workers.client.conversation import AsyncConversation
from flue_workers.client.models import Fork

P = ParamSpec("P")
T = TypeVar("T")


def run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return cast(T, finished.value)
    raise RuntimeError("A blocking transport must not suspend.")


def _call(
    method: Callable[Concatenate[AsyncConversation, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Conversation", P], T]:
    @functools.wraps(method)
    def call(self: "Conversation", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run_to_end(method(self._inner, *args, **kwargs))

    return call


def _iterate(
    method: Callable[Concatenate[AsyncConversation, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate["Conversation", P], Iterator[T]]:
    @functools.wraps(method)
    def iterate(self: "Conversation", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(self._inner, *args, **kwargs)
        try:
            while True:
                yield run_to_end(items.asend(None))
        except StopAsyncIteration:
            return
        finally:
            run_to_end(items.aclose())

    return iterate


class Conversation:
    """`AsyncConversation` with methods that block."""

    def __init__(self, inner: AsyncConversation) -> None:
        self._inner = inner
        self.url = inner.url

    send = _call(AsyncConversation.send)
    signal = _call(AsyncConversation.signal)
    ask = _call(AsyncConversation.ask)
    start = _call(AsyncConversation.start)
    run = _call(AsyncConversation.run)
    send_event = _call(AsyncConversation.send_event)
    wait = _call(AsyncConversation.wait)
    stream = _iterate(AsyncConversation.stream)
    abort = _call(AsyncConversation.abort)
    history = _call(AsyncConversation.history)
    older = _call(AsyncConversation.older)
    submission = _call(AsyncConversation.submission)
    attachment = _call(AsyncConversation.attachment)
    approvals = _call(AsyncConversation.approvals)
    answered_approvals = _call(AsyncConversation.answered_approvals)
    approve = _call(AsyncConversation.approve)
    deny = _call(AsyncConversation.deny)
    schedules = _call(AsyncConversation.schedules)
    schedule = _call(AsyncConversation.schedule)
    cancel_schedule = _call(AsyncConversation.cancel_schedule)
    rename = _call(AsyncConversation.rename)
    import_history = _call(AsyncConversation.import_history)
    browser_token = _call(AsyncConversation.browser_token)
    delete = _call(AsyncConversation.delete)

    def child(self, agent: str, name: str) -> "Conversation":
        return Conversation(self._inner.child(agent, name))

    def fork(self, name: str, message_id: str | None = None) -> Fork["Conversation"]:
        """See `AsyncConversation.fork`."""
        made = run_to_end(self._inner.fork(name, message_id))
        return Fork(Conversation(made.conversation), made.uid, made.submission_id)
