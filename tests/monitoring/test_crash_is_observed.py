"""One reply survives a killed worker, while Prometheus, a collector, Flower and the logs look on."""

import base64
import json
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack
from secrets import token_hex
from types import SimpleNamespace

import pytest
import yaml
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from redis import Redis
from websockets.sync.client import connect

from tests.monitoring.collector import Collector
from tests.monitoring.operating import ADD, APP, TOKEN, Admin, samples
from tests.support import ROOT, Cluster, RedisServer, free_port, http, until, words

SHIPPED = ROOT / "ops/monitoring"
PRIVATE = "my-private-words"
PROMPT = f'{PRIVATE} {ADD} tool=echo:{{"text":"{PRIVATE}"}} tokens=6 hold=3:2'


@pytest.fixture(scope="module")
def seen(postgres_server, model):
    url = postgres_server.create_database()
    with ExitStack() as stack:
        redis, collector = stack.enter_context(RedisServer()), stack.enter_context(Collector())
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": 50}
        cluster = Cluster(APP, database_url=url, redis_url=redis.url, model=model, token=TOKEN, env=env)
        stack.enter_context(cluster).start(apis=2)
        prometheus, flower = start_prometheus(cluster), start_flower(cluster)
        tenant = Admin(
            cluster.url, Admin(cluster.url, TOKEN).post("keys", 201, json={"tenant": "acme"})["key"]
        )
        chat = tenant.chat()
        receipt = chat.send(f"{PROMPT} tag={token_hex(6)}")
        chat.wait_for_text("w2")
        until(lambda: samples(cluster.url)['flue_first_token_seconds_count{agent="clerk"}'])
        cluster.workers[0].kill()
        cluster.worker(wait=False)
        assert chat.wait(receipt)["outcome"] == "completed"
        assert chat.text() == words(6)
        assert chat.wait(chat.send(f"{PRIVATE} fail=400"))["outcome"] == "failed"
        yield SimpleNamespace(
            cluster=cluster,
            collector=collector,
            prometheus=prometheus,
            flower=flower,
            tenant=tenant,
            chat=chat,
            detail=tenant.submission(receipt),
        )
    postgres_server.drop_database(url)


def start_prometheus(cluster):
    """With the shipped configuration, but for its targets and pace. Returns a function that queries it."""
    config, address = yaml.safe_load((SHIPPED / "prometheus.yml").read_text()), f"127.0.0.1:{free_port()}"
    config["global"]["scrape_interval"] = "1s"
    config["scrape_configs"][0]["static_configs"] = [
        {"targets": [f"127.0.0.1:{a.port}" for a in cluster.apis]}
    ]
    (cluster.directory / "prometheus.yml").write_text(yaml.safe_dump(config))
    (cluster.directory / "flue-token").write_text(TOKEN)
    shutil.copy(SHIPPED / "alerts.yml", cluster.directory)
    options = ("--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}")
    process = cluster.spawn(*options, program=program("prometheus"))

    def ask(expression):
        process.wait_until(lambda: "ready to receive" in process.log(), "Prometheus to start")
        answer = http.get(f"http://{address}/api/v1/query", params={"query": expression}).json()
        assert answer["status"] == "success", (expression, answer)
        return [float(each["value"][1]) for each in answer["data"]["result"]]

    return ask


def start_flower(cluster):
    port = free_port()
    process = cluster.spawn("flower", ROOT / APP, "--port", port)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    process.wait_until(listens, "Flower to listen")
    return f"http://127.0.0.1:{port}"


def program(name):
    path = shutil.which(name)
    assert path, f"These tests need {name}. ./ops/test installs it."
    return path


def test_prometheus_gets_the_same_right_figures_from_every_replica(seen):
    spent = seen.detail["usage"]
    expected = {
        'flue_submissions_settled_total{agent="clerk",outcome="completed"}': 1,
        'flue_submissions_settled_total{agent="clerk",outcome="failed"}': 1,
        'flue_recoveries_total{agent="clerk",reason="worker_lost"}': 1,
        'flue_first_token_seconds_count{agent="clerk"}': 1,
        'flue_submission_duration_seconds_count{agent="clerk"}': 2,
        'flue_tokens_total{agent="clerk",direction="input"}': spent["inputTokens"],
        'flue_tokens_total{agent="clerk",direction="output"}': spent["outputTokens"],
        'flue_cost_dollars_total{agent="clerk"}': pytest.approx(spent["pricedCost"]),
        'flue_submissions{agent="clerk",status="queued"}': 0,
        "flue_workers": 1,
    }
    assert spent["inputTokens"] and spent["pricedCost"]
    for expression, value in expected.items():
        until(lambda e=expression, v=value: seen.prometheus(e) == [v, v], f"{expression} to be {value}")


