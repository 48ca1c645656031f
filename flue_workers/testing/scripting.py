"""A model that plays fixed turns. It keeps no state, so it finds its place again after a crash."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelResponse, ModelResponsePart, TextPart, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage

from flue_workers.conversation.memory import asks_to_continue, continued_text
from flue_workers.engine.providers.models import streaming_stand_in


class Call:
    """A tool call for `script` to make."""

    def __init__(self, tool: str, /, **arguments: Any) -> None:
        self.tool, self.arguments = tool, arguments


Turn = str | Call | Sequence[Call]


def script(*turns: Turn) -> Model:
    """Answer a conversation's requests in order, with text, a `Call` or a list of parallel ones."""

    async def play(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
        played = sum(isinstance(message, ModelResponse) - asks_to_continue(message) for message in messages)
        if played >= len(turns):
            raise AssertionError(f"The script has {len(turns)} turns, and the agent asked for another.")
        said = continued_text([*messages, ModelResponse([])])
        # With a price, so that an agent with `max_cost` can be tested.
        usage = RequestUsage(input_tokens=1, output_tokens=1, cost=Decimal(0))
        return ModelResponse(_parts(turns[played], said), usage=usage)

    model = FunctionModel(play, model_name="script")
    return streaming_stand_in(model) or model


def _parts(turn: Turn, said: str) -> list[ModelResponsePart]:
    if isinstance(turn, str):
        return [TextPart(turn.removeprefix(said))]
    return [ToolCallPart(call.tool, call.arguments) for call in ([turn] if isinstance(turn, Call) else turn)]
