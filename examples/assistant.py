"""An assistant that can tell the time anywhere and do arithmetic.

    MODEL=openai:gpt-6.1-sol flue-workers dev examples/assistant.py

MODEL is any Pydantic AI model name. Without it, an offline stand-in answers.
"""

import ast
import asyncio
import json
import math
import operator
import os
import re
import sys
from collections.abc import AsyncIterator, Callable
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic_ai import Agent, ModelMessage, ModelRetry, RetryPromptPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel

from flue_workers import App

OPERATORS: dict[type[ast.AST], Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
}

STAND_IN = (
    "I am an offline stand-in, not a language model. Try 'What is 12 * (3 + 4)?' or "
    "'What time is it in Asia/Tokyo?'. For a real model, start me with MODEL=provider:name."
)


async def stand_in(messages: list[ModelMessage], _: AgentInfo) -> AsyncIterator[str | DeltaToolCalls]:
    """Pick a tool by pattern and stream its result, so that the example runs with no key."""
    last, answer = messages[-1].parts[-1], STAND_IN
    if isinstance(last, ToolReturnPart | RetryPromptPart):
        answer = f"The {last.tool_name} tool says: {last.content}"
    elif isinstance(last, UserPromptPart) and (call := pick_tool(str(last.content)[:500])):
        yield {0: call}
        return
    for word in answer.split():
        yield f"{word} "
        await asyncio.sleep(0.02)


def pick_tool(prompt: str) -> DeltaToolCall | None:
    if re.search(r"\btime\b", prompt, re.IGNORECASE):
        zone = re.search(r"\w+(/[\w-]+)+", prompt)
        return DeltaToolCall("current_time", json.dumps({"timezone": zone[0] if zone else "UTC"}))
    for expression in re.findall(r"[-(\d][\d.\s()*/%+-]*[\d)]", prompt):
        if re.search(r"[\d)]\s*[-+*/%]", expression):
            return DeltaToolCall("calculate", json.dumps({"expression": expression}))
    return None


if not (model := os.environ.get("MODEL")):
    print("MODEL is not set, so an offline stand-in answers. Try MODEL=openai:gpt-6.1-sol.", file=sys.stderr)

assistant = Agent(
    model or FunctionModel(stream_function=stand_in, model_name="offline-stand-in"),
    instructions="You are a concise assistant. Use your tools for the time and for arithmetic.",
)


# Neither tool changes anything, so a call that a crash cut off can simply run again.
@assistant.tool_plain(metadata={"on_interrupt": "rerun"})
def current_time(timezone: str = "UTC") -> str:
    """Tell the date and time in an IANA time zone, such as Europe/Paris."""
    try:
        return f"{datetime.now(ZoneInfo(timezone)):%A %d %B %Y, %H:%M %Z}"
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ModelRetry(f"{timezone!r} is not an IANA time zone, such as Europe/Paris.") from None


@assistant.tool_plain(metadata={"on_interrupt": "rerun"})
def calculate(expression: str) -> str:
    """Work out arithmetic made of numbers, brackets and + - * / % **."""
    try:
        return f"{evaluate(ast.parse(expression.strip(), mode='eval').body):.15g}"
    except (SyntaxError, ArithmeticError, ValueError, RecursionError) as error:
        raise ModelRetry(f"Cannot work out {expression!r}: {error}.") from None


def evaluate(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return OPERATORS[type(op)](evaluate(operand))
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            return OPERATORS[type(op)](evaluate(left), evaluate(right))
    raise ValueError("only arithmetic is allowed")


app = App()
app.agent("assistant", assistant)
