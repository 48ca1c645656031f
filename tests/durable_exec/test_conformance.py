"""Pydantic AI's own suite for durable engines, with no cell excused."""

import pytest

conformance = pytest.importorskip("pydantic_ai.durable_exec.conformance", reason="2.81 has no such suite")


class TestFlueDurability(conformance.DurableEngineSuite):
    @pytest.fixture
    def engine(self, flue_engine):
        return flue_engine
