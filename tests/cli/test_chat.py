"""`flue-workers chat` against a running server."""

import re
import signal

import pytest

from tests.support import chat_stream, free_port, until, words

APP = "tests.support.refunds:app"
TOKEN = "operator-secret"


@pytest.fixture
def conversation(module_cluster):
    return module_cluster.conversation("clerk")


@pytest.fixture
def chat(module_cluster, conversation, tmp_path):
    def start(*lines, url=conversation.url, env=None):
        typed = tmp_path / "typed"
        typed.write_text("".join(f"{line}\n" for line in lines))
        return module_cluster.spawn("chat", url, stdin=typed, env=env)

    return start


def output_of(process):
    assert process.wait() == 0, process.log()
    return process.log()


def test_it_shows_tools_and_replies(chat):
    output = output_of(chat('tool=add:{"a":2,"b":3} tokens=2', "", "tokens=4"))
    assert '> add {"a": 2, "b": 3}\n< 5\nw0 w1 \n' in output
    assert output.count(words(4)) == 1


def test_ctrl_c_aborts_the_reply_and_the_chat_goes_on(chat, conversation, tag):
    process = chat(f"tokens=9 hold=2 tag={tag}", "tokens=4")
    process.wait_for_log("w1")
    process.signal(signal.SIGINT)
    assert f"w0 w1 \n[aborted]\nyou> {words(4)}" in output_of(process)
    assert [each["outcome"] for each in conversation.history()["settlements"]] == ["aborted", "completed"]


def test_it_says_why_a_reply_waits(chat, tag):
    output = output_of(chat(f"fail=429:1 tokens=2 tag={tag}"))
    assert re.search(r"\[waiting\] .*429.* Trying again in \d+ s\.\nw0 w1 ", output)
    assert "delay" not in output


def test_model_text_cannot_drive_the_terminal(chat, model, tag):
    model.queue(tag, chat_stream("\x1b]0;title\x07\x1b", "[2J\x9b1m\r[bold]plain[/nonsense] :smile:"))
    output = output_of(chat(f"tag={tag}"))
    assert "[bold]plain[/nonsense] :smile:" in output
    assert not set(output) & set("\x1b\x07\x9b")


def test_a_failure_is_shown(chat):
    assert "[failed]" in output_of(chat("fail=400"))


@pytest.mark.parametrize(("answer", "runs"), [("y", True), ("", False)])
def test_it_asks_before_a_tool_that_needs_approval(chat, answer, runs):
    output = output_of(chat('tool=refund:{"amount":7} tokens=2', answer))
    assert '? refund {"amount": 7}\nAllow it?' in output
    assert ("refunded 7" in output) is runs
    assert words(2) in output


def test_it_picks_up_a_conversation_that_waits_for_approval(chat, conversation):
    receipt = conversation.send('tool=refund:{"amount":7} tokens=2')
    until(lambda: conversation.submission(receipt)["status"] == "waiting")
    output = output_of(chat("yes"))
    assert "you> tool=refund" in output
    assert "refunded 7" in output


def test_an_agents_url_starts_a_new_conversation(chat, module_cluster):
    assert words(2) in output_of(chat("tokens=2", url=f"{module_cluster.url}/agents/clerk/"))


def test_each_mistake_gets_one_line(chat, module_cluster):
    mistakes = {
        "Set FLUE_TOKEN": chat(env={"FLUE_TOKEN": "wrong"}),
        "nobody": chat(url=f"{module_cluster.url}/agents/nobody/x"),
        "not a conversation's URL": chat(url=module_cluster.url),
        "Cannot reach": chat(url=f"http://127.0.0.1:{free_port()}/agents/clerk/x"),
    }
    for expected, process in mistakes.items():
        assert process.wait() == 1
        (line,) = process.log().splitlines()
        assert expected in line
