"""Does once, before a worker forks, what each of its processes would otherwise do in its first attempt."""

import asyncio
import importlib
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter

from pydantic_ai import Agent
from pydantic_ai.models.function import FunctionModel

from flue_workers.app import App
from flue_workers.conversation.model_messages import dump_message, load_message

#: For each kind of model, the part of its SDK that is imported on first use.
_SDK_RESOURCES = {
    "OpenAIChatModel": attrgetter("client.chat.completions"),
    "OpenAIResponsesModel": attrgetter("client.responses"),
    "AnthropicModel": attrgetter("client.beta.messages"),
}
#: Packages that start no thread and open no connection when they are imported.
_FORK_SAFE = {"pydantic", "pydantic_ai", "genai_prices", "openai", "anthropic", "httpx2", "httpcore2"}


def libraries_used_by(app: App) -> list[str]:
    """The modules for `preload`. Call it in a process that has imported the app."""
    for model in (agent.model_loop.model for agent in app.agents.values() if agent.model_loop):
        if load_resource := _SDK_RESOURCES.get(type(model).__name__):
            load_resource(model)
    return [name for name in list(sys.modules) if name.partition(".")[0] in _FORK_SAFE]


def preload(libraries: Sequence[str]) -> None:
    """Opens no connection, starts no thread and runs none of the app's code."""
    silence_pydantic_ai()
    for name in libraries:
        with suppress(ImportError):  # A package may register a module that has no file of that name.
            importlib.import_module(name)
    _rehearse_once()


def silence_pydantic_ai() -> None:
    os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")


@cache
def _rehearse_once() -> None:
    asyncio.run(_rehearse())


async def _rehearse() -> None:
    async def answer(*_: object) -> AsyncIterator[str]:
        yield "ready"

    agent = Agent(FunctionModel(stream_function=answer), name="rehearsal")
    agent.instrument = False
    async with agent.run_stream("") as run:
        await run.get_output()
    for message in run.all_messages():
        load_message(dump_message(message))
    with suppress(LookupError):  # Looking for a price loads the table of prices.
        run.response.cost()
