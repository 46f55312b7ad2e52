"""`mb mcp`: the MCP server, and the HTTP serving that it shares with the gate."""
