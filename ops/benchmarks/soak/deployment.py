"""An API replica and a worker on an aged ledger, with an endpoint for their webhooks."""

import asyncio
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

import aiohttp
import redis

from ops.benchmarks.load.client import http_session
from ops.benchmarks.load.turn import Json
from ops.benchmarks.soak.ageing import age
from ops.benchmarks.soak.recording import record
from ops.benchmarks.systems import Bench, System
from tests.webhooks.endpoint import SECRET, Endpoint, Received

APP = "ops/benchmarks/soak/app.py"


@dataclass
class Deployment:
    system: System
    #: How many aged conversations there are, and what making them took.
    conversations: int
    ageing: Json
    #: By submission, the seconds from its settlement until its webhook arrived.
    webhook_delays: dict[str, float] = field(default_factory=dict)
    token: str = field(default_factory=lambda: secrets.token_hex(24))

    def operator(self) -> aiohttp.ClientSession:
        http = http_session()
        http.headers["Authorization"] = f"Bearer {self.token}"
        return http

    def restart(self, **settings: str) -> None:
        """With an empty Redis, where the next sweep would otherwise wait for the last one's pause to end."""
        _stop(self.system)
        with redis.Redis.from_url(self.system.cluster.redis_url) as client:
            client.flushdb()
        self.system.cluster.env |= settings
        self.system.start_replica()

    def hear(self, received: Received) -> tuple[int, Json, Json]:
        if (event := json.loads(received.body))["type"] == "submission.settled":
            delay = time.time() - datetime.fromisoformat(event["timestamp"]).timestamp()
            self.webhook_delays.setdefault(event["data"]["submissionId"], delay)
        return 200, {}, {}


@contextmanager
def aged_deployment(bench: Bench, submissions: int) -> Iterator[Deployment]:
    with bench.ours(app=APP) as system:
        recordings = asyncio.run(record(system))
        _stop(system)
        deployment = Deployment(system, *age(system, recordings, submissions))
        with Endpoint(deployment.hear) as endpoint:
            deployment.restart(
                FLUE_TOKEN=deployment.token, FLUE_WEBHOOK_URLS=endpoint.url, FLUE_WEBHOOK_SECRET=SECRET
            )
            yield deployment


def _stop(system: System) -> None:
    while system.replicas:
        for process in system.replicas.popitem()[1].values():
            process.terminate()
