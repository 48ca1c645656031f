"""Shows the middle of a run of plain text without sending each piece through the SDK and Pydantic AI.

Those two cost more for each piece than all else together, and pass such text on unchanged. They are
still given all of it, later and in one piece, so the response that they build is the same.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import AbstractCapability, CombinedCapability, Hooks
from pydantic_ai.models import Model

from flue_workers.engine.bridge.merging import Piece

#: These very classes. A subclass or a wrapper may do anything to a stream.
_STOCK_MODELS = ("OpenAIChatModel", "OpenAIResponsesModel", "AnthropicModel")
#: What Pydantic AI may take out of a text: thinking tags, and zero-width joiners in special tokens.
_MAY_BE_MARKUP = re.compile("[<\u200b-\u200d\u2060\ufeff]")
_LONGEST_LEAD = 4096


class Shortcut:
    """One for each model request."""

    def __init__(self, show: Callable[[Piece], None]) -> None:
        self._show = show
        self._is_taken = False
        #: The last text from Pydantic AI. While that is what it was last given, it is altering nothing.
        self._came_through: Piece | None = None
        #: How many characters were shown that Pydantic AI has yet to deliver.
        self._lead = 0

    def take(self) -> bool:
        """True for the first stream to ask, since a hook may open others on the same client."""
        was_taken, self._is_taken = self._is_taken, True
        return not was_taken

    def show_ahead(self, passed_on: Piece, further: Piece) -> bool:
        """Show what is new in `further`, which is all the text since `passed_on`. False if it may not be."""
        if (
            passed_on != self._came_through
            or passed_on.text.isspace()
            or len(further.text) > _LONGEST_LEAD
            or _MAY_BE_MARKUP.search(further.text, self._lead)
        ):
            return False
        self._show(Piece(further.kind, further.text[self._lead :]))
        self._lead = len(further.text)
        return True

    def unshown(self, delivered: Piece) -> Piece:
        """The part of a text from Pydantic AI that was not shown ahead of it."""
        self._came_through = delivered
        shown = min(self._lead, len(delivered.text))
        self._lead -= shown
        return Piece(delivered.kind, delivered.text[shown:])


#: Gives the shortcut of the run's current request, if that may have one.
current_shortcut: ContextVar[Callable[[], Shortcut | None]] = ContextVar("shortcut", default=lambda: None)


def is_unwatched(agent: object, ctx: RunContext[Any], model: Model) -> bool:
    """Whether none of the user's code can see or change the stream. If any might, it gets every piece."""
    if type(agent) is not Agent or agent.event_stream_handler or (root := ctx.root_capability) is None:
        return False
    capabilities = [*root.capabilities] if isinstance(root, CombinedCapability) else [root]
    root.apply(capabilities.append)
    return (
        _is_from("pydantic_ai", model)
        and type(model).__name__ in _STOCK_MODELS
        and all(_is_from("flue_workers", each) or _leaves_streams_alone(each, model) for each in capabilities)
    )


def _leaves_streams_alone(capability: AbstractCapability[Any], model: Model) -> bool:
    return (
        _is_from("pydantic_ai", capability)
        and not isinstance(capability, Hooks)
        and not (capability.has_wrap_run_event_stream or capability.has_on_event)
        and capability.get_wrapper_model(model) is None
    )


def _is_from(package: str, value: object) -> bool:
    return type(value).__module__.startswith(f"{package}.")
