import subprocess
import sys

import pytest
from pydantic_ai import Agent

from flue_workers import App, current
from flue_workers.errors import SetupError


def test_defining_an_app_loads_no_infrastructure():
    code = "import sys, flue_workers; flue_workers.App().agent('a'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"celery", "fastapi", "sqlalchemy", "redis", "asyncpg"} & set(loaded.split())


def test_decorators_return_the_function_unchanged():
    team = App().agent("team")
    decorators = [team.rpc, team.rpc(streaming=True), team.on_connect, team.on_message, team.on_close]
    for decorate in [*decorators, team.gate, team.callback]:
        assert decorate(print) is print


@pytest.mark.parametrize(
    ("arguments", "options", "complaint"),
    [
        (["a b"], {}, "name"),
        (["a", "openai:gpt-5"], {}, "pydantic_ai.Agent"),
        (["a"], {"timeout": 0}, "timeout"),
        (["a"], {"max_cost": float("nan")}, "max_cost"),
        (["a"], {"when_busy": "wait"}, "when_busy"),
        (["a"], {"deps": {"db": 1}}, "function of the instance"),
    ],
)
def test_a_wrong_definition_names_its_fault(arguments, options, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        App().agent(*arguments, **options)


def test_an_app_that_names_an_unknown_agent_does_not_start():
    app = App()
    app.agent("lead", Agent("test"), delegates=["helper"])
    with pytest.raises(SetupError, match="'helper'"):
        app.check()


def test_current_outside_an_agent_says_where_it_works():
    with pytest.raises(RuntimeError, match="tool, handler or callback"):
        current()
