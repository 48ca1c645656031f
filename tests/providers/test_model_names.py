"""The pages and the examples name only models that their providers still serve."""

import re

from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support import ROOT

PROVIDERS = {"openai": OpenAIProvider, "anthropic": AnthropicProvider, "google": GoogleProvider}
NAME = re.compile(r"\b(openai|anthropic|google)(?:-\w+)?:([a-z][\w.-]*\w)")


def retired_in(text):
    return [
        name
        for provider, name in NAME.findall(text)
        if (PROVIDERS[provider](api_key="unused").model_profile(name) or {}).get("deprecation")
    ]


def test_a_retired_model_is_recognised():
    assert retired_in('Agent("openai:gpt-5"), MODEL=openai:gpt-6.1-sol.') == ["gpt-5"]


def test_no_page_or_example_names_a_retired_model():
    patterns = ("README.md", "docker-compose.yml", "docs/*.md", "examples/*.py", "flue_workers/cli/**/*.py")
    texts = {path: path.read_text() for pattern in patterns for path in ROOT.glob(pattern)}
    assert {
        str(path.relative_to(ROOT)): found for path, text in texts.items() if (found := retired_in(text))
    } == {}
