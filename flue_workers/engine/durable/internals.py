"""Every use of a private part of Pydantic AI's durable engines.

`tests/durable_exec/test_internals.py` fails when a release moves one.
"""

from typing import Any

from pydantic_ai.agent import AbstractAgent
from pydantic_ai.durable_exec import BaseDurabilityCapability
from pydantic_ai.models import Model


class EngineWithoutToolsets(BaseDurabilityCapability[Any]):
    def _bind_to_agent(self, agent: AbstractAgent[Any, Any]) -> None:
        """The base class would make units of the agent's toolsets, and refuse any that has no id."""


def register_model(engine: BaseDurabilityCapability[Any], model_id: str, model: Model) -> None:
    # 2.81, which the harness pins, has no public way to do this.
    register = getattr(engine, "register_model", None) or engine._models_by_id.__setitem__
    register(model_id, model)
