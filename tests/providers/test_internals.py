"""The private attributes that the engine reads are still where it looks for them."""

import httpx2
import pytest
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers.engine.providers import internals


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        (OpenAIChatModel, OpenAIProvider),
        (OpenAIResponsesModel, OpenAIProvider),
        (AnthropicModel, AnthropicProvider),
        (GoogleModel, GoogleProvider),
    ],
)
async def test_the_http_client_of_a_model_is_found(model, provider):
    async with httpx2.AsyncClient(timeout=600) as client:
        found = internals.http_client(model("any", provider=provider(api_key="unused", http_client=client)))
    assert found is client