def test_every_query_of_the_dashboard_and_metric_of_the_alerts_finds_data(seen):
    panels = json.loads((SHIPPED / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    for each in [*queries, *set(re.findall(r"flue_\w+", (SHIPPED / "alerts.yml").read_text()))]:
        expression = each.replace("$job", "flue").replace("$__rate_interval", "5m")
        until(lambda e=expression: seen.prometheus(e), expression)


def test_promtool_accepts_the_metrics_and_each_alert_fires_only_when_it_should(seen):
    scraped = http.get(f"{seen.cluster.url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
    for arguments in ("check metrics", "check rules alerts.yml", "test rules alerts_test.yml"):
        command = [program("promtool"), *arguments.split()]
        done = subprocess.run(command, cwd=SHIPPED, input=scraped, text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
    alerts, tested = ((SHIPPED / name).read_text() for name in ("alerts.yml", "alerts_test.yml"))
    assert set(re.findall(r"alert: (\w+)", alerts)) == set(re.findall(r"alertname: (\w+)", tested))


def test_the_timeline_shows_the_interruption_and_the_takeover(seen):
    lost, successor = seen.detail["attempts"]
    assert (lost["reason"], successor["reason"]) == ("worker_lost", "completed")
    assert lost["worker"] != successor["worker"]
    assert [(span["kind"], span["status"]) for span in lost["spans"]] == [
        ("model", "completed"),
        ("tool", "completed"),
        ("tool", "completed"),
        ("model", "interrupted"),
    ]
    assert lost["spans"][-1]["endedAt"] == lost["endedAt"]
    assert [(span["kind"], span["status"]) for span in successor["spans"]] == [("model", "completed")]
    assert (lost["usage"]["requests"], successor["usage"]["requests"]) == (2, 1)


def test_one_connected_trace_runs_across_the_crash(seen):
    def arrived():
        spans = seen.collector.spans(seen.detail["traceId"])
        names = [span.name for span in spans]
        chats = sum(name.startswith("chat") for name in names)
        return spans if "flue.admit" in names and names.count("flue.attempt") >= 2 and chats >= 3 else None

    spans = {span.span_id: span for span in until(arrived, "the trace")}
    assert [span.name for span in spans.values() if span.parent_span_id not in spans] == ["flue.admit"]

    def under(top):
        children = [span for span in spans.values() if span.parent_span_id == top.span_id]
        return [name for child in children for name in (child.name, *under(child))]

    attempts = [span for span in spans.values() if span.name == "flue.attempt"]
    lost, successor = sorted(attempts, key=lambda span: span.start_time_unix_nano)
    assert (lost.status.code, lost.status.message) == (Status.STATUS_CODE_ERROR, "worker_lost")
    assert {"execute_tool add", "execute_tool echo"} < set(under(lost))
    assert "chat gpt-4o" in under(successor)


def test_logs_are_structured_and_name_the_submission_and_attempt(seen):
    cluster = seen.cluster
    lines = [json.loads(line) for each in cluster.apis + cluster.workers for line in each.log().splitlines()]
    (line,) = [line for line in lines if line["logger"] == "clerk"]
    assert (line["message"], line["submission"], line["attempt"]) == (
        "Adding.",
        seen.detail["submissionId"],
        1,
    )


def test_no_prompt_or_credential_reaches_logs_messages_flower_or_traces(seen):
    cluster, commands = seen.cluster, []

    def in_flower(receipt):
        (attempt,) = seen.tenant.submission(receipt)["attempts"]
        return http.get(f"{seen.flower}/task/{attempt['taskId']}", auth=("flue", TOKEN)).text

    def watched_reply():
        """Flower misses tasks from before it was listening, so send until it has seen one."""
        receipt = seen.chat.send(f'{PRIVATE} tool=echo:{{"text":"{PRIVATE}"}}')
        seen.chat.wait(receipt)
        return receipt if receipt["uid"] in in_flower(receipt) else None

    with connect(f"ws{cluster.url[4:]}/agents/board/any?token={TOKEN}", proxy=None) as opened:
        opened.recv()
    seen.tenant.get("submissions", search=PRIVATE)
    with Redis.from_url(cluster.redis_url, decode_responses=True) as redis, redis.monitor() as monitor:
        receipt = until(watched_reply, "Flower to show an attempt")
        redis.echo("the end")
        while "the end" not in (command := monitor.next_command()["command"]):
            commands.append(command)
    messages = [each for each in commands if each.startswith(("LPUSH", "PUBLISH")) and '"body"' in each]
    bodies = [base64.b64decode(body).decode() for body in re.findall(r'"body": "([^"]*)"', "".join(messages))]
    assert any(receipt["submissionId"] in body for body in bodies)
    trace_id = seen.tenant.submission(receipt)["traceId"]
    until(
        lambda: {"flue.admit", "execute_tool echo"} <= {span.name for span in seen.collector.spans(trace_id)}
    )
    places = {
        "logs": "".join(each.log() for each in cluster.processes),
        "Celery messages": "".join(messages + bodies),
        "Flower": in_flower(receipt),
        "traces": repr(seen.collector.bodies),
    }
    secrets = (PRIVATE, TOKEN, seen.tenant.token, "provider-key-secret")
    assert [(place, each) for place, text in places.items() for each in secrets if each in text] == []
