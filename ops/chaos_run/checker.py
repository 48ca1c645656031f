"""Judges the guarantees, and progress, from the evidence alone. It imports nothing of the product."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from ops.chaos_run import reading, replays
from ops.chaos_run.evidence import (
    HASTY_TIMEOUT,
    LASTING_CUT,
    PROVIDER_OUTAGE,
    Effect,
    Evidence,
    Injected,
    Story,
)
from ops.chaos_run.fold import Json, content, fold
from ops.chaos_run.replays import Found

#: How late a timeout may settle. It allows for outages of both stores and of every worker, back to back.
DEADLINE_SLACK = 45
#: How much of a lasting cut a submission may sit through, by the same allowance.
CUT_SLACK = 45
#: How long after a provider's outage a reply may still be waiting for its next try.
LONGEST_BACKOFF = 45

#: What may run more than once.
RERUN = ("look_up", "ring", "flow")

#: What can be found, and the guarantee that it breaks.
FINDINGS = {
    "lost": "1",
    "settled twice": "1",
    "out of order": "1",
    "wrong outcome": "1",
    "stale write": "2",
    "gap or repeat in a stream": "3",
    "tool repeated": "4",
    "step repeated": "4",
    "wrong tool result": "4",
    "text repeated or missing": "5",
    "deadline missed": "6",
    "deletion undone": "7",
    "failed": "9",
    "held up by a cut": "9",
    "stranded": "progress",
    "surprise": "progress",
}


class Violation(NamedTuple):
    finding: str
    path: str
    detail: str


def check(evidence: Evidence) -> list[Violation]:
    effects: dict[str, list[Effect]] = defaultdict(list)
    for effect in evidence.effects:
        effects[effect.path].append(effect)
    violations = [Violation("surprise", "", text) for text in evidence.surprises]
    for story in evidence.everyone():
        found = (
            *_settlement(story),
            *_outcomes(story),
            *_fencing(story, effects[story.path]),
            *_stream(story),
            *_results(story, effects[story.path], evidence.faults),
            *replays.check(story, effects[story.path]),
            *_delegation(story),
            *_text(story),
            *_deadline(story),
            *_cuts(story, evidence.faults),
            *_deletion(story, evidence.effects),
        )
        violations += [Violation(finding, story.path, detail) for finding, detail in found]
    began = [effect for effect in evidence.effects if effect.event == "began" and effect.tool not in RERUN]
    runs, paths = Counter(effect.key for effect in began), {effect.key: effect.path for effect in began}
    return violations + [
        Violation("tool repeated", paths[key], f"{key} ran {count} times")
        for key, count in runs.items()
        if count > 1
    ]


def _settlement(story: Story) -> Found:
    settled = [chunk["submissionId"] for chunk in reading.settlements(story)]
    inputs = Counter(turn.submission for turn in reading.turns(story))
    admitted = [sent.id for sent in story.sent] or settled[:1]  # A child's message is its parent's doing.
    if story.gave_up:
        yield "stranded", f"its client gave up: {story.gave_up}"
    if story.deleted_at is None:
        if story.sent and story.replay is None:
            yield "lost", "the conversation is gone"
        elif story.replay and not (admitted and set(admitted) <= set(settled)):
            yield "stranded", f"never settled: {[each for each in admitted if each not in settled]}"
    for submission, count in Counter(settled).items():
        if count > 1 or inputs[submission] > 1:
            yield "settled twice", f"{submission} has {count} settlements and {inputs[submission]} inputs"
        elif submission not in admitted and not story.gave_up:
            yield "settled twice", f"{submission} has no receipt, so a message was admitted twice"
    if (in_order := [each for each in dict.fromkeys(settled) if each in admitted]) != admitted[
        : len(in_order)
    ]:
        yield "out of order", f"admitted {admitted}, settled {settled}"


def _outcomes(story: Story) -> Found:
    sent = {each.id: each for each in story.sent}
    bodies = {turn.submission: turn.body for turn in reading.turns(story)}
    for settlement in reading.settlements(story):
        message, error = sent.get(submission := settlement["submissionId"]), reading.error_type(settlement)
        if settlement["outcome"] == "completed":
            if submission not in bodies or (message and bodies[submission] != message.body):
                yield "lost", f"{submission} completed, but its message is not in the transcript"
        elif settlement["outcome"] == "aborted":
            if message and not message.may_abort:
                yield "wrong outcome", f"{submission} was aborted unasked"
        elif error != "submission_timeout" or not _is_hasty(story):
            yield "failed", f"{submission} failed: {settlement.get('error')}"


def _fencing(story: Story, effects: list[Effect]) -> Found:
    owners: dict[str, str] = {}
    settled: set[str] = set()
    for chunk in story.chunks:
        if chunk["type"] == "message-started":
            owners[chunk["messageId"]] = chunk["submissionId"]
        elif chunk["type"] == "submission-settled":
            settled.add(chunk["submissionId"])
        if owners.get(chunk.get("messageId", "")) in settled:
            yield "stale write", f"a reply grew after it had settled, at {chunk['position']}"
    for call, results in reading.calls(story):
        closed_at = min((reading.first_seen(story, result) for result in results), default=float("inf"))
        for effect in effects:
            if _is_run_of(call, effect) and effect.event == "wrote" and effect.at > closed_at:
                yield "stale write", f"{effect.key} wrote state after its call had been closed"


def _is_run_of(call: Json, effect: Effect) -> bool:
    """A callback shares its key with the call that scheduled it."""
    return effect.tool != "ring" and effect.key == call["input"].get("key")


def _stream(story: Story) -> Found:
    finding, seen = "gap or repeat in a stream", [each.chunk for each in story.seen]
    positions = [(chunk["position"]["batch"], chunk["position"]["index"]) for chunk in seen]
    for before, after in pairwise(positions):
        if after != (before[0], before[1] + 1) and (after[0] <= before[0] or after[1]):
            yield finding, f"{after} was shown after {before}"
    if story.replay is not None and story.snapshot is not None:
        if story.replay[: len(seen)] != seen:
            yield finding, "what was shown live is not what is stored"
        if fold(story.replay) != content(story.snapshot):
            yield finding, "the updates do not fold to the snapshot"


def _results(story: Story, effects: list[Effect], faults: list[Injected]) -> Found:
    is_over = story.deleted_at is None and not story.gave_up
    for call, results in reading.calls(story):
        runs = [effect for effect in effects if _is_run_of(call, effect)]
        if len(results) > 1 or (is_over and not results):
            yield "wrong tool result", f"{call['input']} has {len(results)} results"
        for result in results:
            if result["type"] == "tool-output-error":
                if runs and "before this call ran" in result["errorText"]:
                    yield "wrong tool result", f"{call['input']} ran, but is reported as not run"
            elif call["toolName"] != "delegate":
                if not any(run.event == "ended" and run.run == result["output"] for run in runs):
                    yield "wrong tool result", f"no run of {call['input']} gave {result['output']!r}"
                finished_at = reading.first_seen(story, result)
                for run in runs:
                    if (
                        run.event == "began"
                        and run.at > finished_at
                        and not _was_held_up(run, finished_at, faults)
                    ):
                        yield "tool repeated", f"{run.key} began again after its result was shown"


def _was_held_up(run: Effect, since: float, faults: list[Injected]) -> bool:
    """A worker can be frozen between recording a start and making it. No fence can close that gap."""
    freezes = [fault for fault in faults if (fault.kind, fault.target) == ("freeze", run.worker)]
    return any(fault.began < since and run.at < fault.ended + 1 for fault in freezes)


def _delegation(story: Story) -> Found:
    if story.replay is None or story.is_workflow:
        return
    delegations = [
        (call, results) for call, results in reading.calls(story) if call["toolName"] == "delegate"
    ]
    if len(story.children) > len(delegations):
        yield "tool repeated", f"{len(delegations)} delegations made {len(story.children)} children"
    tasks = [turn for child in story.children for turn in reading.turns(child)]
    for call, results in delegations:
        answers = [turn.words for turn in tasks if turn.body == call["input"]["task"]]
        if len(answers) > 1:
            yield "tool repeated", f"{len(answers)} children were given {call['input']['task']}"
        for result in results:
            if result["type"] == "tool-output" and result["output"].split() not in answers:
                yield "wrong tool result", f"no child answered {result['output']!r}"


def _text(story: Story) -> Found:
    """The model says w0, w1 and so on, from where its history ends. So words paid twice are shown twice."""
    outcomes = {chunk["submissionId"]: chunk for chunk in reading.settlements(story)}
    turns = [] if story.is_workflow else reading.turns(story)
    for turn, following in zip(turns, [*turns[1:], None], strict=False):
        settlement, expected = outcomes.get(turn.submission, {}), turn.expected()
        next_reply = (
            outcomes.get(following.submission, {}).get("answeredBySubmissionId") if following else None
        )
        # The model answers the newest of the inputs that it is given together.
        was_overtaken = not turn.words and next_reply == settlement.get("answeredBySubmissionId")
        must_be_whole = settlement.get("outcome") == "completed" and not was_overtaken
        if turn.words != (expected if must_be_whole else expected[: len(turn.words)]):
            yield "text repeated or missing", f"{turn.body!r} was answered with {' '.join(turn.words)!r}"


def _is_hasty(story: Story) -> bool:
    return story.path.startswith("/agents/hasty/")


def overruns(story: Story) -> list[float]:
    """How long after its deadline each of the hasty agent's submissions settled."""
    pairs = zip(story.sent, reading.settlements(story), strict=False) if _is_hasty(story) else ()
    return [reading.settled_at(settlement) - sent.at - HASTY_TIMEOUT for sent, settlement in pairs]


