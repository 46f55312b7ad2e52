"""One policy for shell commands, files and MCP tools, with approvals and an audit log."""
