"""The private parts of Pydantic AI that the engine uses are still where it looks for them."""

from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import FunctionToolset

from flue_workers.engine.durable import internals
from flue_workers.engine.durable.events import EventWaiter
from flue_workers.engine.durable.operations_engine import OperationsEngine


def engine():
    return OperationsEngine(lambda unit, node: unit.body(), EventWaiter())


def test_the_engine_for_operations_leaves_toolsets_alone():
    unnamed = FunctionToolset([lambda: 1])
    assert engine().for_agent(Agent("test", toolsets=[unnamed])).get_wrapper_toolset(unnamed) is None


async def test_a_model_can_be_registered_once_the_engine_is_bound():
    bound, model = engine().for_agent(Agent("test")), TestModel()
    internals.register_model(bound, "swapped", model)
    assert await bound.resolve_model_id(None, model_id="swapped") is model
