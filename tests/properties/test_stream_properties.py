"""Properties of streams that the real engine wrote, cut off after each of their batches."""

import pytest
from hypothesis import example, given

from flue_workers.conversation.batch import parse_offset
from ops.chaos_run.fold import content, fold
from tests.properties.effort import TIME_LIMIT, examples
from tests.properties.scenarios import TOOLS, Prompt, Step, assert_valid, prompts_in, scenarios
from tests.properties.stage import Stage

pytestmark = pytest.mark.timeout(TIME_LIMIT)

EVERY_TOOL = [
    Prompt((Step(True, 2, TOOLS[:4]), Step(False, 0, TOOLS[4:]), Step(True, 2)), "queue"),
    Prompt((Step(False, 2),), "queue"),
]
JOINED = [Prompt((Step(False, 1),), "join"), Prompt((Step(False, 1, ("refund",)), Step(False, 2)), "join")]


@pytest.fixture
def stage(tmp_path, redis_server):
    with Stage(tmp_path, redis_server) as stage:
        yield stage


def parts(snapshot, kind):
    replies = [message for message in snapshot["messages"] if message["role"] == "assistant"]
    return [part for reply in replies for part in reply["parts"] if part["type"] == kind]


def words(snapshot):
    return "".join(part["text"] for part in parts(snapshot, "text")).split()


def outcomes(snapshot):
    return [settlement["outcome"] for settlement in snapshot["settlements"]]


@examples(3)
@given(scenario=scenarios)
@example(scenario=EVERY_TOOL)
@example(scenario=JOINED)
def test_every_prefix_of_a_stream_recovers_to_a_valid_history_and_repeats_nothing(stage, scenario):
    images = stage.play(scenario)
    uninterrupted = stage.snapshot()
    for image in images:
        stage.restore(image)
        before = stage.snapshot()
        stage.settle_everything()
        after = stage.snapshot()

        for history in stage.witness.requests:
            assert_valid(history)
        assert outcomes(after) == ["completed"] * len(scenario)
        assert words(after) == words(uninterrupted)
        calls = parts(before, "dynamic-tool")
        finished = {call["toolCallId"] for call in calls if call["state"] != "input-available"}
        assert not finished & set(stage.witness.runs)
        assert fold(stage.updates(parse_offset(before["offset"])), before) == content(after)


@examples(2)
@given(scenario=scenarios)
@example(scenario=EVERY_TOOL)
def test_a_message_can_follow_an_abort_at_every_prefix(stage, scenario):
    for image in stage.play(scenario):
        stage.restore(image)
        stage.abort()
        stage.send(Prompt((Step(False, 1),), "queue"), len(scenario))
        stage.settle_everything()

        (history,) = stage.witness.requests
        assert_valid(history)
        assert list(prompts_in(history))[-1][1] == len(scenario)
        assert not stage.witness.runs
        after = stage.snapshot()
        assert outcomes(after)[len(scenario) :] == ["completed"]
        assert fold(stage.updates()) == content(after)


@examples(5)
@given(scenario=scenarios)
@example(scenario=EVERY_TOOL)
def test_folding_the_updates_equals_the_snapshot_at_every_offset(stage, scenario):
    images = stage.play(scenario)
    updates, last = stage.updates(), stage.snapshot()
    for image in images:
        stage.restore(image)
        snapshot = stage.snapshot()
        offset = parse_offset(snapshot["offset"])
        shown = [chunk for chunk in updates if chunk["position"]["batch"] <= offset]
        assert fold(shown) == content(snapshot)
        assert fold(updates[len(shown) :], snapshot) == content(last)
