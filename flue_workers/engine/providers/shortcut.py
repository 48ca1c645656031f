"""Shows the middle of a run of plain text without sending each piece through the SDK and Pydantic AI.

Those two cost more for each piece than all else together, and pass such text on unchanged. They are
still given all of it, later and in one piece, so the response that they build is the same. Wherever
the user's own code could see or change the stream, there is no shortcut, and it gets every piece.
"""

import inspect
import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, CombinedCapability
from pydantic_ai.models import Model

from flue_workers.engine.providers.merging import Piece

_STOCK_PACKAGES = ("flue_workers", "pydantic_ai", "openai", "anthropic", "httpx2")
_RUNS_THE_AGENT = "flue_workers.engine.agent.running"
#: Their subclasses for other providers rework the text.
_STOCK_MODELS = ("OpenAIChatModel", "OpenAIResponsesModel", "AnthropicModel")
#: What Pydantic AI may take out of a text: thinking tags, and zero-width joiners in special tokens.
_MAY_BE_MARKUP = re.compile("[<\u200b-\u200d\u2060\ufeff]")
_LONGEST_LEAD = 4096


class Shortcut:
    """One for each model request."""

    def __init__(self, show: Callable[[Piece], None]) -> None:
        self._show = show
        #: The last text from Pydantic AI. While that is what it was last given, it is altering nothing.
        self._came_through: Piece | None = None
        #: How many characters were shown that Pydantic AI has yet to deliver.
        self._lead = 0

    def show_ahead(self, passed_on: Piece, further: Piece) -> bool:
        """Show what is new in `further`, which is all the text since `passed_on`. False if it may not be."""
        if (
            passed_on != self._came_through
            or passed_on.text.isspace()
            or len(further.text) > _LONGEST_LEAD
            or _MAY_BE_MARKUP.search(further.text, self._lead)
            or not (self._lead or _is_pulled_by_stock_code())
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


def has_no_listener(own: AbstractCapability[Any], ctx: RunContext[Any], model: Model) -> bool:
    """Whether none of the user's code is called with the stream's events, or to parse them."""
    root = ctx.root_capability
    return (
        type(model).__name__ in _STOCK_MODELS
        and all(_is_stock(type(each).__module__) for each in (model, getattr(model, "client", None)))
        and isinstance(root, CombinedCapability)
        and not root.has_on_event
        and not any(each.has_wrap_run_event_stream for each in root.capabilities if each is not own)
    )


def _is_pulled_by_stock_code() -> bool:
    """A stream is pulled, so whatever wraps it, even by patching an SDK, is on the stack of its reader."""
    frame = inspect.currentframe()
    while frame is not None and _is_stock(module := frame.f_globals.get("__name__", "")):
        if module == _RUNS_THE_AGENT:
            return True
        frame = frame.f_back
    return False


def _is_stock(module: str) -> bool:
    return module.partition(".")[0] in _STOCK_PACKAGES
