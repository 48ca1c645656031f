"""`flue-workers replay`, on conversations that a real cluster had and exported."""

import json
from types import SimpleNamespace

import pytest

from flue_workers.testing import BadExport, ReplayDiffers, replay
from tests.cli.desk_app import build
from tests.support import chat_stream, until

LIVE_TAG = "replayed"


@pytest.fixture(scope="module")
def recorded(open_cluster, model):
    with open_cluster("tests.cli.desk_app:app") as cluster:
        cluster.env["CALLS"] = calls = cluster.directory / "calls"
        cluster.start()

        def export(receipt):
            path = cluster.directory / f"{receipt['uid']}.json"
            path.write_text(cluster.run("export", receipt["uid"], "--url", cluster.url).log())
            return path

        def say(chat, text, *, answer=None, wait=True):
            receipt = chat.request("POST", json={"kind": "user", "body": text, "context": "the shop"}).json()
            if answer is not None or not wait:
                (request,) = until(lambda: chat.request("GET", "/approvals").json()["approvals"])
            if answer is not None:
                chat.request("POST", f"/approvals/{request['toolCallId']}", json={"approved": answer})
            if wait:
                chat.wait(receipt)
            return receipt

        desk = cluster.conversation("desk")
        say(desk, 'tool=look_up:{"order":0} tool=look_up:{"order":1} tool=look_up:{"order":2} tokens=2')
        say(desk, 'tool=refund:{"cents":500} tokens=4', answer=True)
        say(desk, 'tool=refund:{"cents":900} tokens=1', answer=False)
        say(desk, 'tool=refund:{"cents":"all"} tokens=1')
        say(desk, "fail=400")
        say(desk, 'tool=delegate:{"agent":"helper","task":"tokens=2"} tokens=1')
        say(desk, "tokens=3 cut=2:1 tag=cut-off")
        exports = SimpleNamespace(
            desk=export(say(desk, 'tool=refund:{"cents":1}', wait=False)),
            short=export(say(cluster.conversation("desk"), f'tool=look_up:{{"order":2}} tag={LIVE_TAG}')),
            report=export(say(cluster.conversation("reporter"), 'tool=final_result:{"summary":"x"}')),
        )
        calls.write_text("")
        yield cluster, exports


@pytest.fixture
def exports(recorded, monkeypatch):
    cluster, exports = recorded
    monkeypatch.setenv("CALLS", str(cluster.env["CALLS"]))
    yield exports
    assert cluster.env["CALLS"].read_text() == "", "A tool ran."


def test_unchanged_code_does_not_differ(exports, model):
    app = build(model_url=model.url)
    assert [replay(app, path) for path in (exports.desk, exports.short, exports.report)] == [12, 2, 1]
    assert model.calls(LIVE_TAG)["requests"] == 2


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (
            "instructions",
            r"(?s)message 1 .*request 1:\nThe instructions differ.* on the shop\.\n\+Be brief\.$",
        ),
        ("system prompt", r"-You are kind\.\n\+You are rude\."),
        ("renamed", r'(?s)message 2 .*refuses refund\({"cents":500}\), which worked.*Unknown tool'),
        ("strict", r"(?s)message 2 .*refuses refund.*boolean"),
        ("lenient", r'(?s)message 4 .*accepts refund\({"cents":"all"}\).*no recorded result'),
        ("validator", r"(?s)message 2 .*request 2:.*refuses the answer.*Too long"),
        ("raises", "The run raises KeyError"),
    ],
)
def test_the_first_difference_is_shown(exports, model, change, expected):
    with pytest.raises(ReplayDiffers, match=expected):
        replay(build(change, model.url), exports.desk)


def test_a_known_difference_can_be_passed_over(exports, model):
    assert replay(build("instructions", model.url), exports.desk, ignore_instructions=True) == 12
    assert replay(build("validator", model.url), exports.desk, start=3) == 8


def test_a_live_model_is_followed_until_it_asks_for_something_unrecorded(exports, model):
    before = model.calls(LIVE_TAG)["requests"]
    assert replay(build("instructions", model.url), exports.short, live=True) == 2
    assert model.calls(LIVE_TAG)["requests"] == before + 2
    assert "Be brief." in json.dumps(model.requests(LIVE_TAG)[-1])

    call = {"id": "x", "type": "function", "function": {"name": "look_up", "arguments": '{"order":3}'}}
    model.queue(LIVE_TAG, chat_stream({"tool_calls": [{"index": 0, **call}]}, finish="tool_calls"))
    with pytest.raises(ReplayDiffers, match=r'-look_up\({"order":2}\)\n\+look_up\({"order":3}\)'):
        replay(build(model_url=model.url), exports.short, live=True)


@pytest.mark.parametrize("text", ["", "{", "[]", '{"messages": []}', None])
def test_a_file_that_is_no_export_is_named(tmp_path, model, text):
    if text is not None:
        (tmp_path / "mine.json").write_text(text)
    with pytest.raises(BadExport, match=r"mine\.json"):
        replay(build(model_url=model.url), tmp_path / "mine.json")


def test_the_command(recorded, exports, tmp_path):
    cluster, _ = recorded
    # As PowerShell's `>` saves it.
    (saved := tmp_path / "export.json").write_text(exports.short.read_text(), encoding="utf-16")
    same = cluster.run("replay", cluster.app, saved)
    assert (same.exit_code, same.log()) == (0, "No difference in 2 of the model's responses.\n")
    changed = cluster.run("replay", cluster.app, saved, env={"CHANGE": "instructions"})
    assert (changed.exit_code, changed.log().splitlines()[-1]) == (1, "+Be brief.")