def _deadline(story: Story) -> Found:
    if _is_hasty(story) and story.sent and not reading.settlements(story):
        yield "deadline missed", "it never settled"
    for overrun in overruns(story):
        if overrun > DEADLINE_SLACK:
            yield "deadline missed", f"it settled {overrun:.0f} s late"


def _cuts(story: Story, faults: list[Injected]) -> Found:
    """Work must go round a process that is cut off from a store, and not wait until the cut is mended."""
    cuts = [fault for fault in faults if fault.kind.startswith(LASTING_CUT)]
    outages = [(each.began, each.ended + LONGEST_BACKOFF) for each in faults if each.kind == PROVIDER_OUTAGE]
    sent_at = {each.id: each.at for each in story.sent}
    for settlement in reading.settlements(story):
        if (submission := settlement["submissionId"]) in sent_at:
            wait = (sent_at[submission], reading.settled_at(settlement))
            excused = sum(_overlap(wait, outage) for outage in outages)
            for cut in cuts:
                if (held := _overlap(wait, (cut.began, cut.ended))) - excused > CUT_SLACK:
                    yield "held up by a cut", f"{submission} sat through {held:.0f} s of {cut.target}'s cut"


def _overlap(one: tuple[float, float], other: tuple[float, float]) -> float:
    return max(0, min(one[1], other[1]) - max(one[0], other[0]))


def _deletion(story: Story, effects: list[Effect]) -> Found:
    if story.deleted_at is None:
        return
    if story.replay is not None:
        yield "deletion undone", "it can be read again"
    for socket in story.sockets:
        if not socket.closed:
            yield "deletion undone", "a socket stayed open"
        if socket.reconnect_code is None:
            yield "deletion undone", "a socket's reconnect was let in"
    for effect in effects:
        is_within = effect.event == "wrote" and f"{effect.path}/".startswith(f"{story.path}/")
        if is_within and effect.at > story.deleted_at:
            yield "deletion undone", f"{effect.key} wrote state afterwards"
