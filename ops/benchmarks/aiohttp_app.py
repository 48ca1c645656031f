"""The probe on the aiohttp client that OpenAI's SDK offers."""

from openai import DefaultAioHttpClient
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from examples import probe as stock
from flue_workers import App

provider = OpenAIProvider(
    base_url=stock.provider.base_url, api_key="unused", http_client=DefaultAioHttpClient()
)
probe = Agent(
    OpenAIChatModel("scripted", provider=provider),
    instructions="Do what the message says.",
    tools=[stock.add, stock.nap, stock.boom],
)

app = App()
app.agent("probe", probe)
