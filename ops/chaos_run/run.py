"""One run: users play episodes while the faults fall, and then everything is read once more."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ops.chaos_run import replays
from ops.chaos_run.deployment import Deployment
from ops.chaos_run.evidence import Evidence, Story
from ops.chaos_run.faults import Injector, schedule
from ops.chaos_run.load import Episode
from ops.chaos_run.user import User
from ops.chaos_run.wire import GaveUp, Wire

_AUDITORS = 4
#: One conversation in this many outstays its deadline, which costs its worker a process.
_HASTY_ONE_IN = 100
_WORKFLOW_ONE_IN = 10


@dataclass(frozen=True)
class Plan:
    seed: int
    submissions: int
    faults: int
    #: After this long, no more is sent and no fault begins.
    minutes: float
    #: The most messages a second, and the most conversations at once.
    rate: float = 32
    users: int = 64
    #: The most seconds that a fault lasts.
    longest: float = 60
    #: The seconds after which a wait counts as stranded. It allows for two provider outages in a row.
    patience: float = 180


class TimeIsUp(Exception):
    pass


class Run:
    def __init__(self, plan: Plan, deployment: Deployment) -> None:
        self.evidence = Evidence()
        self._plan, self._deployment = plan, deployment
        self._injector = Injector(deployment, self.evidence)
        self._faults = schedule(plan.seed, plan.faults, plan.longest)
        self._numbers = itertools.count()
        self._turn = threading.Lock()
        self._turns = 0
        self._next_turn_at = 0.0
        self._stop_at = time.monotonic() + plan.minutes * 60

    def play(self) -> Evidence:
        with ThreadPoolExecutor(self._plan.users) as threads:
            try:
                list(threads.map(self._play_episodes, range(self._plan.users)))
            finally:
                self._stop_at = 0
                self._injector.finish()
        return self.audit()

    def user(self, agent: str, name: str) -> User:
        self.evidence.stories.append(story := Story(f"/agents/{agent}/{name}"))
        return self._user_of(story)

    def audit(self) -> Evidence:
        self._wait_for_schedules()
        with ThreadPoolExecutor(_AUDITORS) as threads:
            list(threads.map(lambda story: self._user_of(story).audit(), self.evidence.stories))
        self.evidence.effects = self._deployment.effects()
        return self.evidence

    def _wait_for_schedules(self) -> None:
        """The checker finds those that do not finish."""
        living = {story.path for story in self.evidence.stories if story.deleted_at is None}
        deadline = time.monotonic() + self._plan.patience
        while time.monotonic() < deadline:
            if not replays.unfinished_schedules(
                [each for each in self._deployment.effects() if each.path in living]
            ):
                return
            time.sleep(1)

    def _user_of(self, story: Story) -> User:
        chance = random.Random(f"replicas {self._plan.seed} {story.path}")
        wire = Wire(list(self._deployment.ports.values()), chance, self.evidence.surprises)
        return User(story, wire, self._plan.patience, sse=chance.random() < 0.7)

    def _play_episodes(self, _: int) -> None:
        # The load outlasts the faults, so that none falls on an idle deployment.
        while time.monotonic() < self._stop_at and (
            self._turns < self._plan.submissions or self._injector.is_busy
        ):
            number = next(self._numbers)
            user = self.user(agent := _agent_of(number), f"c{number}")
            episode = Episode(user, random.Random(f"load {self._plan.seed} {number}"), self._take_turn)
            try:
                try:
                    {"clerk": episode.play, "hasty": episode.outstay_the_deadline, "flow": episode.flow}[
                        agent
                    ]()
                except TimeIsUp:
                    if user.story.sent:
                        user.wait()
            except GaveUp as reason:
                user.story.gave_up = str(reason)

    def _take_turn(self) -> None:
        """Keep to the rate, and begin the faults at even steps through the messages."""
        plan = self._plan
        with self._turn:
            if (now := time.monotonic()) >= self._stop_at:
                raise TimeIsUp
            # A second's worth of unused turns can be made up.
            self._next_turn_at = due_at = max(self._next_turn_at + 1 / plan.rate, now - 1)
            self._turns += 1
            while len(self._faults) > max(
                0, plan.faults - self._turns * (plan.faults + 1) // plan.submissions
            ):
                self._injector.start(self._faults.pop(0))
        time.sleep(max(0, due_at - now))


def _agent_of(number: int) -> str:
    if number % _HASTY_ONE_IN == 1:
        return "hasty"
    return "flow" if number % _WORKFLOW_ONE_IN == 2 else "clerk"
