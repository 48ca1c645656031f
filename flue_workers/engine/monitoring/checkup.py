"""What `flue-workers doctor` checks. It changes nothing, and calls no model."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from datetime import date
from typing import Literal, NamedTuple

from pydantic_ai.models import Model, infer_model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from flue_workers.app import App
from flue_workers.coordination import health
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
        yield Finding("ledger", "ok", f"{database.location} answers. {database.notice or ''}".strip())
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
        link = RedisLink(settings.required_redis_url(), settings.redis_prefix, quiet=True)
    except SetupError as error:
        yield _problem("redis", error)
        return
    try:
        await link.ask("PING")
        await health.check(link)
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
        yield _problem("redis", error, _redis_cure(error, link))
    finally:
        await link.close()


def _redis_cure(failure: RedisUnavailable, link: RedisLink) -> str:
    if "ACL" in failure.cause:
        return f"These rules work: {health.acl_rules(link)}"
    if "maxmemory" in failure.cause:
        return "Raise maxmemory, or free some."
    if "read-only" in failure.cause:
        return "Point FLUE_REDIS_URL at the primary."
    return "Start it, or correct FLUE_REDIS_URL."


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
            yield from (_check_retirement(name, member) for member in _members(model))


def _members(model: Model) -> list[Model]:
    if isinstance(model, FallbackModel):
        return [member for each in model.models for member in _members(each)]
    return _members(model.wrapped) if isinstance(model, WrapperModel) else [model]


def _check_retirement(agent: str, model: Model) -> Finding:
    configured = f"{agent}: {model.model_name} is configured. It was not called."
    if (deprecation := model.profile.get("deprecation")) is None:
        return Finding("models", "ok", configured)
    retires_on = deprecation.retirement_date
    cure = f"Its provider suggests {deprecation.replacement}. " if deprecation.replacement else ""
    cure += f"See {deprecation.source_url}"
    if retires_on and retires_on <= date.today():
        return _problem("models", f"{agent}: {model.model_name} was retired on {retires_on}", cure)
    fate = f"retires on {retires_on}" if retires_on else "is deprecated"
    return Finding("models", "ok", f"{configured} It {fate}. {cure}")
