"""`flue-workers dev`, as real processes."""

import json
import re
import signal
import socket
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2
import psutil
import pytest

from tests.support import PROBE, http, is_running, until, words


def start(machine, **options):
    dev = machine.dev(**options)
    dev.wait_for_log("flue-workers chat")
    return dev


def flower_of(dev):
    """Flower's URL and login, once it answers."""
    url, password = re.search(r"Flower +(\S+) +\(user flue, password (\S+)\)", dev.log()).groups()

    def answering():
        with suppress(httpx2.TransportError):
            return http.get(url, auth=("flue", password)).is_success

    dev.wait_until(answering)
    return url, ("flue", password)


def processes_of(dev):
    return [psutil.Process(pid) for pid in dev.children()]


def redis_of(dev):
    return next(process for process in processes_of(dev) if process.name().startswith(("redis", "valkey")))


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_the_printed_curl_line_gets_an_answer_from_the_example(machine):
    machine.token = machine.env["FLUE_TOKEN"] = "operator-secret"
    dev = start(machine, app="examples/assistant.py")
    assert "offline stand-in" in dev.log()
    assert "operator-secret" not in dev.log()

    curl = machine.run("-c", re.search(r"curl .*", dev.log())[0], program="sh")
    reply = json.loads(re.search(r"{.*}", curl.log())[0])
    assert reply["outcome"] == "completed"
    assert "MODEL=provider:name" in reply["text"]
    chat = machine.conversation("assistant", "demo")
    assert chat.ask("What is 12 * (3 + 4)?").split()[-1] == "84"
    assert "JST" in chat.ask("What time is it in Asia/Tokyo?")


@pytest.mark.parametrize(
    ("number", "group", "status"),
    [(signal.SIGINT, True, 0), (signal.SIGTERM, False, 0), (signal.SIGKILL, False, -signal.SIGKILL)],
    ids=["ctrl-c", "sigterm", "sigkill"],
)
def test_it_leaves_nothing_behind(machine, number, group, status):
    dev = start(machine)
    flower_of(dev)
    children = dev.children()
    assert set(children) == set(dev.group()) - {dev.pid}
    scratch = Path(redis_of(dev).cwd())

    dev.signal(number, group=group)
    assert dev.wait() == status
    until(lambda: not dev.group() and not any(map(is_running, children)))
    assert not scratch.exists()
    assert "Traceback" not in dev.log()


def test_a_restart_straight_after_a_kill_finishes_the_reply(machine, tag):
    dev = start(machine)
    chat = machine.conversation()
    receipt = chat.send(f"tokens=6 hold=3:1 tag={tag}")
    chat.wait_for_text("w2")
    dev.signal(signal.SIGKILL, group=True)
    machine.dev(port=dev.port)
    assert chat.wait(receipt)["outcome"] == "completed"
    assert chat.text() == words(6)


def test_its_stores_and_flower_are_closed_to_others(machine):
    with ExitStack() as stack:
        with suppress(OSError):  # Already busy will do as well.
            stack.enter_context(socket.create_server(("127.0.0.1", 5555)))
        dev = start(machine)
    url, login = flower_of(dev)
    assert http.get(url).status_code == 401
    assert http.get(f"{url}/api/workers").status_code == 401

    redis = redis_of(dev)
    assert redis.net_connections("inet") == []
    assert mode(redis.cwd()) == mode(Path(redis.cwd(), "redis.sock")) == 0o700
    assert mode(machine.directory / ".flue-workers") == 0o700
    for process in processes_of(dev):
        assert login[1] not in " ".join(process.cmdline())
        assert {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"} <= {
            "127.0.0.1"
        }


def test_it_restarts_a_worker_and_a_redis_that_die(machine):
    dev = start(machine)
    worker = next(child for child in psutil.Process(dev.pid).children() if child.children())
    redis_of(dev).kill()
    worker.kill()
    dev.wait_for_log("The worker exited")
    assert machine.conversation().ask("tokens=2") == words(2)


def test_a_flower_that_dies_comes_back_at_the_same_address(machine):
    dev = start(machine)
    url, login = flower_of(dev)
    max(psutil.Process(dev.pid).children(), key=psutil.Process.create_time).kill()
    dev.wait_for_log("Flower exited")
    assert flower_of(dev) == (url, login)


def test_it_works_in_a_deep_folder_with_awkward_characters(machine):
    deep = machine.directory / ("déjà vu? 100% #" * 8)
    deep.mkdir()
    start(machine, cwd=deep, env={"TMPDIR": deep})
    assert machine.conversation().ask("tokens=2") == words(2)
    assert (deep / ".flue-workers/ledger.db").stat().st_size > 0
    machine.processes[0].terminate()


def test_a_second_one_on_the_same_data_is_told_what_to_do(machine):
    start(machine)
    second = machine.run("dev", PROBE, "--port", 0)
    assert second.exit_code == 1
    assert "FLUE_DATA_DIR" in second.log()


def test_two_on_the_same_stores_are_replicas(make_cluster):
    cluster = make_cluster()
    first, second = [cluster.dev(wait=False) for _ in range(2)]
    for dev in (first, second):
        dev.wait_for_log("flue-workers chat")
    chat = cluster.conversation(api=first)
    assert chat.via(second).wait(chat.send("tokens=2"))["outcome"] == "completed"
    assert flower_of(first)[0] != flower_of(second)[0]
    assert not (cluster.directory / ".flue-workers").exists()
