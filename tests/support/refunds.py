"""An app with a tool that needs approval and an agent with structured output."""

import os

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App


class Verdict(BaseModel):
    score: int


model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="any"))
clerk = Agent(model)


@clerk.tool_plain
def add(a: int, b: int) -> int:
    return a + b


@clerk.tool_plain(requires_approval=True)
def refund(amount: int) -> str:
    return f"refunded {amount}"


app = App()
app.agent("clerk", clerk)
app.agent("helper", clerk, parents=["clerk"])
app.agent("judge", Agent(model, output_type=Verdict))
