"""The outside programs that a deployment puts around Flue Workers. Each skips the test if it is missing."""

import os
import pwd
import shutil
import socket
from contextlib import suppress
from urllib.parse import quote, urlsplit

import pytest

from tests.support import ROOT, PostgresServer, RedisServer
from tests.support.store_server import StoreServer

PASSWORD = "p@ss/w:rd#?%"
QUOTED_PASSWORD = quote(PASSWORD, safe="")


def program(name):
    places = [os.environ["PATH"], "/usr/sbin", str(ROOT / ".tools/valkey/bin")]
    return shutil.which(name, path=os.pathsep.join(places)) or pytest.skip(f"{name} is not installed.")


class _Listener(StoreServer):
    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


class PgBouncer(_Listener):
    """Pools by transaction, over so few sessions that clients must share them."""

    def __init__(self, database_url):
        self._program = program("pgbouncer")
        super().__init__()
        target = urlsplit(database_url)
        self.url = database_url.replace(f":{target.port}/", f":{self.port}/")
        (self.directory / "users").write_text(f'"{target.username}" "{target.password}"\n')
        (self.directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={target.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        if os.geteuid() == 0:  # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self._run_as = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def _command(self):
        return [self._program, "pgbouncer.ini"]

    def stop(self):
        self.kill()  # Newer versions wait for their clients to leave.


class Nginx(_Listener):
    def __init__(self, location):
        self._program = program("nginx")
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        folders = " ".join(
            f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (self.directory / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            f"http {{ access_log off; {folders} server {{ listen 127.0.0.1:{self.port};\n{location}}} }}"
        )

    def _command(self):
        return [self._program, "-p", self.directory, "-c", "nginx.conf", "-e", "stderr"]


class TlsRedis(_Listener):
    """Speaks only TLS, and wants `PASSWORD`."""

    def __init__(self, certificate):
        super().__init__()
        certificate.private_key_and_cert_chain_pem.write_to_path(self.directory / "server.pem")

    def _command(self):
        return [
            *(shutil.which("redis-server") or program("valkey-server"), "--bind", "127.0.0.1", "--save", ""),
            *("--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"),
            *("--tls-cert-file", "server.pem", "--tls-key-file", "server.pem", "--requirepass", PASSWORD),
        ]


def tls_postgres(certificate):
    postgres = PostgresServer(ssl="on", ssl_cert_file="../server.pem", ssl_key_file="../server.pem")
    pem, owner = postgres.directory / "server.pem", postgres.directory.stat()
    certificate.private_key_and_cert_chain_pem.write_to_path(pem)
    pem.chmod(0o600)
    os.chown(pem, owner.st_uid, owner.st_gid)
    return postgres


class Sentinel(_Listener):
    """Watches `primary` under the name `main`. The primary wants `PASSWORD`, and the Sentinel its own."""

    def __init__(self, primary, password, authority=None):
        super().__init__()
        port = f"port {self.port}"
        if authority:  # The file that vouches for a `TlsRedis`, whose certificate the Sentinel shares.
            pem = primary.directory / "server.pem"
            port = f"port 0\ntls-{port}\ntls-cert-file {pem}\ntls-key-file {pem}\ntls-auth-clients no"
            port += f"\ntls-replication yes\ntls-ca-cert-file {authority}"
        (self.directory / "sentinel.conf").write_text(
            f"bind 127.0.0.1\n{port}\nrequirepass {password}\n"
            f'sentinel monitor main 127.0.0.1 {primary.port} 1\nsentinel auth-pass main "{PASSWORD}"\n'
            "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 2000\n"
        )

    def _command(self):
        return [shutil.which("redis-server") or program("valkey-server"), "sentinel.conf", "--sentinel"]


class Valkey(RedisServer):
    def _command(self):
        return [program("valkey-server"), *super()._command()[1:]]
