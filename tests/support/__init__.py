"""Real stores, real processes and a scripted model, for tests, fault runs and benchmarks.

Everything here is a plain class that works outside pytest, listens on loopback only, and cleans
up as a context manager. `tests/conftest.py` wraps the classes in fixtures:

    database_url     an empty database; the test runs on SQLite and again on PostgreSQL
    postgres_url     an empty PostgreSQL database; `sqlite_url` likewise
    postgres_server  the session's `PostgresServer`; make your own if you mean to stop it
    redis_url        an empty Redis that belongs to this test; `redis_server` is its `RedisServer`
    model            the session's `ScriptedModel`; `tag` is a fresh name to count requests under
    make_cluster     `make_cluster(app="examples/probe.py", **options)`: a `Cluster` on a
                     migrated database, `redis_url` and `model`, with no process started yet
    open_cluster     the same as a context manager with a Redis of its own, for a shared fixture
    module_cluster   a running API and worker that a test module shares; it may set `APP` and `TOKEN`

A test over real processes reads like this:

    def test_a_reply_survives_its_worker(make_cluster, model, tag):
        cluster = make_cluster(env={"FLUE_LEASE": "1"}).start(workers=1)
        chat = cluster.conversation("probe")
        receipt = chat.send(f"tokens=6 hold=3:1 tag={tag}")
        chat.wait_for_text("w2")
        cluster.workers[0].kill()
        cluster.worker()
        assert chat.wait(receipt)["outcome"] == "completed"
        assert chat.text() == words(6)

The modules, each with the details in its own docstrings:

    cluster       `Cluster`: start, api, worker, dev, spawn, run, conversation
    process       `Process`: kill, terminate, freeze, thaw, children, wait, log
    launcher      forks those processes from one interpreter that has the libraries loaded
    conversation  `Conversation`: send, wait, ask, history, text, updates, abort, submission
    model         `ScriptedModel`: calls, release, queue; `script` lists the prompt's directives
    replies       `Raw`, `chat_stream`, `sse`, `HOLD`: exact replies for odd cases
    postgres, redis_server   start, stop, kill, restart, freeze, thaw; create_database, ledger; flush
    proxy         `Proxy`: cut, restore, drop_connections, swallow_replies
    sql           `query(url, statement)` on either database
    waiting       `until(predicate)` and `async_until(predicate)`
"""

from tests.support.cluster import PROBE, ROOT, Cluster
from tests.support.conversation import Conversation, http
from tests.support.model import ScriptedModel
from tests.support.ports import free_port
from tests.support.postgres import PostgresServer
from tests.support.process import Process, is_running
from tests.support.proxy import Proxy
from tests.support.redis_server import RedisServer
from tests.support.replies import HOLD, Raw, chat_stream, sse
from tests.support.script import words
from tests.support.sql import query
from tests.support.waiting import async_until, until

__all__ = [
    "HOLD",
    "PROBE",
    "ROOT",
    "Cluster",
    "Conversation",
    "PostgresServer",
    "Process",
    "Proxy",
    "Raw",
    "RedisServer",
    "ScriptedModel",
    "async_until",
    "chat_stream",
    "free_port",
    "http",
    "is_running",
    "query",
    "sse",
    "until",
    "words",
]
