"""`doctor` reads Pydantic AI's table of deprecated models."""

from datetime import date, timedelta

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.profiles import ModelDeprecation

from flue_workers import App
from flue_workers.engine.monitoring.checkup import check_up
from flue_workers.settings import Settings


@pytest.fixture(autouse=True)
def no_provider(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")


async def findings(model):
    app = App()
    app.agent("desk", Agent(model))
    found = check_up(Settings.model_construct(), app, is_dev=True)
    return [(each.verdict, each.text) async for each in found if each.subject == "models"]


def retiring(in_days):
    notice = ModelDeprecation(
        source_url="https://example.com/notice",
        retirement_date=date.today() + timedelta(days=in_days),
        replacement="newer",
    )
    return TestModel(profile={"deprecation": notice})


async def test_a_model_in_the_table_is_reported():
    [(verdict, text)] = await findings("openai:gpt-4-32k")
    assert verdict == "problem" and "gpt-4-32k was retired on" in text


async def test_each_member_of_a_wrapped_model_is_judged():
    current, soon, gone = await findings(FallbackModel(TestModel(), retiring(30), WrapperModel(retiring(0))))
    assert current == ("ok", "desk: test is configured. It was not called.")
    assert soon[0] == "ok" and "It retires on" in soon[1]
    assert gone[0] == "problem" and "suggests newer" in gone[1]
