"""The MCP server's one route."""

from typing import Annotated, Any

from fastapi import Body, Request, Response

from flue_api.auth.targets import guarded_router

router = guarded_router("MCP")


@router.post("/mcp", responses={200: {"content": {"text/event-stream": {}}}})
async def serve_mcp(request: Request, message: Annotated[dict[str, Any], Body()]) -> Response:
    """One JSON-RPC message of MCP's streamable HTTP transport. Each root agent is a tool."""
    # The package takes a second to import, which a deployment with no MCP clients should not pay.
    from flue_api.protocols.mcp.transport import McpResponse

    return McpResponse(await request.body())
