"""The probe app, with an agent that compacts its history every 40 turns."""

from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import ModelMessage

from examples.probe import app, probe


async def compact_if_long(ctx: RunContext[None], messages: list[ModelMessage]) -> list[ModelMessage]:
    """A threshold in tokens would never be reached, since the scripted model always reports ten."""
    if len(messages) > 80:
        ctx.request_compaction()
    return messages


app.agent("compacting", Agent(probe.model, capabilities=[ProcessHistory(compact_if_long)]))
