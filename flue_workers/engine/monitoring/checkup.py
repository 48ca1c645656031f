"""What `flue-workers doctor` checks. It changes nothing, and calls no model."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from typing import Literal, NamedTuple

from pydantic_ai.models import Model, infer_model

from flue_workers.app import App
from flue_workers.coordination.link import RedisLink, RedisUnavailable
from flue_workers.engine.monitoring import trace_export
from flue_workers.engine.monitoring.metrics import DRIVE_PASSES, Metrics
from flue_workers.errors import LedgerUnavailable, SetupError
from flue_workers.ledger import migrations
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.db.database import Database
from flue_workers.ledger.reports import activity
from flue_workers.settings import Settings

_BEAT_PATIENCE = 15


class Finding(NamedTuple):
    subject: str
    verdict: Literal["ok", "problem", "skipped"]
    text: str


def _problem(subject: str, cause: object, cure: str = "") -> Finding:
    return Finding(subject, "problem", f"{' '.join(str(cause).split()).rstrip('.')}. {cure}".strip())


async def check_up(settings: Settings, app: App | None, *, is_dev: bool) -> AsyncIterator[Finding]:
    has_workers = False
    async for finding in _check_ledger(settings, app):
        has_workers |= (finding.subject, finding.verdict) == ("workers", "ok")
        yield finding
    if is_dev and not settings.redis_url:
        yield Finding("redis", "skipped", "`dev` keeps a private Redis, so it and beat cannot be checked.")
    else:
        async for finding in _check_redis(settings, has_workers):
            yield finding
    for finding in _check_models(app):
        yield finding
    try:
        if trace_export.is_wanted():
            yield Finding("traces", "ok", "They are switched on, and the exporter is installed.")
    except SetupError as error:
        yield _problem("traces", error)


async def _check_ledger(settings: Settings, app: App | None) -> AsyncIterator[Finding]:
    try:
        database = open_database(settings.required_database_url())
    except SetupError as error:
        yield _problem("ledger", error)
        return
    try:
        revision, newest = await database.read(migrations.stored_revision), migrations.REVISIONS[-1]
        yield Finding("ledger", "ok", f"{database.location} answers.")
        if revision == newest:
            yield Finding("schema", "ok", f"It is at {revision}.")
            async for finding in _check_workers(database, app):
                yield finding
        elif revision is None or revision in migrations.REVISIONS:
            yield _problem("schema", f"It is {revision or 'missing'}", "Run `flue-workers migrate`.")
        else:
            yield _problem(
                "schema", f"It is {revision}, and this release knows {newest}", "Upgrade flue-workers."
            )
    except (LedgerUnavailable, SetupError) as error:
        yield _problem("ledger", error, "Start it, or correct FLUE_DATABASE_URL.")
    finally:
        await database.close()


async def _check_workers(database: Database, app: App | None) -> AsyncIterator[Finding]:
    live = [each for each in await database.read(workers.all_workers) if each.takes_work]
    if not live:
        yield _problem("workers", "None is running", "Start one with `flue-workers worker APP`.")
        return
    yield Finding("workers", "ok", f"{len(live)} running, with {sum(each.slots for each in live)} slots.")
    queues = {name: each.queue for name, each in (app.agents if app else {}).items() if each.model_loop}
    waiting = {each.agent for each in await database.read(activity.status_counts) if each.status == "ready"}
    for agent in sorted({*queues, *waiting}):
        if not any(each.takes(agent) for each in live):
            how = (
                f"with `--queues {queues[agent]}`" if agent in queues else "that has the agent and its queue"
            )
            yield _problem("workers", f"None serves the agent {agent!r}", f"Start one {how}.")


async def _check_redis(settings: Settings, has_workers: bool) -> AsyncIterator[Finding]:
    try:
        if not settings.redis_url:
            raise SetupError("FLUE_REDIS_URL is not set. Give it a redis://, rediss:// or unix:// URL.")
        link = RedisLink(settings.redis_url, settings.redis_prefix, quiet=True)
    except SetupError as error:
        yield _problem("redis", error)
        return
    try:
        await link.ask("PING")
        yield Finding("redis", "ok", f"{link.location} answers.")
        if not has_workers:
            yield Finding("beat", "skipped", "It needs a worker.")
        elif await _drive_is_passing(Metrics(link)):
            yield Finding("beat", "ok", "Drive passes are being made.")
        else:
            cure = (
                "Check that the workers have this FLUE_REDIS_URL and FLUE_REDIS_PREFIX, and read their logs."
            )
            yield _problem("beat", f"No drive pass was seen in {_BEAT_PATIENCE} s", cure)
    except RedisUnavailable as error:
        yield _problem("redis", error, "Start it, or correct FLUE_REDIS_URL.")
    finally:
        await link.close()


async def _drive_is_passing(metrics: Metrics) -> bool:
    before, deadline = (await metrics.totals()).get((DRIVE_PASSES.name,)), time.monotonic() + _BEAT_PATIENCE
    while time.monotonic() < deadline:
        await asyncio.sleep(0.1)
        if (await metrics.totals()).get((DRIVE_PASSES.name,)) != before:
            return True
    return False


def _check_models(app: App | None) -> Iterator[Finding]:
    if app is None:
        yield Finding("models", "skipped", "Give APP to check its models' credentials.")
        return
    for name, agent in app.agents.items():
        if agent.model_loop is None:
            continue
        if (given := agent.model_loop.model) is None:
            yield _problem("models", f"The agent {name!r} has no model", "Give its Agent one.")
            continue
        try:
            model = given if isinstance(given, Model) else infer_model(given)
        except Exception as error:
            yield _problem("models", f"{name}: {error}")
        else:
            yield Finding("models", "ok", f"{name}: {model.model_name} is configured. It was not called.")
