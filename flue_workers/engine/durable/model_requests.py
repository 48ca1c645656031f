"""A nested agent's model requests: each is stored, paid for once, and tried again through an outage."""

import logging
import time
from contextlib import suppress
from contextvars import ContextVar
from itertools import count
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, ModelFallback
from pydantic_ai.durable_exec import JSON_CODEC
from pydantic_ai.messages import ModelResponse

from flue_workers.conversation.encoding import Json
from flue_workers.conversation.usage import Usage
from flue_workers.engine.agent.spending import estimated
from flue_workers.engine.attempt.context import AttemptContext
from flue_workers.engine.durable import records, shared_usage, spending
from flue_workers.engine.durable.backend import Unit
from flue_workers.engine.instance.scope import Scope
from flue_workers.engine.providers import backoff, failures
from flue_workers.engine.providers.guard import Guard, Request
from flue_workers.engine.providers.silence import SilenceWatch
from flue_workers.engine.workflows import timers

log = logging.getLogger(__name__)

#: Set while a request is sent. Pydantic AI also asks for a wrapper around a model that sends nothing.
current_guard: ContextVar[Guard | None] = ContextVar("nested_guard", default=None)


class ProviderUnavailable(Exception):
    """The stored outcome of a try that is followed by another."""

    def __init__(self, summary: str, pause: float, took: float) -> None:
        super().__init__(summary)
        self.pause = pause
        self.took = took


async def request(scope: Scope, key: str, name: str, unit: Unit) -> Any:
    attempt, ctx = spending.attempt_of(scope), unit.ctx
    assert ctx is not None
    value = await _through_outages(scope, key, name, unit, ctx)
    if await spending.count(attempt, key, value["bill"]):
        await spending.check_budgets(attempt, needs_more=False)
    if value["isReported"]:
        shared_usage.mark_counted(ctx.usage, Usage(**value["bill"]["usage"]))
    return value["result"]


async def _through_outages(scope: Scope, key: str, name: str, unit: Unit, ctx: RunContext[Any]) -> Json:
    """Each failed try has a record, so that neither a crash nor parking starts `retry_for` again."""
    attempt = spending.attempt_of(scope)
    time_left, tries = attempt.definition.retry_for, count()

    async def produce() -> Json:
        await spending.check_budgets(attempt, needs_more=True)
        began = time.monotonic()
        try:
            return _priced(scope, ctx, await _guarded(attempt, unit))
        except Exception as error:
            took, transient = time.monotonic() - began, failures.transient_errors(error)
            if not transient or _falls_back(ctx):
                raise
            if (pause := backoff.pause_after(transient, retries, time_left - took)) is None:
                raise
            summary = failures.summary(transient[-1])
            log.warning("The request of %s will be tried again in %.1f s: %s.", name, pause, summary)
            raise ProviderUnavailable(summary, pause, took) from error

    while True:
        retries = next(tries)
        try:
            return await records.stored(scope, key, name, produce, failure_key=f"{key}.{retries}")
        except ProviderUnavailable as failure:
            pause, time_left = failure.pause, time_left - failure.took - failure.pause
        if f"{key}.{retries + 1}" not in scope.log.steps:
            await timers.pause(scope, f"{key}.{retries}", name, pause)


async def _guarded(attempt: AttemptContext, unit: Unit) -> Any:
    """Send the request under the rate limits and the `stall_timeout` of the enclosing agent."""
    runtime, silence = attempt.runtime, SilenceWatch(attempt.definition.stall_timeout)
    sent: list[Request] = []
    guard = Guard(runtime.models.transports, runtime.rate_limits, silence, {}, sent.append, sees_events=False)
    token = current_guard.set(guard)
    try:
        async with silence.watching():
            result = await unit.body()
    finally:
        current_guard.reset(token)
    if sent and sent[-1].was_cut_off:
        raise failures.StreamCutOff
    return result


def _falls_back(ctx: RunContext[Any]) -> bool:
    """That capability must see the error at once, to move on to its next model."""
    capabilities: list[AbstractCapability[Any]] = []
    if ctx.root_capability is not None:
        ctx.root_capability.apply(capabilities.append)
    return any(isinstance(each, ModelFallback) for each in capabilities)


def _priced(scope: Scope, ctx: RunContext[Any], result: Json) -> Json:
    # A streamed request's result may hold its response beside other facts.
    response: ModelResponse = JSON_CODEC.load(ModelResponse, result.get("response", result))
    usage = response.usage
    if is_reported := bool(usage.input_tokens or usage.output_tokens):
        cost = usage.cost
        if cost is None and response.model_name:
            with suppress(LookupError, ValueError):
                cost = response.cost().total_price
        spent = Usage(1, usage.input_tokens, usage.output_tokens, float(cost or 0), int(cost is None))
    else:
        spent = estimated(ctx.model, ctx.messages, response.text or "")
    billed = spending.bill(scope, spent, response.model_name or "")
    return {"result": result, "bill": billed, "isReported": is_reported}
