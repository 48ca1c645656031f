"""A private PostgreSQL cluster in a temporary folder."""

import functools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg

from flue_workers.engine import startup
from flue_workers.settings import Settings
from tests.support.sql import query
from tests.support.store_server import StoreServer
from tests.support.waiting import until


class PostgresServer(StoreServer):
    """Pass `fsync=True` to measure; tests do without it. `settings` are postgresql.conf's."""

    stop_signal = signal.SIGINT  # "Fast" shutdown, which does not wait for clients to leave.

    def __init__(self, *, fsync=False, **settings):
        super().__init__()
        self._password = secrets.token_hex(12)
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 300,
            "fsync": "on" if fsync else "off",
            **settings,
        }
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self._run_as = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def url(self, database="postgres"):
        return f"postgresql://flue:{self._password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, template="template1"):
        """Return the URL of a new, empty database."""
        name = f"test_{secrets.token_hex(6)}"
        query(self.url(), f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    @contextmanager
    def ledger(self):
        """The URL of a new database that is migrated already, which saves its processes that work."""
        url = self.create_database(self._migrated)
        yield url
        self.drop_database(url)

    @functools.cached_property
    def _migrated(self):
        url = self.create_database()
        with ThreadPoolExecutor(1) as thread:  # This one may have an event loop running.
            thread.submit(startup.migrate, Settings.model_construct(database_url=url)).result()
        return urlsplit(url).path[1:]

    def drop_database(self, url):
        query(self.url(), f"DROP DATABASE {urlsplit(url).path[1:]} WITH (FORCE)")

    def drop_connections(self, url):
        """End every session on that database, as a failover would."""
        sessions = f"pg_stat_activity WHERE datname = '{urlsplit(url).path[1:]}'"
        query(self.url(), f"SELECT pg_terminate_backend(pid) FROM {sessions}")

    def standby(self, port=None):
        """Start a streaming replica, and wait until this server's commits wait for it. Close it yourself."""
        replica = PostgresServer(**{**self._settings, "fsync": self._settings["fsync"] == "on"})
        replica.port = port or replica.port
        replica._password, replica._settings["port"] = self._password, replica.port
        name = f"standby_{replica.port}"
        replica._settings["cluster_name"] = name
        copy = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        try:
            replica._run("pg_basebackup", f"--dbname={self.url()}", *copy)
            replica.start()
            self._configure("synchronous_standby_names", name)
            in_step = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"
            until(lambda: query(self.url(), in_step), "the standby to catch up")
            # Once this commit is answered, the standby has all those from before the setting too.
            query(self.url(), "SELECT pg_logical_emit_message(true, 'standby', '')::text")
        except BaseException:
            replica.close()
            raise
        return replica

    def promote(self):
        """Make a standby the primary. It has no standby of its own to wait for."""
        self._configure("synchronous_standby_names", "")
        assert query(self.url(), "SELECT pg_promote()") == [(True,)]

    def set_read_only(self, is_read_only):
        """Open sessions follow, as they do when a hosted primary is demoted."""
        self._configure("default_transaction_read_only", "on" if is_read_only else "off")

    def _configure(self, name, value):
        query(self.url(), f"ALTER SYSTEM SET {name} = '{value}'")
        query(self.url(), "SELECT pg_reload_conf()")
        until(lambda: query(self.url(), f"SHOW {name}") == [(value,)])

    def start(self):
        if not (self.directory / "data").exists():
            self._initialise()
        return super().start()

    def _initialise(self):
        password_file = self.directory / "password"
        password_file.write_text(self._password)
        password_file.chmod(0o644)  # The folder is private; the server's user must read this.
        # SCRAM would cost each connection several milliseconds of hashing.
        options = ["--username=flue", "--pwfile=password", "--auth=md5", "--encoding=UTF8"]
        self._run("initdb", "--pgdata=data", "--no-locale", "--no-sync", *options)

    def _run(self, program, *arguments):
        subprocess.run(
            [_programs() / program, *arguments],
            cwd=self.directory,
            stdout=subprocess.DEVNULL,
            check=True,
            **self._run_as,
        )

    def _command(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        return [_programs() / "postgres", "-D", "data", *settings]

    def _answers(self):
        try:
            return query(self.url(), "SELECT 1")
        except (OSError, asyncpg.PostgresError):
            return False


def _programs():
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    # Debian and Ubuntu keep the server's programs off PATH.
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    assert installed, "PostgreSQL's initdb is not on PATH. ./ops/test installs it."
    return installed[-1].parent
