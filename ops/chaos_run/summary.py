"""The figures of a run."""

from collections import Counter
from collections.abc import Iterable

from ops.chaos_run import checker, reading
from ops.chaos_run.checker import Violation
from ops.chaos_run.evidence import Evidence
from ops.chaos_run.run import Plan

_MOST_SHOWN = 20


def shortfall(plan: Plan, evidence: Evidence) -> str | None:
    sent, faults = sum(len(story.sent) for story in evidence.stories), len(evidence.faults)
    if sent >= plan.submissions and faults >= plan.faults:
        return None
    return f"it reached {sent} of {plan.submissions} submissions and {faults} of {plan.faults} faults"


def summary(plan: Plan, evidence: Evidence, violations: list[Violation], seconds: float) -> str:
    found = Counter(violation.finding for violation in violations)
    verdict = f"{len(violations)} violations" if violations else shortfall(plan, evidence)
    return "\n".join(
        [
            f"Chaos run with seed {plan.seed}, in {seconds:.0f} s",
            *(f"  {name:<15}{figures}" for name, figures in _figures(evidence).items()),
            "Guarantee  Finding                    Count",
            *(f"  {number:<9}{name:<27}{found[name]:>5}" for name, number in checker.FINDINGS.items()),
            *(f"{finding}: {path} {detail}" for finding, path, detail in violations[:_MOST_SHOWN]),
            f"FAILED: {verdict}." if verdict else "PASSED",
        ]
    )


def _figures(evidence: Evidence) -> dict[str, str]:
    roots, everyone = evidence.stories, evidence.everyone()
    sent = {each.id: each for story in roots for each in story.sent}
    settled = [each for story in roots for each in reading.settlements(story) if each["submissionId"] in sent]
    deleted = [story for story in roots if story.deleted_at]
    fates = [reading.error_type(each) or "completed" for each in settled]
    fates += ["deleted first"] * sum(len(story.sent) - len(reading.settlements(story)) for story in deleted)
    joined = sum(each.get("answeredBySubmissionId") not in (None, each["submissionId"]) for each in settled)
    chunks = [chunk for story in everyone for chunk in story.chunks]
    resumed = sum(c.get("message", {}).get("signal") == {"tagName": "stream_continued"} for c in chunks)
    cut_off = sum("outcome is unknown" in chunk.get("errorText", "") for chunk in chunks)
    began = [
        effect.key
        for effect in evidence.effects
        if effect.event == "began" and effect.tool not in ("ring", "flow")
    ]
    firings = [
        effect.firing for effect in evidence.effects if (effect.tool, effect.event) == ("ring", "stepped")
    ]
    flows = [story for story in roots if story.is_workflow]
    flow_runs = sum((effect.tool, effect.event) == ("flow", "began") for effect in evidence.effects)
    scheduled = sum((effect.tool, effect.event) == ("remind", "ended") for effect in evidence.effects)
    refused = sum(effect.event == "refused" for effect in evidence.effects)
    waits = sorted(max(0, reading.settled_at(each) - sent[each["submissionId"]].at) for each in settled) or [
        0
    ]
    overruns = [overrun for story in roots for overrun in checker.overruns(story)]
    return {
        "Submissions": f"{len(sent)}: {_tally(fate.removeprefix('submission_') for fate in fates)}",
        "Conversations": f"{len(roots)}, with {joined} joins and {len(everyone) - len(roots)} children",
        "Deletions": f"{len(deleted)}, with {sum(len(story.sockets) for story in deleted)} sockets open",
        "Faults": f"{len(evidence.faults)}: {_tally(fault.kind for fault in evidence.faults)}",
        "Targets": _tally(fault.target.partition("-")[0] for fault in evidence.faults),
        "Recovery": f"{resumed} replies resumed, {refused} stale writes refused",
        "Tool runs": f"{len(began)}: {len(began) - len(set(began))} reruns, {cut_off} reported cut off",
        "Schedules": f"{scheduled}: {len(set(firings))} firings, {len(firings) - len(set(firings))} reruns",
        "Workflows": f"{len(flows)}: {sum(len(each.children) for each in flows)} children, {flow_runs} plays",
        "Time to settle": f"median {waits[len(waits) // 2]:.1f} s, longest {waits[-1]:.1f} s",
        "Deadlines": f"{len(overruns)}, the latest kept {max([0, *overruns]):.1f} s late",
    }


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common())
