"""Times each feature through its HTTP interface, on the aged ledger and with large inputs."""

import asyncio
import base64
import json
import random
import statistics
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import aiohttp

from ops.benchmarks.load import bulk
from ops.benchmarks.load.scenarios import spread
from ops.benchmarks.load.turn import Json
from ops.benchmarks.soak.deployment import Deployment
from ops.benchmarks.soak.population import HEAVY_USER, TENANTS, VOCABULARY, Owner, owner_of, sentence

#: PostgreSQL may switch to a generic plan after five runs of a statement.
_READS = 9
CHILDREN, WEBHOOKS = 2000, 1000
_RETENTION_SECONDS = 10


class Timer:
    def __init__(self, http: aiohttp.ClientSession, url: str) -> None:
        self._http, self._url = http, url
        #: The last answer, parsed if it is JSON.
        self.body: Any = None

    async def read(self, feature: str, path: str, is_right: Callable[[Any], object] = bool) -> Json:
        return await self.call(feature, "GET", path, is_right, times=_READS)

    async def call(
        self,
        feature: str,
        method: str,
        path: str,
        is_right: Callable[[Any], object],
        sent: Json | None = None,
        times: int = 1,
    ) -> Json:
        took, right = [], 0
        data, headers = sent and json.dumps(sent), {"Content-Type": "application/json"}
        for _ in range(times):
            began = time.perf_counter()
            async with self._http.request(
                method, self._url + path, data=data, headers=headers, raise_for_status=False
            ) as response:
                raw = await response.read()
            took.append(1000 * (time.perf_counter() - began))
            self.body = json.loads(raw) if response.content_type == "application/json" else raw
            right += response.ok and bool(is_right(self.body))
        figures = {"ms": round(statistics.median(took), 1), "slowest_ms": round(max(took), 1)}
        return {"feature": feature, **figures, "count": times, "ok": right}


def _has(field: str) -> Callable[[Json], object]:
    return lambda body: body[field]


def _lacks(field: str) -> Callable[[Json], object]:
    return lambda body: not body[field]


def _completed(body: Json) -> bool:
    return body.get("outcome") == "completed"


async def operator_pages(deployment: Deployment) -> AsyncIterator[Json]:
    async with deployment.operator() as http:
        timer = Timer(http, deployment.system.url)
        for whose, tenant in (("all tenants", ""), ("one tenant", f"tenant={TENANTS[1]}&")):
            for kind in ("instances", "submissions"):
                for what, query, is_right in (
                    ("newest", "", _has(kind)),
                    ("failed", "outcome=failed", _has(kind)),
                    ("running", "status=running", _lacks(kind)),
                    ("of an unused agent", "agent=unused", _lacks(kind)),
                    ("with a word that all have", "search=w1", _has(kind)),
                    ("with a common word", f"search={VOCABULARY[50]}", _has(kind)),
                    ("with a rare word", f"search={VOCABULARY[5000]}", _has(kind)),
                    ("with a common and a unique word", "search=w1+order1x", _has(kind)),
                    ("with a one-letter prefix", "search=b", _has(kind)),
                ):
                    yield await timer.read(
                        f"{kind} {what}, {whose}", f"/admin/{kind}?{tenant}{query}", is_right
                    )
            for page, field in (("failures", "groups"), ("overview", "series"), ("usage", "days")):
                yield await timer.read(f"{page}, {whose}", f"/admin/{page}?{tenant}", _has(field))
        yield await timer.read("tenants", "/admin/tenants", _has("tenants"))
        yield await timer.read("metrics", "/metrics", lambda body: b"flue_workers 1" in body)


async def conversation_lists(deployment: Deployment) -> AsyncIterator[Json]:
    for who, owner in (("a heavy user", owner_of(0)), ("a user who left long ago", owner_of(2))):
        async with owner.session() as http:
            timer = Timer(http, deployment.system.url)
            yield await timer.read(f"conversations of {who}", "/conversations", _has("conversations"))
    async with owner.session() as http:
        del http.headers["User"]
        timer = Timer(http, deployment.system.url)
        yield await timer.read("conversations that nobody owns", "/conversations", _lacks("conversations"))


