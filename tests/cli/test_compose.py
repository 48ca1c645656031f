"""docker-compose.yml, checked without a Docker engine."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, free_port, http, until

SECRETS = {"FLUE_TOKEN": "token", "POSTGRES_PASSWORD": "postgres-secret", "REDIS_PASSWORD": "redis-secret"}


@pytest.fixture
def config(tmp_path):
    """Run `compose config` on a copy, away from any .env that the developer keeps."""
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(compose[0]) or subprocess.run([*compose, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    basics = {name: os.environ.get(name, "") for name in ("PATH", "HOME")}
    command = [*compose, "config", "--format", "json"]
    return lambda env: subprocess.run(command, cwd=tmp_path, env=basics | env, capture_output=True, text=True)


@pytest.fixture
def services(config):
    result = config(SECRETS)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(config, missing):
    result = config(SECRETS | {missing: ""})
    assert result.returncode != 0
    assert missing in result.stderr


def test_every_service_is_checked_and_only_loopback_is_published(services):
    assert set(services) == {"postgres", "redis", "api", "worker", "beat", "flower"}
    assert all(service["healthcheck"]["test"] for service in services.values())
    published = {name: each["ports"][0]["host_ip"] for name, each in services.items() if "ports" in each}
    assert published == {"api": "127.0.0.1", "flower": "127.0.0.1"}


def test_the_commands_and_health_checks_work_as_plain_processes(services, make_cluster):
    ports = {"8000": free_port(), "5555": free_port(), "6379": free_port()}
    redis_url = services["api"]["environment"]["FLUE_REDIS_URL"].replace(
        "redis:6379", f"127.0.0.1:{ports['6379']}"
    )
    cluster = make_cluster(token=SECRETS["FLUE_TOKEN"], redis_url=redis_url)

    def on_loopback(words):
        for old, new in {"0.0.0.0": "127.0.0.1", **ports}.items():
            words = [str(new) if word == old else word.replace(f":{old}/", f":{new}/") for word in words]
        return words

    def is_healthy(name):
        _, _python, *arguments = on_loopback(services[name]["healthcheck"]["test"])
        return cluster.run(*arguments, program=sys.executable, cwd=ROOT).exit_code == 0

    script = services["redis"]["command"][-1].replace("$$", "$")
    script = script.replace("END\n", f"END\nbind 127.0.0.1\nport {ports['6379']}\n", 1)
    cluster.spawn("-c", script, program="sh", env=services["redis"]["environment"])
    started = {
        name: cluster.spawn(*on_loopback(services[name]["command"]), cwd=ROOT)
        for name in ("api", "worker", "beat", "flower")
    }
    for name, process in started.items():
        process.wait_until(lambda name=name: is_healthy(name), f"{name} to be healthy")

    api, flower = started["api"], f"http://127.0.0.1:{ports['5555']}"
    api.url = f"http://127.0.0.1:{ports['8000']}"
    assert "42" in cluster.conversation("assistant", api=api).ask("What is 6 * 7?")
    assert http.get(flower).status_code == 401
    login = ("flue", SECRETS["FLUE_TOKEN"])
    until(lambda: http.get(f"{flower}/api/workers?status=1", auth=login).json(), "Flower to see the worker")
    assert "redis-secret" not in cluster.logs()

    assert [started[name].terminate() for name in ("flower", "beat", "worker")] == [0, 0, 0]
    assert not is_healthy("worker")
