import os

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App

provider = OpenAIProvider(base_url=os.environ["REAL_MODEL_URL"], api_key="unused")
name = os.environ.get("REAL_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
settings = {"temperature": 0, "extra_body": {"max_tokens": 120}}

app = App()
app.agent("real", Agent(OpenAIChatModel(name, provider=provider), model_settings=settings))
