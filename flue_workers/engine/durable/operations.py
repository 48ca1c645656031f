"""Units that run again if they are cut off: a capability's `@durable_operation`, a listing of tools."""

from typing import Any

from pydantic_ai.durable_exec import JSON_CODEC, CapabilityOperationId
from pydantic_ai.usage import RunUsage

from flue_workers.conversation.encoding import Json
from flue_workers.conversation.usage import Usage
from flue_workers.engine.durable import records, shared_usage, spending
from flue_workers.engine.durable.backend import Unit
from flue_workers.engine.instance.scope import Scope


async def operate(scope: Scope, key: str, name: str, unit: Unit) -> Any:
    ctx = unit.ctx if isinstance(unit.id, CapabilityOperationId) else None

    async def produce() -> Json:
        if ctx is None:
            return {"result": await unit.body()}
        before = shared_usage.counted_in(ctx.usage)
        result = await unit.body()
        added = JSON_CODEC.load(RunUsage, result["usage_delta"])
        spent = _not_yet_counted(added, before, shared_usage.counted_in(ctx.usage))
        return {"result": result, **({"bill": spending.bill(scope, spent, "")} if spent else {})}

    value = await records.stored(scope, key, name, produce)
    if ctx is not None and "bill" in value:
        await spending.count(spending.attempt_of(scope), key, value["bill"])
        shared_usage.mark_counted(ctx.usage, Usage(**value["bill"]["usage"]))
    return value["result"]


def _not_yet_counted(added: RunUsage, before: Usage, after: Usage) -> Usage | None:
    """What an operation spent, as on a summary. Runs that share its counter added to that meanwhile."""
    input_tokens = max(0, added.input_tokens - after.input_tokens + before.input_tokens)
    output_tokens = max(0, added.output_tokens - after.output_tokens + before.output_tokens)
    if not input_tokens + output_tokens:
        return None
    cost = max(0, float(added.cost or 0) - after.cost + before.cost)
    return Usage(1, input_tokens, output_tokens, cost, int(added.cost is None))
