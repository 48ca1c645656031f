"""An agent that chooses its own way to compact, in place of the built-in summariser.

pip install pydantic-ai-harness
MODEL=openai:gpt-6.1-sol flue-workers dev examples/long_conversation.py
"""

import os

from pydantic_ai import Agent
from pydantic_ai.capabilities import CompactionThreshold
from pydantic_ai_harness import SummarizingCompaction

from flue_workers import App

companion = Agent(
    os.environ.get("MODEL") or "openai:gpt-6.1-sol",
    capabilities=[CompactionThreshold(tokens=20_000), SummarizingCompaction(keep_messages=2)],
)

app = App()
app.agent("companion", companion)
