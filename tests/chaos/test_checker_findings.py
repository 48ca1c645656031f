"""The checker, given one sound story with one thing wrong in it at a time."""

from copy import deepcopy
from dataclasses import replace

import pytest

from ops.chaos_run.checker import FINDINGS, check
from ops.chaos_run.evidence import Effect, Evidence, Injected, Seen, Sent, Socket, Story
from ops.chaos_run.fold import fold

PATH = "/agents/clerk/one"
BEGAN = Effect("began", "charge", "key", "run", PATH, "worker-1", at=1)
SHOWN_AT = 5


def message(submission):
    parts = [{"type": "text", "text": "tokens=2", "state": "done"}]
    fields = {"id": f"to_{submission}", "role": "user", "submissionId": submission, "parts": parts}
    return {"type": "message-appended", "message": fields}


def started(submission):
    return {"type": "message-started", "messageId": submission, "submissionId": submission}


def said(submission, text):
    return {"type": "message-delta", "messageId": submission, "kind": "text", "delta": text}


def settled(submission, outcome="completed", error=None, at="1970-01-01T00:00:04+00:00"):
    fields = {"submissionId": submission, "answeredBySubmissionId": submission, "timestamp": at}
    return {"type": "submission-settled", "outcome": outcome, **fields, "error": {"type": error}}


CALL = {
    "type": "tool-input",
    "messageId": "a",
    "toolCallId": "c",
    "toolName": "charge",
    "input": {"key": "key"},
}
RESULT = {"type": "tool-output", "toolCallId": "c", "output": "run"}
FIRST = [message("a"), started("a"), CALL, RESULT, said("a", "w0 w1 "), settled("a")]
SECOND = [message("b"), started("b"), said("b", "w0 "), said("b", "w1 "), settled("b")]


def story(chunks=FIRST + SECOND, sent="ab", path=PATH, **changes):
    replay = [{**deepcopy(chunk), "position": {"batch": at, "index": 0}} for at, chunk in enumerate(chunks)]
    sound = Story(
        path,
        [Sent(submission, "tokens=2", at=0) for submission in sent],
        [Seen(SHOWN_AT, chunk) for chunk in replay],
        replay=replay,
        snapshot=fold(replay),
    )
    return replace(sound, **changes)


def evidence(one=None, *effects, **more):
    return Evidence([one or story()], [BEGAN, replace(BEGAN, event="ended"), *effects], **more)


def deleted(**changes):
    return story(FIRST, deleted_at=3, replay=None, snapshot=None, **changes)


def hasty(*ending):
    return story([message("a"), *ending], "a", "/agents/hasty/one")


def delegating(*answers):
    call = {**CALL, "toolName": "delegate", "input": {"task": "tokens=2"}}
    chunks = [*FIRST[:2], call, {**RESULT, "output": "w0 w1 "}, *FIRST[4:]]
    return story(chunks, "a", children=[story(answer, "", f"{PATH}/sub/helper/x") for answer in answers])


LATE_LOOK_UP = replace(BEGAN, tool="look_up", run="again", at=SHOWN_AT + 1)
NOT_RUN = {
    "type": "tool-output-error",
    "toolCallId": "c",
    "errorText": "The reply ended before this call ran.",
}
ABORTED = [*FIRST, *SECOND[:3], settled("b", "aborted")]


def ringing(*runs, times=1):
    """A schedule, and runs of its callback: each a firing, a run's name, and its events with their values."""
    asked = replace(BEGAN, tool="remind", key="alarm", event="ended", value=times)
    return [asked] + [
        replace(asked, tool="ring", firing=firing, run=run, event=event, value=value)
        for firing, run, events in runs
        for event, value in {"began": None, **events}.items()
    ]


def whole(firing, run="one", **changes):
    return firing, run, {"stepped": run, "wrote": run, "ended": None} | changes


def flowing(answer=("w0", "w1"), children=(SECOND,)):
    path, asked = "/agents/flow/one", message("a")
    body = asked["message"]["parts"][0]["text"] = '{"t0": "tokens=2"}'
    output = {"answers": {"t0": list(answer)}, "event": {"to": path}}
    shown = {"type": "data-part", "messageId": "a", "name": "output", "data": output}
    run = story([asked, started("a"), shown, settled("a")], "", path)
    below = [story(each, "", f"{path}/sub/helper/t0") for each in children]
    return replace(run, sent=[Sent("a", body, at=0)], children=below)


CUT_OFF = ("first", "one", {"stepped": "one"})
SLOW = story([*FIRST[:-1], settled("a", at="1970-01-01T00:01:05+00:00")], "a")
CUT, OUTAGE = (
    Injected("lasting cut from Redis", "worker-1", 1, 61),
    Injected("provider outage", "model", 0, 60),
)

