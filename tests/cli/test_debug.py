"""`dev --debug`, at a terminal."""

import os
import pty
import signal
import time

import pytest

from tests.cli.shop_source import output_of, shop
from tests.support import Cluster, until, words

SOURCE = shop(
    """
@clerk.tool_plain
async def async_pause() -> int:
    answer = os.getpid()
    breakpoint()
    return answer

@clerk.tool_plain
def plain_pause() -> int:
    answer = os.getpid()
    breakpoint()
    return answer
""",
    options="timeout=2, tool_timeout=1, stall_timeout=1",
)
PAST_EVERY_LIMIT = 4


@pytest.fixture(scope="module")
def debugged(model):
    keyboard, terminal = pty.openpty()
    with Cluster(model=model, env={"FLUE_LEASE": 1}) as cluster:
        (app := cluster.directory / "shop.py").write_text(SOURCE)
        dev = cluster.dev("--debug", app=app, stdin=os.ttyname(terminal), exec=True)
        dev.wait_for_log("stops at your breakpoints")
        yield cluster, dev, lambda line: os.write(keyboard, f"{line}\n".encode())
    os.close(keyboard)
    os.close(terminal)


def pause_in(tool, cluster, dev):
    chat, prompts = cluster.conversation("shop"), dev.log().count("(Pdb)")
    receipt = chat.send(f"tool={tool}:{{}} tokens=2")
    dev.wait_until(lambda: dev.log().count("(Pdb)") > prompts, "the debugger's prompt")
    return chat, receipt


def test_no_limit_runs_out_at_a_breakpoint_or_while_every_thread_is_held(debugged):
    cluster, dev, type_line = debugged
    chat, receipt = pause_in("async_pause", cluster, dev)
    type_line("p f'answer is {answer}'")
    dev.wait_for_log(f"answer is {dev.pid}")
    later = cluster.conversation("shop")
    waiting = later.send("tokens=3")
    dev.signal(signal.SIGSTOP)  # As an IDE's debugger does.
    time.sleep(PAST_EVERY_LIMIT)
    assert chat.submission(receipt)["status"] == "running"
    dev.signal(signal.SIGCONT)
    type_line("continue")

    assert chat.wait(receipt)["outcome"] == later.wait(waiting)["outcome"] == "completed"
    assert chat.history()["messages"][-1]["parts"][0]["output"] == dev.pid
    assert (chat.text(), len(chat.submission(receipt)["attempts"])) == (words(2), 1)
    assert "blocked" not in dev.log()


def test_a_plain_tool_can_pause_too(debugged):
    cluster, dev, type_line = debugged
    chat, receipt = pause_in("plain_pause", cluster, dev)
    type_line("continue")
    assert chat.wait(receipt)["outcome"] == "completed"
    assert chat.history()["messages"][-1]["parts"][0]["output"] == dev.pid


def test_ctrl_c_at_a_breakpoint_leaves_nothing_behind(debugged):
    cluster, dev, _ = debugged
    pause_in("async_pause", cluster, dev)
    dev.signal(signal.SIGINT, group=True)
    assert dev.wait() == 0
    until(lambda: not dev.group())


def test_without_debug_a_breakpoint_is_skipped_with_a_warning(machine):
    (app := machine.directory / "shop.py").write_text(SOURCE.replace("timeout=", "timeout=10 * "))
    dev = machine.dev(app=app)
    assert isinstance(output_of(machine.conversation("shop"), "async_pause"), int)
    assert f"Skipped the breakpoint() at {app}:" in dev.log()
    assert "--debug" in dev.log()
