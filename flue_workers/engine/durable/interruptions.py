"""What a served agent's model is told of a cut-off tool call, when a nested agent had been at work in it."""

from flue_workers.conversation.closing import INTERRUPTED
from flue_workers.conversation.encoding import Json, dumps, loads
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.durable import records, spending


async def interruption_report(reply: ReplyContext, call_id: str) -> str:
    """Nothing will replay the call, so this also counts any usage that the crash left uncounted."""
    await reply.step_log.load()
    calls: dict[str, Json] = {}
    for step in records.all_in(reply.step_log):
        if step.outcome == "failed" or not isinstance(value := step.value, dict):
            continue
        if "bill" in value:
            await spending.count(reply, step.key, value["bill"])
        elif value.get("within") == call_id:
            ended = reply.step_log.steps.get(value["key"])
            status = "interrupted" if ended is None else ended.outcome
            # Arguments and results stay out, because clients see this text too.
            calls[value["key"]] = {"agent": value["agent"], "tool": value["tool"], "status": status}
    return dumps(loads(INTERRUPTED) | {"nestedCalls": list(calls.values())}) if calls else INTERRUPTED
