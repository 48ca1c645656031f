"""Plays each turn of an export on the agent, starting from the history that was recorded before it."""

import asyncio
import json
import os
from collections.abc import AsyncIterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic_ai.messages import (
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    UserPromptPart,
)
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import UsageLimits

from flue_workers.address import Address
from flue_workers.app import App
from flue_workers.conversation.encoding import Json
from flue_workers.engine.agent.delegation import delegation_toolset
from flue_workers.engine.providers.models import streaming_stand_in
from flue_workers.testing.replays.comparison import Comparison
from flue_workers.testing.replays.recording import Turn, turns_of
from flue_workers.testing.tool_calls import tool_call

_KEYS = {"instance", "messages", "settlements", "attachments", "modelMessages", "submissions"}
_PREVIEW = 60


class ReplayDiffers(AssertionError):
    """Its text says where, and how."""


class BadExport(ValueError):
    pass


class ReplayOptions(TypedDict, total=False):
    #: Ask the agent's own model, and compare its answers. Instructions are then free to differ.
    live: bool
    ignore_instructions: bool
    #: The first of the user's messages to replay, from 1.
    start: int


def replay(app: App, export: str | os.PathLike[str], **options: Unpack[ReplayOptions]) -> int:
    """Raises `ReplayDiffers` at the first difference. Returns how many of the model's responses it played."""
    __tracebackhide__ = True
    return asyncio.run(async_replay(app, export, **options))


async def async_replay(app: App, export: str | os.PathLike[str], **options: Unpack[ReplayOptions]) -> int:
    """`replay` on the running event loop."""
    __tracebackhide__ = True
    instance, turns = _read(Path(export))
    if (definition := app.agents.get(instance["agent"])) is None or definition.model_loop is None:
        raise BadExport(
            f"The export is of the agent {instance['agent']!r}, and this app has none with a model."
        )
    live, played = options.get("live", False), 0
    for turn in (turn for turn in turns if max(turn.number, 1) >= options.get("start", 1)):
        comparison = Comparison(turn, live, not (live or options.get("ignore_instructions")))
        if difference := await _play(app, instance, comparison):
            said = turn.said if len(turn.said) <= _PREVIEW else f"{turn.said[:_PREVIEW]}..."
            place = f"At message {turn.number} ({said!r}), model request {max(comparison.requests, 1)}"
            raise ReplayDiffers(f"{place}:\n{difference}")
        played += sum(response is not None for _, response in turn.exchanges[: comparison.requests])
    if not played:
        raise BadExport("The export has no response from the model to replay, from that message on.")
    return played


def _read(path: Path) -> tuple[Json, list[Turn]]:
    try:
        export = json.loads(path.read_bytes())
        if not isinstance(export, dict) or not export.keys() >= _KEYS:
            raise BadExport(f"{path} lacks the model's messages. Make it with `flue-workers export UID`.")
        return export["instance"], list(turns_of(export))
    except OSError as error:
        raise BadExport(f"Cannot read {path}: {error.strerror}.") from None
    except BadExport:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise BadExport(f"{path} is not a whole export ({type(error).__name__}: {error}).") from None


async def _play(app: App, instance: Json, comparison: Comparison) -> str | None:
    turn, definition = comparison.turn, app.agents[instance["agent"]]
    agent = definition.model_loop
    assert agent is not None
    history, prompt = _opening(turn)
    # This gives the agent's instructions and `deps` the `current()` that they had.
    async with tool_call(
        app,
        definition.name,
        state=instance["state"],
        initial_data=instance["initialData"],
        caller=turn.caller,
        context=turn.context,
        tenant=instance["tenant"],
        name=Address.parse(instance["tenant"], instance["path"]).name,
    ) as call:
        try:
            await agent.run(
                prompt,
                message_history=history,
                model=streaming_stand_in(agent.model)
                if comparison.live
                else _recorded_model(comparison, agent.model),
                deps=call.ctx.deps,
                usage_limits=UsageLimits(request_limit=None),
                toolsets=[delegation_toolset(app, definition)] if definition.delegates else None,
                capabilities=[comparison],
                event_stream_handler=None if agent.event_stream_handler else _ignore,
                infer_name=False,
            )
        except Exception as error:
            # A reply that failed when it was recorded may fail again, at the same point.
            if not comparison.is_stopped and (comparison.has_more or turn.is_complete):
                return f"The run raises {type(error).__name__}: {error}"
    if comparison.has_more and not comparison.is_stopped:
        return "Today's code accepts this answer and ends the reply. The recorded reply went on."
    return comparison.difference


async def _ignore(_: object, events: AsyncIterable[object]) -> None:
    """With a handler the model is asked for a stream, as it is when the agent is served."""
    async for _event in events:
        pass


def _opening(turn: Turn) -> tuple[list[ModelMessage], Any]:
    """The history and the prompt. A first request gets today's system prompts in place of its own."""
    parts = list(turn.exchanges[0][0].parts)
    prompt = next(part for part in reversed(parts) if isinstance(part, UserPromptPart))
    rest = [part for part in parts if part is not prompt]
    if not turn.history and not any(isinstance(part, UserPromptPart | CompactionPart) for part in rest):
        rest = []
    return [*turn.history, *([ModelRequest(rest)] if rest else [])], prompt.content


def _recorded_model(comparison: Comparison, own: object) -> Model:
    async def answer(*_: object) -> ModelResponse:
        return replace(comparison.response)

    # The profile decides how structured output is asked for, and so what the recorded answers mean.
    profile = own.profile if isinstance(own, Model) and not isinstance(own, FallbackModel) else None
    model = FunctionModel(answer, profile=profile)
    return streaming_stand_in(model) or model
