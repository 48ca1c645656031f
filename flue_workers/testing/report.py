"""What the runs did, and what is wrong with it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flue_workers.conversation.encoding import Json
from flue_workers.testing.effects import Effect

_MEANINGS = {
    "claim": "the worker has taken up the message",
    "input": "the message is being stored",
    "response": "the model's response is being stored",
    "tool_call": "a tool is about to run",
    "side_effect": "a side effect has just happened",
    "tool_ran": "a tool has returned, and its result is not stored",
    "tool_result": "a tool's result is stored",
    "step_ran": "a step has returned, and its result is not stored",
    "step_result": "a step's result is stored",
    "parking": "the work is about to wait",
    "settlement": "the reply is about to settle",
}
_CURE = (
    "Make the call inside `step`, and pass on the step's key as its idempotency key. "
    'If the service takes no key, a tool can have on_interrupt "report" or "ask" in place of "rerun".'
)


class Moment(NamedTuple):
    point: str
    #: Counts this point's occurrences in a run, from 1.
    number: int

    def __str__(self) -> str:
        return f"{self.point} #{self.number}"


@dataclass
class Run:
    """One playing of the scenario."""

    #: Where it was to be killed. None for the clean run.
    crash: Moment | None
    moments: list[Moment] = field(default_factory=list)
    #: In order. A call that repeats an idempotency key is left out.
    effects: list[Effect] = field(default_factory=list)
    calls_with_effects: set[str] = field(default_factory=set, repr=False)
    #: The conversation at the end, as clients see it.
    messages: list[Json] = field(default_factory=list, repr=False)
    settlements: list[Json] = field(default_factory=list)
    state: Any = None
    #: How the scenario's last message or run ended, or None if it is waiting.
    outcome: str | None = None
    #: The names of the tools, events and sleeps that are still waited for.
    waiting_for: list[str] = field(default_factory=list)
    has_ended: bool = field(default=False, repr=False)
    #: What went wrong other than a repeated effect.
    faults: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The last reply's text."""
        return "".join(part["text"] for part in self._parts(last=1) if part["type"] == "text")

    @property
    def data(self) -> Json:
        """The last reply's data parts by name, such as those that its tools emitted."""
        parts = (part for part in self._parts(last=1) if part["type"].startswith("data-"))
        return {part["type"].removeprefix("data-"): part["data"] for part in parts}

    @property
    def output(self) -> Any:
        """A workflow's result, or an agent's structured answer, as JSON data."""
        return self.data.get("output")

    @property
    def tool_calls(self) -> list[Json]:
        """Of every reply, each with `toolName`, `input`, `state`, and then `output` or `errorText`."""
        return [part for part in self._parts(last=len(self.messages)) if part["type"] == "dynamic-tool"]

    def _parts(self, last: int) -> list[Json]:
        replies = [message for message in self.messages if message["role"] == "assistant"]
        return [part for reply in replies[-last:] for part in reply["parts"]]


@dataclass
class Report:
    clean: Run
    crashed: list[Run] = field(default_factory=list)

    @property
    def problems(self) -> dict[str, list[Run]]:
        """Each thing that went wrong, with the runs in which it did."""
        found = defaultdict(list)
        for run in (self.clean, *self.crashed):
            for problem in (*_repeats(self.clean, run), *_failures(self.clean, run), *run.faults):
                found[problem].append(run)
        return dict(found)

    def __str__(self) -> str:
        problems = self.problems
        count = {0: "no problems", 1: "1 problem"}.get(len(problems), f"{len(problems)} problems")
        lines = [f"Crashed at {len(self.crashed)} points and found {count}."]
        for problem, runs in problems.items():
            lines += ["", problem, *(f"  {_when(run.crash)}" for run in runs)]
            if repeats := next(filter(None, (_repeats(self.clean, run).get(problem) for run in runs)), None):
                lines += ["  The calls:", *(f"    {effect}" for effect in repeats), f"  {_CURE}"]
        return "\n".join(lines)


class CrashTestFailed(AssertionError):
    def __init__(self, report: Report) -> None:
        super().__init__(str(report))
        self.report = report


def _when(crash: Moment | None) -> str:
    if crash is None:
        return "with no crash"
    return f"after a crash at {crash}: {_MEANINGS.get(crash.point, 'a durable point')}"


def _repeats(clean: Run, run: Run) -> dict[str, list[Effect]]:
    found = {}
    for source, name in dict.fromkeys((effect.source, effect.name) for effect in run.effects):
        expected, seen = (
            [effect for effect in each.effects if (effect.source, effect.name) == (source, name)]
            for each in (clean, run)
        )
        # The totals can agree while one call was lost and another was made twice.
        if len(seen) > max(len(expected), 1) or _has_twin(seen, expected):
            times = "twice" if len(expected) <= 1 else "more often than with no crash"
            found[f"The {source} made the side effect {name} happen {times}"] = seen
    return found


def _has_twin(seen: list[Effect], expected: list[Effect]) -> bool:
    calls, allowed = [str(effect) for effect in seen], [str(effect) for effect in expected]
    return any(calls.count(call) > max(allowed.count(call), 1) for call in calls)


def _failures(clean: Run, run: Run) -> Iterator[str]:
    for expected, seen in zip(clean.settlements, run.settlements, strict=False):
        if expected["outcome"] == "completed" and seen["outcome"] != "completed":
            yield f"A reply that completes with no crash ended with {seen['error']['type']}"
