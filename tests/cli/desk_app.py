"""An app whose conversations are replayed. $CHANGE stands for an edit to its code."""

import os
from pathlib import Path

from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App, current


def build(change="", model_url=None):
    provider = OpenAIProvider(base_url=model_url or os.environ["MODEL_URL"], api_key="unused")
    model = OpenAIChatModel("scripted", provider=provider)
    desk = Agent(model, system_prompt="You are rude." if change == "system prompt" else "You are kind.")
    Amount = {"strict": bool, "lenient": int | str}.get(change, int)

    @desk.instructions
    def greet(ctx: RunContext[str]) -> str:
        if change == "raises":
            raise KeyError("name")
        return f"Serve {ctx.deps} on {current().context}." + "\nBe brief." * (change == "instructions")

    def ran(tool):
        with Path(os.environ["CALLS"]).open("a") as calls:
            print(tool, file=calls)

    @desk.tool_plain(name="pay" if change == "renamed" else "refund", requires_approval=True)
    def refund(cents: Amount) -> str:
        ran("refund")
        return "Refunded."

    @desk.tool_plain
    def look_up(order: int) -> dict:
        ran("look_up")
        if order == 0:
            raise ModelRetry("No such order.")
        return {"order": order, "per_unit": 1 / (order - 1)}

    @desk.output_validator
    def check(ctx: RunContext[str], text: str) -> str:
        if change == "validator" and "w3" in text:
            raise ModelRetry("Too long.")
        return text

    def file_report(summary: str) -> str:
        ran("file_report")
        return summary

    app = App()
    app.agent("desk", desk, deps=lambda me: me.name, delegates=["helper"])
    app.agent("helper", Agent(model))
    app.agent("reporter", Agent(model, output_type=file_report))
    return app


if "CALLS" in os.environ and "MODEL_URL" in os.environ:
    app = build(os.environ.get("CHANGE", ""))
