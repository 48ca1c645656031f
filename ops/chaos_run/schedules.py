"""Judges schedules, from what the tool `remind` and the callback `ring` logged."""

from collections import defaultdict
from collections.abc import Iterator

from ops.chaos_run.evidence import Effect, Story


def check(story: Story, effects: list[Effect]) -> Iterator[tuple[str, str]]:
    stepped_by: dict[str, set[object]] = defaultdict(set)
    for effect in effects:
        if effect.event == "stepped":
            stepped_by[effect.firing].add(effect.value)
        elif (effect.tool, effect.event) == ("ring", "wrote") and effect.value != effect.run:
            yield "stale write", f"a callback of {effect.key} wrote state after its rerun had"
    for firing, runs in stepped_by.items():
        if len(runs) > 1:
            yield "step repeated", f"the step {firing} gave the results of {len(runs)} runs"
    firings = _firings(effects, "stepped")
    for key, times in _asked(effects).items():
        if len(firings[key]) > times:
            yield "step repeated", f"{key} fired {len(firings[key])} times, not {times}"
    if story.deleted_at is None:
        for key in unfinished(effects):
            yield "stranded", f"the schedule {key} did not finish all its firings"


def unfinished(effects: list[Effect]) -> list[str]:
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
