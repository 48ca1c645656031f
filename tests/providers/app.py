"""One agent for each provider's API, with its real SDK pointed at the scripted model."""

import os

import anthropic
import openai
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App
from flue_workers.durable_exec import FlueDurability

URL = os.environ["MODEL_URL"]
ORIGIN = URL.removesuffix("/v1")
INSTRUCTIONS = "Be exact. " * 400


def chat_model(name, **options):
    return OpenAIChatModel(name, provider=OpenAIProvider(base_url=URL, api_key="unused", **options))


def anthropic_model(**options):
    provider = AnthropicProvider(base_url=ORIGIN, api_key="unused", **options)
    return AnthropicModel("claude-sonnet-5-5", provider=provider)


aws = BedrockProvider(
    base_url=ORIGIN, region_name="us-east-1", aws_access_key_id="unused", aws_secret_access_key="unused"
)
models = {
    "chat": chat_model("scripted"),
    "responses": OpenAIResponsesModel("gpt-6.1-sol", provider=OpenAIProvider(base_url=URL, api_key="unused")),
    "anthropic": anthropic_model(),
    "gemini": GoogleModel("gemini-3-flash", provider=GoogleProvider(base_url=ORIGIN, api_key="unused")),
    "bedrock": BedrockConverseModel("us.anthropic.claude-sonnet-5-5", provider=aws),
    "chat-aiohttp": chat_model("scripted", http_client=openai.DefaultAioHttpClient()),
    "anthropic-aiohttp": anthropic_model(http_client=anthropic.DefaultAioHttpClient()),
    "fallback": WrapperModel(FallbackModel(chat_model("first"), WrapperModel(chat_model("second")))),
    "limited": FallbackModel(chat_model("scarce"), chat_model("second")),
}


async def add(a: int, b: int) -> int:
    return a + b


app = App(model_rate_limits={"openai:scarce": 0.1, "rare": 0.1})
for name, model in models.items():
    agent = Agent(model, instructions=INSTRUCTIONS, tools=[add])
    app.agent(name, agent)
    app.agent(f"{name}-impatient", agent, stall_timeout=2)
    app.agent(f"{name}-brief", agent, retry_for=0.2)


def nest(name, model, **options):
    agent = Agent(model, name=name, capabilities=[FlueDurability(**options)])

    @app.workflow(name, stall_timeout=2)
    async def run(me, prompt: str) -> str:
        return (await agent.run(prompt)).output


async def ignore(ctx, events):
    """An agent that has a handler for events streams its requests."""


nest("fallback-nested", models["fallback"])
nest("chat-nested", models["chat"], event_stream_handler=ignore)
nest("limited-nested", chat_model("rare"), event_stream_handler=ignore)
