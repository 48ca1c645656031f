"""Sends many messages without following their replies, and watches the ledger instead."""

import asyncio
import time
import uuid
from typing import Any

import aiohttp

from ops.benchmarks.load.client import http_session
from ops.benchmarks.load.turn import Json
from ops.benchmarks.systems import System
from tests.support import query

_SENDERS = 16
_TIME_LIMIT = 600


async def send(system: System, count: int, body: Json, agent: str = "probe", tenant: str = "default") -> None:
    """Post the same body to that many new instances."""
    batch, numbers = uuid.uuid4().hex, iter(range(count))

    async def keep_sending(http: aiohttp.ClientSession) -> None:
        for number in numbers:
            url = f"{system.url}/agents/{agent}/{batch}-{number}"
            async with http.post(url, json=body, headers={"Tenant": tenant}) as response:
                await response.read()

    async with http_session() as http:
        await asyncio.gather(*(keep_sending(http) for _ in range(_SENDERS)))


def message(text: str) -> Json:
    return {"kind": "user", "body": text}


async def run_workflow(http: aiohttp.ClientSession, system: System, name: str, given: Any) -> Any:
    """Start a run in a new instance, and give its output."""
    url = f"{system.url}/agents/{name}/{uuid.uuid4().hex}/run"
    async with http.post(url, params={"timeout": _TIME_LIMIT}, json={"input": given}) as response:
        return (await response.json()).get("output")


def value(system: System, sql: str) -> Any:
    return query(system.cluster.database_url, sql)[0][0]


async def until_none(system: System, condition: str) -> None:
    """Wait until no submission meets the SQL condition."""
    sql, began = f"SELECT EXISTS (SELECT FROM flue_submissions WHERE {condition})", time.monotonic()
    while await asyncio.to_thread(value, system, sql):
        if time.monotonic() - began > _TIME_LIMIT:
            raise SystemExit(f"Some submissions still have {condition}.")
        await asyncio.sleep(0.5)


async def until_completed(system: System) -> None:
    await until_none(system, "status <> 'settled'")
    if value(system, "SELECT count(*) FROM flue_submissions WHERE outcome <> 'completed'"):
        raise SystemExit("Some submissions did not complete.")


async def complete(
    system: System, count: int, text: str, tenant: str = "default", agent: str = "probe"
) -> None:
    await send(system, count, message(text), agent, tenant)
    await until_completed(system)
