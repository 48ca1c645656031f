"""Judges schedules and workflows, whose code runs again from its first line after a fault."""

import json
from collections import defaultdict
from collections.abc import Iterator

from ops.chaos_run import reading
from ops.chaos_run.evidence import Effect, Story

Found = Iterator[tuple[str, str]]


def check(story: Story, effects: list[Effect]) -> Found:
    yield from _steps(effects)
    yield from _output(story) if story.is_workflow else _schedules(story, effects)


def _steps(effects: list[Effect]) -> Found:
    stepped_by: dict[str, set[object]] = defaultdict(set)
    for effect in effects:
        if effect.event == "stepped":
            stepped_by[effect.firing].add(effect.value)
        elif effect.event == "counted" and effect.value != 1:
            yield "step repeated", f"an edit of {effect.key} was made {effect.value} times"
        elif (effect.tool, effect.event) == ("ring", "wrote") and effect.value != effect.run:
            yield "stale write", f"a callback of {effect.key} wrote state after its rerun had"
    for firing, runs in stepped_by.items():
        if len(runs) > 1:
            yield "step repeated", f"the step {firing} gave the results of {len(runs)} runs"


def _output(story: Story) -> Found:
    if [each["outcome"] for each in reading.settlements(story)] != ["completed"]:
        return
    tasks = json.loads(story.sent[0].body)
    answers = {name: reading.Turn("", task).expected() for name, task in tasks.items()}
    outputs = [
        each["data"] for each in story.chunks if (each["type"], each.get("name")) == ("data-part", "output")
    ]
    if outputs != [{"answers": answers, "event": {"to": story.path}}]:
        yield "wrong tool result", f"the workflow gave {outputs}"
    if story.replay is not None and [len(reading.turns(each)) for each in story.children] != [1] * len(tasks):
        yield "step repeated", f"{len(tasks)} tasks did not go to one child each"


def _schedules(story: Story, effects: list[Effect]) -> Found:
    firings = _firings(effects, "stepped")
    for key, times in _asked(effects).items():
        if len(firings[key]) > times:
            yield "step repeated", f"{key} fired {len(firings[key])} times, not {times}"
    if story.deleted_at is None:
        for key in unfinished_schedules(effects):
            yield "stranded", f"the schedule {key} did not finish all its firings"


def unfinished_schedules(effects: list[Effect]) -> list[str]:
    begun, ended = _firings(effects, "stepped"), _firings(effects, "ended")
    # A call that was cut off may or may not have made its schedule.
    wanted = dict.fromkeys(begun, 1) | _asked(effects)
    return [key for key, times in wanted.items() if len(ended[key]) < times or begun[key] - ended[key]]


def _asked(effects: list[Effect]) -> dict[str, int]:
    return {
        each.key: int(each.value or 0) for each in effects if (each.tool, each.event) == ("remind", "ended")
    }


def _firings(effects: list[Effect], event: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for effect in effects:
        if (effect.tool, effect.event) == ("ring", event):
            found[effect.key].add(effect.firing)
    return found
