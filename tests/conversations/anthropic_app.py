import os

from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from flue_workers import App

provider = AnthropicProvider(base_url=os.environ["MODEL_URL"].removesuffix("/v1"), api_key="unused")
thinking = {"anthropic_thinking": {"type": "enabled", "budget_tokens": 1024}}
agent = Agent(AnthropicModel("claude-sonnet-4-5", provider=provider), model_settings=thinking)


@agent.tool_plain
async def add(a: int, b: int) -> int:
    return a + b


app = App()
app.agent("claude", agent)
