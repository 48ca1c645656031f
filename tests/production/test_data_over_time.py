"""Every release's database opens whole, a backup restores whole, and a newer schema is left alone."""

import json
import os
import re
import subprocess
from importlib.metadata import version

import pytest

from tests.production.deployment import APP, TOKEN
from tests.production.freeze_ledgers import LEDGERS, load, postgres_programs
from tests.production.lived_in import check_whole, populate
from tests.production.servers import program
from tests.support import ROOT, query

pytestmark = pytest.mark.timeout(300)
DUMPS = sorted(LEDGERS.glob("*/*.sql"))


def test_this_release_has_its_fixture_databases():
    assert {LEDGERS / version("flue-workers") / name for name in ("postgres.sql", "sqlite.sql")} <= set(DUMPS)


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_database_opens_whole_and_its_unfinished_work_completes(
    request, make_cluster, model, dump
):
    url = request.getfixturevalue(f"{dump.stem}_url")
    load(dump, url)
    cluster = make_cluster(APP, token=TOKEN, database_url=url).start()
    check_whole(cluster, model, json.loads(dump.with_suffix(".json").read_text()))


def run_from_the_manual(start, folder, **variables):
    (command,) = re.findall(rf"(?m)^{start}.*", (ROOT / "docs/stores.md").read_text())
    path = f"{postgres_programs()}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, shell=True, check=True, cwd=folder, env={"PATH": path, **variables})


def test_a_postgresql_backup_restores_whole(make_cluster, model, postgres_server, tmp_path):
    cluster, empty = make_cluster(APP, token=TOKEN).start(), postgres_server.create_database()
    record = populate(cluster, model)
    run_from_the_manual("pg_dump", tmp_path, FLUE_DATABASE_URL=cluster.database_url)
    cluster.close()
    run_from_the_manual("pg_restore", tmp_path, EMPTY_DATABASE_URL=empty)
    check_whole(make_cluster(APP, token=TOKEN, database_url=empty).start(), model, record)


def test_a_sqlite_backup_restores_whole_over_later_changes(make_cluster, model, sqlite_url, tmp_path):
    program("sqlite3")
    cluster = make_cluster(APP, token=TOKEN, database_url=sqlite_url).start()
    record = populate(cluster, model)
    run_from_the_manual(r"sqlite3 .*\.backup", tmp_path)
    mistake = cluster.conversation("shop", "done").request("DELETE", headers={"Flue-Tenant": "acme"})
    assert mistake.json() == {"deleted": True}
    cluster.close()
    run_from_the_manual(r"sqlite3 .*\.restore", tmp_path)
    check_whole(make_cluster(APP, token=TOKEN, database_url=sqlite_url).start(), model, record)


def test_an_old_release_refuses_a_newer_schema(make_cluster, postgres_url):
    cluster = make_cluster(APP, database_url=postgres_url)
    load(DUMPS[0].with_name("postgres.sql"), cluster.database_url)
    query(cluster.database_url, "UPDATE flue_schema_version SET version_num = '9999'")
    migration = cluster.run("migrate")
    assert migration.exit_code != 0
    assert "schema 9999, from a newer flue-workers" in migration.log() and "Traceback" not in migration.log()
