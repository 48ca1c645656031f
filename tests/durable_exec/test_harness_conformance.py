"""The harness's larger suite. It runs only where a harness that has it is installed."""

import pytest

harness = pytest.importorskip("pydantic_ai_harness.conformance", reason="No harness with a conformance suite")

from pydantic_ai.durable_exec.conformance import Support  # noqa: E402


class TestFlueDurability(harness.HarnessDurableEngineSuite):
    support = {  # noqa: RUF012
        "IPythonCodeMode": Support(
            "refused",
            "It refuses every engine.",
            match="`IPythonCodeMode` does not support durable execution",
        )
    }

    @pytest.fixture
    def engine(self, flue_engine):
        return flue_engine
