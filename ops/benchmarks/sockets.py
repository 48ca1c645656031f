"""What open sockets cost a replica, and how soon a delete closes a subtree of them.

    python -m ops.benchmarks.sockets [--sockets 5000] [--subtree 1000]

Every socket is on an instance of its own, which is the costliest case. The delete goes through a
second replica, and its time runs from the request until the last client has seen its socket close.
It starts its own PostgreSQL, Redis and replicas on loopback, and prints one line of JSON.
"""

import argparse
import asyncio
import json
import os
import time

import psutil
import uvloop

from flue_workers.open_files import raise_open_file_limit
from tests.sockets.client import DELETED, Client, Clients
from tests.support import ROOT, Cluster, Conversation, PostgresServer, RedisServer

AT_ONCE = 20


async def open_all(clients: Clients, instances: list[Conversation]) -> list[Client]:
    turns = asyncio.Semaphore(AT_ONCE)

    async def open_and_use(instance: Conversation) -> Client:
        async with turns:
            client: Client = await clients.open(instance)
            assert await client.call("increment") == 1
            return client

    return await asyncio.gather(*map(open_and_use, instances))


async def measure(cluster: Cluster, sockets: int, subtree: int) -> dict[str, float]:
    holder, deleter = cluster.apis
    replica, top = psutil.Process(holder.pid), cluster.conversation("team").child("member", "top")
    async with Clients() as clients:
        # The first sockets load code and fill connection pools, which is no cost of a socket's.
        await open_all(clients, [cluster.conversation("team") for _ in range(AT_ONCE)])
        cluster.conversation("team", api=deleter).request("DELETE")
        before = replica.memory_info().rss
        doomed = await open_all(clients, [top.child("member", str(number)) for number in range(subtree)])
        spared = await open_all(clients, [cluster.conversation("team") for _ in range(sockets - subtree)])
        grown = replica.memory_info().rss - before

        began = time.perf_counter()
        await asyncio.to_thread(top.via(deleter).request, "DELETE")
        closes = await asyncio.gather(*(client.closed() for client in doomed))
        took = time.perf_counter() - began
        assert set(closes) == {DELETED}
        assert all(client.is_open for client in spared)
    return {
        "sockets": sockets,
        "kb_per_socket": round(grown / sockets / 1000, 1),
        "subtree": subtree,
        "close_seconds": round(took, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sockets", type=int, default=5000, help="how many the replica holds in all")
    parser.add_argument("--subtree", type=int, default=1000, help="how many of those the delete closes")
    options = parser.parse_args()
    if not 0 < options.subtree <= options.sockets:
        parser.error("--subtree must be from 1 to --sockets")
    raise_open_file_limit()
    os.environ["PATH"] += os.pathsep + str(ROOT / ".tools/bin")
    with (
        PostgresServer() as postgres,
        RedisServer() as redis,
        Cluster(database_url=postgres.create_database(), redis_url=redis.url) as cluster,
    ):
        cluster.start(apis=2, workers=0)
        print(json.dumps(uvloop.run(measure(cluster, options.sockets, options.subtree))))


if __name__ == "__main__":
    main()
