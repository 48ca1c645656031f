"""An agent whose tools come from an MCP server, here the one in stock_server.py.

pip install 'pydantic-ai-slim[mcp]'
MODEL=openai:gpt-6.1-sol flue-workers dev examples/mcp_tools.py
"""

import os
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.capabilities import SetToolMetadata
from pydantic_ai.mcp import MCPToolset

from flue_workers import App

stock = MCPToolset(Path(__file__).with_name("stock_server.py"), init_timeout=60)

storekeeper = Agent(
    os.environ.get("MODEL") or "openai:gpt-6.1-sol",
    toolsets=[stock.approval_required(lambda ctx, tool, args: tool.name == "reorder")],
    capabilities=[SetToolMetadata(tools=["in_stock"], on_interrupt="rerun")],
)

app = App()
app.agent("storekeeper", storekeeper)
