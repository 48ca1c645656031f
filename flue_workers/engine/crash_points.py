"""Named moments in an attempt at which a test can crash it."""

from collections.abc import Callable
from typing import Literal

Point = Literal[
    "claim",  # the claim is taken up
    "input",  # the message has been added to the stream, and may not be committed yet
    "response",  # likewise for a whole model response
    "tool_call",  # a call's start is committed, and the tool has not run
    "tool_ran",  # the tool has returned, and its result is not committed
    "tool_result",  # its result is committed
    "step_ran",  # a step's function has returned, and its result is not committed
    "step_result",  # its result is committed
    "parking",  # the submission is about to wait
    "settlement",  # the submission is about to settle
]

listeners: list[Callable[[Point], None]] = []


def reached(point: Point) -> None:
    for listener in listeners:
        listener(point)
