"""An OpenAI-compatible model server that follows the script in the prompt (see `script`).

`python -m tests.support.model PORT` runs it as a process of its own, for benchmarks.
Over HTTP, `GET /calls?tag=T` is `calls(T)` and `POST /release?tag=T` is `release(T)`.
"""

import asyncio
import json
import signal
import sys
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field

from tornado.iostream import StreamClosedError
from tornado.web import Application, RequestHandler

from tests.support.background import BackgroundLoop
from tests.support.ports import free_port
from tests.support.replies import CUT, HOLD, STALL, Words, scripted_reply
from tests.support.script import Script
from tests.support.waiting import until


class ScriptedModel:
    """`url` ends in /v1 and takes any key. `origin` lacks the /v1, as Anthropic's client wants."""

    def __init__(self, port=None):
        self.port = port or free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/v1"
        self._tags = defaultdict(_Tag)
        self._loop = BackgroundLoop()
        routes = [("/calls", _Calls), ("/release", _Release), ("/.*", _Completion)]
        application = Application(routes, tags=self._tags, log_function=lambda _: None)
        self._server = self._loop.call(lambda: application.listen(self.port, "127.0.0.1", backlog=4096))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def calls(self, tag):
        """`{requests, open, held, words_sent, last_messages}` for that tag."""
        return self._loop.call(lambda: self._tags[tag].report())

    def requests(self, tag):
        """The JSON body of every request with that tag, oldest first."""
        return self._loop.call(lambda: list(self._tags[tag].bodies))

    def wait_until_held(self, tag, count=1):
        until(lambda: self.calls(tag)["held"] >= count, f"the model to hold {tag}")

    def release(self, tag):
        """Let the tag's held replies go on. Later ones do not pause."""
        self._loop.call(lambda: self._tags[tag].released.set())

    def queue(self, tag, *replies):
        """Answer the tag's next requests with these, on any path. Each is `Raw`, or makes one of the body."""
        self._loop.call(lambda: self._tags[tag].queued.extend(replies))

    def close(self):
        self._loop.call(self._server.stop)
        self._loop.close()


@dataclass
class _Tag:
    requests: int = 0
    open: int = 0
    held: int = 0
    words_sent: int = 0
    bodies: list = field(default_factory=list)
    queued: deque = field(default_factory=deque)
    released: asyncio.Event = field(default_factory=asyncio.Event)

    def report(self):
        counts = {name: getattr(self, name) for name in ("requests", "open", "held", "words_sent")}
        return counts | {"last_messages": _messages(self.bodies[-1]) if self.bodies else []}


def _messages(body):
    """A request's messages, from the field in which Chat Completions, Responses or Gemini has them."""
    if "contents" in body:
        return [{"role": each["role"], "content": each.get("parts")} for each in body["contents"]]
    return [{"role": None} | each for each in body["input"]] if "input" in body else body["messages"]


class _Calls(RequestHandler):
    def get(self):
        self.write(self.settings["tags"][self.get_argument("tag", "")].report())


class _Release(RequestHandler):
    def post(self):
        self.settings["tags"][self.get_argument("tag", "")].released.set()


class _Completion(RequestHandler):
    _playing = None

    async def post(self):
        body = json.loads(self.request.body)
        script = Script.find(_messages(body))
        tag = self.settings["tags"][script.get("tag")]
        tag.requests += 1
        if script.get("tag"):  # Untagged load would only fill memory.
            tag.bodies.append(body)
        reply = (
            tag.queued.popleft() if tag.queued else scripted_reply(script, tag.requests, body.get("stream"))
        )
        reply = reply(body) if callable(reply) else reply
        self.set_status(reply.status, "Scripted")
        for name, value in {"Content-Type": reply.content_type, **reply.headers}.items():
            self.set_header(name, value)
        self.request.connection.stream.set_nodelay(True)
        self._playing = asyncio.current_task()
        tag.open += 1
        try:
            with suppress(asyncio.CancelledError, StreamClosedError):
                await self._play(reply.steps, tag)
        finally:
            self._playing = None
            tag.open -= 1

    def on_connection_close(self):
        if self._playing:
            self._playing.cancel()

    async def _play(self, steps, tag):
        for step in steps:
            if step is CUT:
                self.detach().close()
                return
            if step is STALL:
                await asyncio.Event().wait()
            elif step is HOLD:
                tag.held += 1
                try:
                    await tag.released.wait()
                finally:
                    tag.held -= 1
            elif isinstance(step, int | float):
                await asyncio.sleep(step)
            else:
                self.write(step.text if isinstance(step, Words) else step)
                await self.flush()
                tag.words_sent += step.count if isinstance(step, Words) else 0


if __name__ == "__main__":
    with ScriptedModel(int(sys.argv[1])):
        signal.pause()
