"""A lead that splits a question among researchers, who work in parallel as its children.

    MODEL=openai:gpt-6.1-sol flue-workers dev examples/research_team.py
    flue-workers chat http://127.0.0.1:8000/agents/lead/demo

MODEL is any Pydantic AI model name. Without it, an offline stand-in answers.
"""

import json
import os
import sys
from collections.abc import AsyncIterator

from pydantic_ai import Agent, ModelMessage, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel

from flue_workers import App

LIBRARY = {
    "celery": "Celery is a task queue for Python. Its workers take jobs from a broker.",
    "postgresql": "PostgreSQL is a relational database. A committed transaction survives a crash.",
    "redis": "Redis is an in-memory data store. It also carries messages between processes.",
}

STAND_IN = (
    "I am an offline stand-in, not a language model. Try 'Compare Celery, Redis and PostgreSQL'. "
    "For a real model, start me with MODEL=provider:name."
)


async def stand_in(messages: list[ModelMessage], info: AgentInfo) -> AsyncIterator[str | DeltaToolCalls]:
    """Make one call for each known topic and repeat the results, so that the example runs with no key."""
    parts = messages[-1].parts
    if results := [str(part.content) for part in parts if isinstance(part, ToolReturnPart)]:
        yield "\n".join(results)
    elif topics := [topic for topic in LIBRARY if topic in str(getattr(parts[-1], "content", "")).lower()]:
        is_lead = any(tool.name == "delegate" for tool in info.function_tools)
        yield {
            index: DeltaToolCall("delegate", json.dumps({"agent": "researcher", "task": f"What is {topic}?"}))
            if is_lead
            else DeltaToolCall("look_up", json.dumps({"topic": topic}))
            for index, topic in enumerate(topics)
        }
    else:
        yield STAND_IN


if not (model_name := os.environ.get("MODEL")):
    print("MODEL is not set, so an offline stand-in answers. Try MODEL=openai:gpt-6.1-sol.", file=sys.stderr)
model = model_name or FunctionModel(stream_function=stand_in, model_name="offline-stand-in")

lead = Agent(
    model,
    instructions="Split the question into topics, delegate them all in one turn, and combine the answers.",
)
researcher = Agent(
    model,
    # The lead's model reads this when it chooses whom to ask.
    description="Looks up one topic in the library.",
    instructions="Answer in two sentences, from the library alone.",
)


@researcher.tool_plain(metadata={"on_interrupt": "rerun"})
def look_up(topic: str) -> str:
    """Read the library's entry on a topic."""
    return LIBRARY.get(topic.strip().lower(), f"No such entry. The library covers: {', '.join(LIBRARY)}.")


app = App()
app.agent("lead", lead, delegates=["researcher"], timeout=600)
app.agent("researcher", researcher, parents=["lead"], timeout=120)
