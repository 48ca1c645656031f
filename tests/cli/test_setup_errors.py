"""A command that cannot start says why in one line, with no traceback and no password."""

import socket

import pytest

from tests.support import PROBE, free_port, query

AN_APP = "from flue_workers import App\napp = App()\napp.agent('a')\n"


def the_one_line(process):
    lines = process.log().splitlines()
    assert (process.exit_code, len(lines)) == (1, 1), process.log()
    assert lines[0].startswith("flue-workers: ")
    assert process.group() == []
    return lines[0]


@pytest.mark.parametrize(
    ("target", "source", "expected"),
    [
        ("missing.py", "", "There is no file missing.py"),
        ("missing.module:app", "", "There is no module 'missing.module'"),
        ("./mine", "", "There is no module './mine'"),
        ("mine.py", "x = 1", "mine.py has no flue_workers.App"),
        ("mine:other", AN_APP, "no flue_workers.App named 'other'"),
        ("mine.py", AN_APP + "second = App()", "Choose mine.py:app or mine.py:second"),
        ("mine.py", "from flue_workers import App\napp = App()", "has no agents"),
        ("mine:app", "\nimport absent", "at line 2: ModuleNotFoundError: No module named 'absent'"),
        ("mine.py", "def (", "SyntaxError"),
        ("mine.py", "raise OSError('no\\nredis://:hunter2@db')", "OSError: no redis://:***@db"),
    ],
)
def test_a_wrong_app(machine, target, source, expected):
    (machine.directory / "mine.py").write_text(source)
    assert expected in the_one_line(machine.run("dev", target))


def test_a_missing_redis_binary(machine):
    line = the_one_line(machine.run("dev", PROBE, "--port", 0, env={"PATH": machine.directory}))
    assert "redis-server" in line
    assert "FLUE_REDIS_URL" in line


def test_a_redis_binary_that_does_not_start(machine):
    broken = machine.directory / "redis-server"
    broken.write_text("#!/bin/sh\nexit 3\n")
    broken.chmod(0o755)
    process = machine.run("dev", PROBE, "--port", 0, env={"PATH": machine.directory})
    assert "redis-server did not start" in the_one_line(process)


@pytest.mark.parametrize("command", ["dev", "api", "flower"])
def test_a_busy_port(machine, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in the_one_line(machine.run(command, PROBE, "--port", port))


@pytest.mark.parametrize("command", ["dev", "api", "flower"])
def test_no_credential_beyond_loopback(machine, command):
    assert "FLUE_TOKEN" in the_one_line(machine.run(command, PROBE, "--host", "0.0.0.0", "--port", 0))


def test_a_token_that_flower_would_split(machine):
    assert "comma" in the_one_line(machine.run("flower", PROBE, env={"FLUE_TOKEN": "a,b"}))


def test_unreachable_stores(machine, sqlite_url, redis_url):
    nowhere = f"flue:hunter2@127.0.0.1:{free_port()}"
    no_database = {"FLUE_DATABASE_URL": f"postgresql://{nowhere}/flue", "FLUE_REDIS_URL": redis_url}
    no_redis = {"FLUE_DATABASE_URL": sqlite_url, "FLUE_REDIS_URL": f"redis://{nowhere}"}
    side_by_side = {
        machine.spawn("api", PROBE, "--port", 0, env=no_database): "FLUE_DATABASE_URL",
        machine.spawn("migrate", env=no_database): "FLUE_DATABASE_URL",
        machine.spawn("worker", PROBE, env=no_redis): "FLUE_REDIS_URL",
        machine.spawn("dev", PROBE, "--port", 0, env=no_redis): "FLUE_REDIS_URL",
    }
    for process, setting in side_by_side.items():
        process.wait()
        assert setting in the_one_line(process)
        assert "hunter2" not in process.log()


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, "FLUE_DATABASE_URL is not set"),
        ({"FLUE_SLOTS": "many"}, "FLUE_SLOTS is not valid"),
        ({"FLUE_LOG_LEVEL": "loud"}, "FLUE_LOG_LEVEL is not valid"),
    ],
)
def test_a_bad_setting(machine, env, expected):
    assert expected in the_one_line(machine.run("worker", PROBE, env=env))


def test_a_data_folder_that_cannot_be_made(machine):
    (machine.directory / ".flue-workers").touch()
    assert "FLUE_DATA_DIR" in the_one_line(machine.run("dev", PROBE, "--port", 0))


def test_an_env_file_in_another_encoding(machine):
    (machine.directory / ".env").write_text("FLUE_TOKEN=x", encoding="utf-16")
    assert "Save it as UTF-8" in the_one_line(machine.run("migrate"))


def test_an_env_file_fills_in_what_the_environment_lacks(machine, sqlite_url):
    text = f"FLUE_DATABASE_URL={sqlite_url}\r\nFLUE_PROCESSES=overridden\r\n"
    (machine.directory / ".env").write_text(text, encoding="utf-8-sig")
    assert machine.run("migrate").exit_code == 0
    assert query(sqlite_url, "SELECT name FROM sqlite_master")
