"""What can be checked of the manifests without a cluster."""

import os
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from flue_workers.settings import Settings
from tests.production.deployment import APP, REFUND, TOKEN, Tenant, open_approval
from tests.support import ROOT, free_port, http, query

FOLDER = ROOT / "ops/kubernetes"
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())
OBJECTS = {
    (each["kind"], each["metadata"]["name"]): each
    for name in KUSTOMIZATION["resources"]
    for each in yaml.safe_load_all((FOLDER / name).read_text())
}
CONFIGURATION = dict(each.split("=", 1) for each in KUSTOMIZATION["configMapGenerator"][0]["literals"])
API, WORKER = (
    OBJECTS["Deployment", name]["spec"]["template"]["spec"] for name in ("flue-api", "flue-worker")
)
(TRIGGER,) = OBJECTS["ScaledObject", "flue-worker"]["spec"]["triggers"]


@pytest.mark.parametrize("release", ["1.30", "1.36"])
def test_the_built_in_kinds_match_kubernetes_schemas(release):
    for each in OBJECTS.values():
        if not each["apiVersion"].startswith("keda.sh/"):
            kubernetes_validate.validate(each, release, strict=True)


@pytest.fixture
def settings():
    given = {
        name.removeprefix("FLUE_").lower(): value for name, value in CONFIGURATION.items() if name != "APP"
    }
    return Settings(**given)


def test_the_largest_scale_fits_postgresqls_default_connections(settings):
    def surge(name):
        return OBJECTS["Deployment", name]["spec"]["strategy"]["rollingUpdate"]["maxSurge"]

    apis = OBJECTS["Deployment", "flue-api"]["spec"]["replicas"] + surge("flue-api")
    workers = OBJECTS["ScaledObject", "flue-worker"]["spec"]["maxReplicaCount"] + surge("flue-worker")
    roles = ["api"] * apis + ["parent", "control", *["attempts"] * settings.processes] * workers
    keda, kept_for_superusers = 1, 3
    assert sum(map(settings.connections_for, roles)) + keda <= 100 - kept_for_superusers


def test_the_numbers_agree_with_the_settings(settings):
    assert WORKER["terminationGracePeriodSeconds"] > settings.shutdown_grace + settings.hard_limit_grace
    assert int(TRIGGER["metadata"]["targetQueryValue"]) == 0.8 * settings.processes * settings.slots
    assert ("TriggerAuthentication", TRIGGER["authenticationRef"]["name"]) in OBJECTS


@pytest.mark.timeout(300)
def test_the_probes_and_the_scalers_query_tell_the_truth(make_cluster, redis_server, model, tag):
    cluster = make_cluster(APP, token=TOKEN, env=CONFIGURATION | {"FLUE_PROCESSES": 1, "FLUE_SLOTS": 1})
    port = free_port()
    here = {"$(APP)": APP, "0.0.0.0": "127.0.0.1", "8000": port}
    api, worker = (
        cluster.spawn(*(here.get(arg, arg) for arg in pod["containers"][0]["args"])) for pod in (API, WORKER)
    )
    api.url = f"http://127.0.0.1:{port}"
    cluster.apis.append(api), cluster.workers.append(worker)
    cluster.wait_until_ready(worker)

    def passes(probe):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = {"PATH": path, "FLUE_DATABASE_URL": cluster.database_url, "FLUE_REDIS_URL": cluster.redis_url}
        command = WORKER["containers"][0][probe]["exec"]["command"]
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True).returncode == 0

    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert http.get(api.url + API["containers"][0][probe]["httpGet"]["path"]).status_code == 200
    worker.wait_until(lambda: passes("startupProbe"))

    tenant = Tenant(cluster)
    settled, parked, running, ready = (tenant.conversation() for _ in range(4))
    settled.ask("x")
    parked.send(REFUND)
    open_approval(parked)
    running.send(f"hold=0 tag={tag}")
    model.wait_until_held(tag)
    running.send("behind another", whenBusy="queue"), ready.send("x")
    assert query(cluster.database_url, TRIGGER["metadata"]["query"]) == [(2,)]

    worker.freeze()
    assert not passes("livenessProbe")
    redis_server.stop()
    assert passes("livenessProbe")
