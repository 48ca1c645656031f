"""The probe on the aiohttp client that OpenAI's SDK offers."""

from openai import DefaultAioHttpClient
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from examples import probe as stock
from flue_workers import App

provider = OpenAIProvider(
    base_url=stock.provider.base_url, api_key="unused", http_client=DefaultAioHttpClient()
)
probe = stock.probe
probe.model = OpenAIChatModel("scripted", provider=provider)

app = App()
app.agent("probe", probe)
