"""An agent that loads instructions from examples/skills when it needs them.

pip install 'pydantic-ai-harness[skills]'
MODEL=openai:gpt-6.1-sol flue-workers dev examples/skilled.py
"""

import os
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.workspaces import LocalWorkspaceBackend
from pydantic_ai_harness import Skills

from flue_workers import App

skilled = Agent(
    os.environ.get("MODEL") or "openai:gpt-6.1-sol",
    capabilities=[Skills("skills", workspace=LocalWorkspaceBackend(Path(__file__).parent))],
)

app = App()
app.agent("skilled", skilled)
