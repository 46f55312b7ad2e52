"""The MCP server, and the gate in front of other servers."""
