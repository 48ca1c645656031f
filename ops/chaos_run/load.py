"""The mixed load. The seed and a conversation's number decide all that its user sends."""

import json
import random
import time
from collections.abc import Callable

from ops.chaos_run.user import User

_STARTED = ("message-delta", "tool-input")


def tool(name: str, **arguments: object) -> str:
    """The scripted model's directive for a call, which may hold no space."""
    return f"tool={name}:" + json.dumps(arguments, separators=(",", ":")).replace(" ", "\\u0020")


class Episode:
    """One conversation. `take_turn` paces each message."""

    def __init__(self, user: User, chance: random.Random, take_turn: Callable[[], None]) -> None:
        self._user, self._chance, self._take_turn = user, chance, take_turn
        self._calls = 0

    def play(self) -> None:
        moves = {self.prompt: 8, self.tools: 4, self.join: 3, self.queue: 2, self.abort: 2}
        moves |= {self.interrupt: 1, self.delegate: 1, self.schedule: 2}
        for move in self._chance.choices(list(moves), list(moves.values()), k=self._chance.randint(1, 5)):
            move()
            self._user.wait()
        if self._chance.random() < 0.15:
            self.delete()

    def outstay_the_deadline(self) -> None:
        self._send(f"tokens=2 {self._call('ignore', seconds=600)}")
        self._user.wait()

    def flow(self) -> None:
        """A workflow's run. Its event comes before it waits, or after, or it is ended first."""
        tasks = {
            f"t{n}": f"tokens=2 {self._call('charge', seconds=0.2)}"
            for n in range(self._chance.randint(1, 4))
        }
        self._send(json.dumps(tasks, separators=(",", ":")))
        time.sleep(self._chance.choice([0, 0.5, 3]))
        ending = self._chance.choices(["event", "abort", "delete"], [8, 1, 1])[0]
        if ending == "delete":
            self._user.delete()
            return
        if ending == "abort":
            self._user.abort()
        else:
            self._user.send_event("go", {"to": self._user.story.path})
        self._user.wait()

    def prompt(self) -> None:
        self._send(self._words())

    def tools(self) -> None:
        self._send(self._words_after_tools())

    def join(self) -> None:
        self._begin()
        for _ in range(self._chance.randint(1, 3)):
            self._send(self._words())

    def queue(self) -> None:
        for _ in range(self._chance.randint(2, 3)):
            self._send(self._words(), "queue")

    def abort(self) -> None:
        self._begin()
        if self._chance.random() < 0.5:
            self._send(self._words(), "queue")
        self._user.abort()

    def interrupt(self) -> None:
        self._begin()
        self._send(self._words(), "interrupt")

    def delegate(self) -> None:
        self._send(self._words_after_delegating())

    def schedule(self) -> None:
        """Its callbacks run beside whatever the conversation does next, a deletion included."""
        seconds, times = self._chance.choice([0, 0.8, 2]), self._chance.choice([1, 1, 3])
        self._send(f"{self._words()} {self._call('remind', seconds=seconds, times=times)}")

    def delete(self) -> None:
        self._begin()
        self._user.delete(sockets=self._chance.choice([0, 2]))

    def _begin(self) -> None:
        """Send something, and mostly wait until it is under way."""
        bodies = [self._words, self._words_after_tools, self._words_after_delegating]
        self._send(self._chance.choices(bodies, [5, 4, 1])[0]())
        if self._chance.random() < 0.8:
            self._user.wait_for(*_STARTED)

    def _send(self, body: str, when_busy: str = "join") -> None:
        self._take_turn()
        self._user.send(body, when_busy)

    def _words(self) -> str:
        return f"tokens={self._chance.randint(2, 6)} pace_ms={self._chance.choice([0, 0, 0, 150])}"

    def _words_after_tools(self) -> str:
        names = self._chance.choices(["charge", "look_up", "tally"], k=self._chance.randint(1, 3))
        calls = [self._call(name, seconds=self._chance.choice([0, 0.1, 0.8])) for name in names]
        return " ".join([self._words(), *calls])

    def _words_after_delegating(self) -> str:
        tasks = [f"tokens=2 {self._call('charge', seconds=0.2)}" for _ in range(self._chance.randint(1, 2))]
        return " ".join([self._words(), *(tool("delegate", agent="helper", task=task) for task in tasks)])

    def _call(self, name: str, **arguments: float) -> str:
        self._calls += 1
        return tool(name, key=f"{self._user.story.path.rpartition('/')[2]}.{self._calls}", **arguments)
