"""The examples that use other packages, as one app so that their tests can share processes."""

from examples import long_conversation, mcp_tools, skilled, workspace
from flue_workers import App

app = App()
for example in (long_conversation, mcp_tools, skilled, workspace):
    app.agents.update(example.app.agents)
