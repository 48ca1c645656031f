"""A client with one conversation, which writes down all that it sees."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from ops.chaos_run.evidence import Seen, Sent, Socket, Story
from ops.chaos_run.fold import Json
from ops.chaos_run.wire import Answer, GaveUp, Wire

_TERMINAL_CODES = range(4000, 5000)


class User:
    def __init__(self, story: Story, wire: Wire, patience: float, *, sse: bool = False) -> None:
        """`patience` is how long any one thing may take before it counts as stranded."""
        self.story, self.patience = story, patience
        self._wire, self._sse = wire, sse
        self._offset = "-1"
        self._settled: set[str] = set()

    def send(self, body: str, when_busy: str = "join") -> Sent:
        if when_busy == "interrupt":
            self._allow_abort()
        key = str(len(self.story.sent))
        message = {"kind": "user", "body": body, "whenBusy": when_busy, "idempotencyKey": key}
        receipt = self._expect(202, "POST", "", message).body
        self.story.sent.append(Sent(receipt["submissionId"], body, time.time()))
        return self.story.sent[-1]

    def send_event(self, name: str, body: Json) -> None:
        self._expect(202, "POST", f"/events/{name}", body)

    def abort(self) -> None:
        self._allow_abort()
        self._expect(200, "POST", "/abort")

    def wait(self) -> None:
        """Read until all that was sent has settled."""
        self._read_until(lambda _: False)

    def wait_for(self, *types: str) -> None:
        """Like `wait`, but stop at the next chunk of one of those types."""
        self._read_until(lambda chunk: chunk["type"] in types)

    def delete(self, sockets: int = 0) -> None:
        opened = {f"client-{number}": self._connect(f"client-{number}") for number in range(sockets)}
        self._expect(200, "DELETE", "")
        self.story.deleted_at = time.time()
        for client, connection in opened.items():
            assert not isinstance(connection, int), f"A socket was refused with {connection}."
            self.story.sockets.append(socket := Socket(closed=self._closes(connection)))
            if isinstance(again := self._connect(client), int):
                socket.reconnect_code = again
            else:
                again.close()

    def audit(self) -> None:
        """Read the instance and its children afresh."""
        story = self.story
        if (snapshot := self._request("GET", "")).status == 404:
            return
        story.snapshot, story.replay, offset = snapshot.body, [], "-1"
        while offset != snapshot.offset:
            page = self._expect(200, "GET", f"?view=updates&offset={offset}")
            story.replay += page.body[1:]
            offset = page.offset
            if page.is_up_to_date and offset != snapshot.offset:
                snapshot = self._expect(200, "GET", "")
                story.snapshot = snapshot.body
        if story.is_workflow or any(chunk.get("toolName") == "delegate" for chunk in story.replay):
            story.children = [
                Story(row["path"]) for row in self._expect(200, "GET", "/children").body["children"]
            ]
        for child in story.children:
            reader = User(child, self._wire, self.patience)
            with suppress(GaveUp):  # The checker will find it unsettled.
                reader._read_until(lambda chunk: chunk["type"] == "submission-settled")
            reader.audit()

    def _allow_abort(self) -> None:
        for sent in self.story.sent:
            sent.may_abort |= sent.id not in self._settled

    def _is_idle(self) -> bool:
        return bool(self.story.sent) and all(sent.id in self._settled for sent in self.story.sent)

    def _read_until(self, wanted: Callable[[Json], bool]) -> None:
        deadline = time.time() + self.patience
        while not self._is_idle():
            for page, offset in self._pages(deadline):
                self._offset = offset
                chunks = [chunk for chunk in page if chunk["type"] != "stream-checkpoint"]
                self.story.seen += [Seen(time.time(), chunk) for chunk in chunks]
                self._settled.update(c["submissionId"] for c in chunks if c["type"] == "submission-settled")
                if self._is_idle() or any(map(wanted, chunks)):
                    return
                if time.time() > deadline:
                    raise GaveUp("no settlement")

    def _pages(self, deadline: float) -> Iterator[tuple[list[Json], str]]:
        path = f"{self.story.path}?view=updates&offset={self._offset}"
        if self._sse:
            yield from self._wire.events(f"{path}&live=sse", deadline)
        elif (answer := self._wire.request("GET", f"{path}&live=long-poll", deadline)).status == 200:
            yield answer.body, answer.offset
        else:
            raise GaveUp(f"a read answered {answer.status}")

    def _request(self, method: str, suffix: str, body: Json | None = None) -> Answer:
        return self._wire.request(method, self.story.path + suffix, time.time() + self.patience, body)

    def _expect(self, status: int, method: str, suffix: str, body: Json | None = None) -> Answer:
        if (answer := self._request(method, suffix, body)).status != status:
            raise GaveUp(f"{method} {suffix} answered {answer.status}: {answer.body}")
        return answer

    def _connect(self, client: str) -> ClientConnection | int:
        """A socket that has been greeted, or the code that refuses it for good."""
        for port, left in self._wire.tries(time.time() + self.patience, "no socket"):
            with suppress(OSError, WebSocketException):
                url = f"ws://127.0.0.1:{port}{self.story.path}?_pk={client}"
                connection = connect(url, open_timeout=left, ping_interval=None, proxy=None)
                try:
                    connection.recv(left)
                except ConnectionClosed as closed:
                    if closed.rcvd and closed.rcvd.code in _TERMINAL_CODES:
                        return closed.rcvd.code
                else:
                    return connection
        raise AssertionError("`tries` never ends quietly.")

    def _closes(self, connection: ClientConnection) -> bool:
        with connection:
            try:
                while True:
                    connection.recv(self.patience)
            except ConnectionClosed:
                return True
            except TimeoutError:
                return False
