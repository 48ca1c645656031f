"""What a running deployment holds: memory, dead rows, tables, indexes and Redis keys."""

import redis

from ops.benchmarks.load.resources import pss_mb
from ops.benchmarks.load.turn import Json
from ops.benchmarks.systems import System
from tests.support import query

_TABLES = """
    SELECT substr(relname, 6), n_dead_tup, autovacuum_count, pg_table_size(relid), pg_indexes_size(relid)
    FROM pg_stat_user_tables ORDER BY 1
"""
#: The indexes that hold only unfinished work, and so must not grow with the history.
_QUEUE_INDEXES = """
    SELECT sum(pg_relation_size(indexrelid))::bigint FROM pg_index
    WHERE pg_get_expr(indpred, indrelid) ~ 'status|deadline|resend_at|wake_at|due_at|answer|indexed_at'
"""
_UNSETTLED = " + ".join(
    f"(SELECT count(*) FROM flue_submissions WHERE status = '{status}')"
    for status in ("queued", "ready", "running", "waiting")
)


def levels(system: System) -> Json:
    """What must stop growing."""
    url = system.cluster.database_url
    with redis.Redis.from_url(system.cluster.redis_url) as client:
        keys = client.dbsize()
    return {
        "pss_mb": pss_mb(system.pids),
        "dead_rows": {name: dead for name, dead, *_ in query(url, _TABLES) if dead},
        "queue_index_mb": _mb(query(url, _QUEUE_INDEXES)[0][0]),
        "unsettled": query(url, f"SELECT {_UNSETTLED}")[0][0],
        "redis_keys": keys,
    }


def sizes(system: System) -> Json:
    """What grows with the history, for the tables of a megabyte or more."""
    tables = [row for row in query(system.cluster.database_url, _TABLES) if row[3] >= 2**20]
    return {
        "table_mb": {name: _mb(size) for name, _, _, size, _ in tables},
        "index_mb": {name: _mb(size) for name, *_, size in tables},
        "autovacuums": {name: count for name, _, count, *_ in tables},
    }


def _mb(size: int) -> float:
    return round(size / 2**20, 1)
