"""An MCP server whose tools are the root agents. It keeps no session, so any replica takes any request."""
