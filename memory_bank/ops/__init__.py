"""The operations that hooks, commands and MCP tools share."""
