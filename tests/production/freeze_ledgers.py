"""`python -m tests.production.freeze_ledgers` dumps this release's fixture databases into ledgers/VERSION.

Run it for each release. Never change the dumps of one that is out: they stand for its users' data.
"""

import json
import re
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.production.deployment import APP, TOKEN
from tests.production.lived_in import populate
from tests.support import Cluster, PostgresServer, RedisServer, ScriptedModel
from tests.support.postgres import _programs as postgres_programs

LEDGERS = Path(__file__).with_name("ledgers")


def dump(url):
    if url.startswith("sqlite:///"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            return "\n".join(connection.iterdump()) + "\n"
    command = [postgres_programs() / "pg_dump", "--no-owner", "--no-privileges", url]
    # Comments go, and so do the lines that an older PostgreSQL would not understand.
    unwanted = r"(?m)^(--.*|\\(un)?restrict .*|SET transaction_timeout.*|)\n"
    return re.sub(unwanted, "", subprocess.check_output(command, text=True))


def load(path, url):
    if url.startswith("sqlite:///"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(path.read_text())
    else:
        command = [
            postgres_programs() / "psql",
            "--no-psqlrc",
            "--set=ON_ERROR_STOP=1",
            f"--file={path}",
            url,
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def freeze(url, model, path):
    with (
        RedisServer() as redis,
        Cluster(APP, database_url=url, redis_url=redis.url, model=model, token=TOKEN) as cluster,
    ):
        record = populate(cluster.start(), model)
    path.write_text(dump(url).replace(f"@{socket.gethostname()}", "@host"))
    path.with_suffix(".json").write_text(json.dumps(record) + "\n")
    print(f"Wrote {path}")


def main():
    folder = LEDGERS / version("flue-workers")
    folder.mkdir(parents=True, exist_ok=True)
    with ScriptedModel() as model, PostgresServer() as postgres, tempfile.TemporaryDirectory() as scratch:
        freeze(postgres.create_database(), model, folder / "postgres.sql")
        freeze(f"sqlite:///{scratch}/ledger.db", model, folder / "sqlite.sql")


if __name__ == "__main__":
    main()