async def large_inputs(deployment: Deployment) -> AsyncIterator[Json]:
    chance, url = random.Random(0), deployment.system.url
    text = " ".join(sentence(chance) for _ in range(12_000))[: 2**20]
    image = chance.randbytes(10 * 2**20)
    attachment = {"type": "file", "mimeType": "image/png", "data": base64.b64encode(image).decode()}
    async with Owner("large", "ada").session() as http, deployment.operator() as operator:
        user, staff = Timer(http, url), Timer(operator, url)
        for what, message in (
            ("a 1 MiB message", bulk.message(f"{text} tokens=3")),
            ("a 10 MiB image", bulk.message("tokens=3") | {"attachments": [attachment]}),
        ):
            path = f"/agents/probe/{uuid.uuid4().hex}"
            yield await user.call(f"reply to {what}", "POST", f"{path}/run", _completed, message)
            submission, short = user.body["submissionId"], bulk.message("tokens=3")
            yield await user.call(f"reply after {what}", "POST", f"{path}/run", _completed, short, times=3)
            yield await user.read(f"history with {what}", path, _has("messages"))
            parts = user.body["messages"][0]["parts"]
            yield await staff.read(
                f"timeline of {what}", f"/admin/submissions/{submission}", _has("attempts")
            )
            export = f"/admin/instances/{staff.body['uid']}/export"
            yield await staff.read(f"export with {what}", export, _has("modelMessages"))
        yield await user.read("download of 10 MiB", f"{path}/attachments/{parts[-1]['id']}", image.__eq__)
        for edits, entries in ((200, 1), (20, 15_000)):
            yield await user.call(
                f"{edits} edits of a state with {entries} entries",
                "POST",
                f"/agents/editor/{uuid.uuid4().hex}/run",
                lambda body: body.get("output") == edits,  # noqa: B023
                {"input": [edits, entries]},
            )


async def big_tree(deployment: Deployment) -> AsyncIterator[Json]:
    url, path = deployment.system.url, f"/agents/triage/{uuid.uuid4().hex}"
    async with Owner("tree", "ada").session() as http, deployment.operator() as operator:
        user, staff = Timer(http, url), Timer(operator, url)
        of = f"of a run with {CHILDREN} children"
        yield await user.call(
            f"output {of}",
            "POST",
            f"{path}/run?timeout=600",
            lambda body: body.get("output") == CHILDREN,
            {"input": CHILDREN},
        )
        submission = user.body["submissionId"]
        yield await user.read(f"status {of}", f"{path}/submissions/{submission}", _completed)
        yield await user.read(f"children {of}", f"{path}/children", _has("children"))
        yield await user.read(f"approvals {of}", f"{path}/approvals", _lacks("approvals"))
        yield await staff.read(f"timeline {of}", f"/admin/submissions/{submission}", _has("attempts"))
        yield await staff.read(f"tree {of}", f"/admin/instances/{staff.body['uid']}/tree", _has("instances"))
        yield await user.call(f"deletion {of}", "DELETE", path, _has("deleted"))


async def webhooks(deployment: Deployment) -> AsyncIterator[Json]:
    """From each settlement of a burst until its webhook arrives."""
    system, delays = deployment.system, deployment.webhook_delays
    await _until_delivered(deployment)
    delays.clear()
    await bulk.send(system, WEBHOOKS, bulk.message("tokens=3"), tenant="webhooks")
    await bulk.until_none(system, "status IN ('ready', 'running', 'waiting') AND seq IS NOT NULL")
    await _until_delivered(deployment)
    figures = {"delay_ms": spread(delays.values()), "count": WEBHOOKS, "ok": len(delays)}
    yield {"feature": f"webhooks of a burst of {WEBHOOKS}"} | figures


async def _until_delivered(deployment: Deployment) -> None:
    async with asyncio.timeout(120):
        while await asyncio.to_thread(bulk.value, deployment.system, "SELECT count(*) FROM flue_deliveries"):
            await asyncio.sleep(0.5)


async def erasure(deployment: Deployment) -> AsyncIterator[Json]:
    async with deployment.operator() as http:
        http.headers["Flue-Tenant"] = TENANTS[0]
        timer = Timer(http, deployment.system.url)
        for who, user in (("a user", owner_of(42).user), ("a heavy user", HEAVY_USER)):
            timing = await timer.call(
                f"erasure of {who}", "DELETE", f"/admin/users/{user}", _has("conversations")
            )
            yield timing | {"conversations": timer.body.get("conversations")}


async def retention(deployment: Deployment) -> AsyncIterator[Json]:
    """Turns retention on, with every aged conversation past its time."""

    async def left() -> tuple[int, float]:
        sql = "SELECT count(*) FROM flue_instances"
        return await asyncio.to_thread(bulk.value, deployment.system, sql), time.perf_counter()

    await asyncio.to_thread(deployment.restart, FLUE_RETENTION_DAYS=str(10 / 86_400))
    await asyncio.sleep(3)
    before, began = await left()
    await asyncio.sleep(_RETENTION_SECONDS)
    after, ended = await left()
    rate = round((before - after) / (ended - began))
    yield {"feature": "retention", "conversations_per_s": rate, "count": 1, "ok": int(after < before)}


#: The last two delete aged conversations.
GROUPS = (operator_pages, conversation_lists, large_inputs, big_tree, webhooks, erasure, retention)


def features(deployment: Deployment) -> Iterator[Json]:
    async def timings(group: Callable[[Deployment], AsyncIterator[Json]]) -> list[Json]:
        return [each async for each in group(deployment)]

    for group in GROUPS:
        yield from asyncio.run(timings(group))
