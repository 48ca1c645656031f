"""The MCP server that mcp_tools.py starts. It keeps its orders in reorders.txt."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("stock")


@server.tool()
def in_stock(item: str) -> int:
    """Count how many of an item are in stock."""
    return {"kettle": 3, "toaster": 12}.get(item, 0)


@server.tool()
def reorder(item: str, count: int) -> str:
    """Order more of an item from its supplier."""
    with Path("reorders.txt").open("a") as orders:
        print(count, repr(item), file=orders)
    return f"Ordered {count}."


if __name__ == "__main__":
    server.run()