SOUND = {
    "a workflow": evidence(flowing()),
    "work that went round a cut": evidence(faults=[CUT]),
    "a wait for the provider during a cut": evidence(SLOW, faults=[CUT, OUTAGE]),
    "a schedule that repeats": evidence(None, *ringing(whole("first"), whole("second"), times=2)),
    "a callback's rerun": evidence(None, *ringing(CUT_OFF, whole("first", "two", stepped="one"))),
    "a deletion before a callback ends": evidence(deleted(), *ringing(CUT_OFF, times=3)),
    "nothing wrong": evidence(),
    "an abort that was asked for": evidence(
        replace(story(ABORTED), sent=[Sent("a", "tokens=2", 0), Sent("b", "tokens=2", 0, may_abort=True)])
    ),
    "a deletion before the settlement": evidence(deleted(sockets=[Socket(True, 4410)])),
    "a rerun before the result": evidence(None, replace(LATE_LOOK_UP, at=2)),
    "a start held up by a freeze": evidence(
        None, LATE_LOOK_UP, faults=[Injected("freeze", "worker-1", 1, 6)]
    ),
    "a write during the call": evidence(None, replace(BEGAN, event="wrote")),
    "a timeout on time": evidence(hasty(settled("a", "failed", "submission_timeout"))),
    "a delegation": evidence(delegating(SECOND)),
}

BROKEN = [
    ("lost", evidence(story(replay=None, snapshot=None))),
    ("lost", evidence(story([*FIRST, settled("b")]))),
    ("settled twice", evidence(story([*FIRST, *SECOND, settled("b")]))),
    ("settled twice", evidence(story(sent="a"))),
    ("out of order", evidence(story(sent="ba"))),
    ("wrong outcome", evidence(story(ABORTED))),
    ("failed", evidence(story([*ABORTED[:-1], settled("b", "failed", "submission_timeout")]))),
    ("stale write", evidence(story([*FIRST, started("a"), *SECOND]))),
    ("stale write", evidence(None, replace(BEGAN, event="wrote", at=SHOWN_AT + 1))),
    ("gap or repeat in a stream", evidence(story(seen=story().seen[:2] + story().seen[3:]))),
    ("gap or repeat in a stream", evidence(deleted(seen=story().seen[:2] * 2))),
    ("gap or repeat in a stream", evidence(story(snapshot=story(FIRST).snapshot))),
    ("tool repeated", evidence(None, replace(BEGAN, run="again"))),
    ("tool repeated", evidence(None, LATE_LOOK_UP)),
    ("tool repeated", evidence(None, LATE_LOOK_UP, faults=[Injected("freeze", "worker-2", 1, 6)])),
    ("tool repeated", evidence(delegating(SECOND, SECOND))),
    ("wrong tool result", evidence(story([*FIRST[:3], {**RESULT, "output": "other"}, *FIRST[4:]], "a"))),
    ("wrong tool result", evidence(story([*FIRST[:3], NOT_RUN, *FIRST[4:]], "a"))),
    ("wrong tool result", evidence(story([*FIRST[:3], *FIRST[4:]], "a"))),
    ("wrong tool result", evidence(delegating())),
    ("text repeated or missing", evidence(story([*FIRST, *SECOND[:3], *SECOND[2:]]))),
    ("text repeated or missing", evidence(story([*FIRST, *SECOND[:3], SECOND[-1]]))),
    ("text repeated or missing", evidence(story([*FIRST[:4], FIRST[-1], *SECOND]))),
    (
        "deadline missed",
        evidence(hasty(settled("a", "failed", "submission_timeout", "1970-01-01T00:09:00+00:00"))),
    ),
    ("deletion undone", evidence(story(deleted_at=3))),
    ("deletion undone", evidence(deleted(sockets=[Socket(False, 4410)]))),
    ("deletion undone", evidence(deleted(sockets=[Socket(True, None)]))),
    ("deletion undone", evidence(deleted(), replace(BEGAN, event="wrote", at=4))),
    ("stranded", evidence(story(FIRST))),
    ("stranded", evidence(story(gave_up="no settlement"))),
    ("stranded", evidence(delegating(SECOND[:-1]))),
    ("step repeated", evidence(None, *ringing(CUT_OFF, whole("first", "two")))),
    ("step repeated", evidence(None, *ringing(whole("first"), whole("second")))),
    ("stale write", evidence(None, *ringing(whole("first", wrote="two")))),
    ("stranded", evidence(None, *ringing())),
    ("stranded", evidence(None, *ringing(CUT_OFF))),
    ("stranded", evidence(None, *ringing(whole("first"), times=2))),
    ("deletion undone", evidence(deleted(), *(replace(each, at=4) for each in ringing(whole("first"))))),
    ("held up by a cut", evidence(SLOW, faults=[CUT])),
    ("step repeated", evidence(None, *ringing(whole("first", counted=2)))),
    ("step repeated", evidence(flowing(children=(SECOND, SECOND)))),
    ("wrong tool result", evidence(flowing(answer=["w0"]))),
    ("surprise", evidence(surprises=["A request answered 500."])),
]


@pytest.mark.parametrize("name", SOUND)
def test_the_checker_accepts(name):
    assert check(SOUND[name]) == []


@pytest.mark.parametrize(("finding", "broken"), BROKEN)
def test_the_checker_finds(finding, broken):
    assert {violation.finding for violation in check(broken)} == {finding}


def test_every_finding_has_a_case():
    assert {finding for finding, _ in BROKEN} == FINDINGS.keys()
