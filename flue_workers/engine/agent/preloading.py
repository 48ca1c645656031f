"""Does once, before a worker forks, what each of its processes would otherwise do in its first attempt."""

import asyncio
import os
from collections.abc import AsyncIterator
from operator import attrgetter

from pydantic_ai import Agent
from pydantic_ai.models.function import FunctionModel

from flue_workers.app import App
from flue_workers.conversation.model_messages import dump_message, load_message
from flue_workers.engine.agent.spending import estimated
from flue_workers.engine.monitoring import trace_export

#: For each kind of model, the part of its SDK that is imported on first use.
_SDK_RESOURCES = {
    "OpenAIChatModel": attrgetter("client.chat.completions"),
    "OpenAIResponsesModel": attrgetter("client.responses"),
    "AnthropicModel": attrgetter("client.beta.messages"),
}


def preload(app: App) -> None:
    """Opens no connection, starts no thread and runs none of the app's code."""
    app.check()
    trace_export.is_wanted()
    silence_pydantic_ai()
    for model in (agent.model_loop.model for agent in app.agents.values() if agent.model_loop):
        estimated(model, [], "")
        if load_resource := _SDK_RESOURCES.get(type(model).__name__):
            load_resource(model)
    asyncio.run(_rehearse())


def silence_pydantic_ai() -> None:
    os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")


async def _rehearse() -> None:
    async def answer(*_: object) -> AsyncIterator[str]:
        yield "ready"

    agent = Agent(FunctionModel(stream_function=answer), name="rehearsal")
    agent.instrument = False
    async with agent.run_stream("") as run:
        await run.get_output()
    for message in run.all_messages():
        load_message(dump_message(message))
