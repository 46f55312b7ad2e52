"""The names of the MCP server's tools, for code that must not import the MCP SDK."""

# The server offers exactly these, in this order. An unattended `mb run` lets its agents call all of them.
NAMES = ("context", "recall", "show", "why", "check", "note", "remember", "task", "done")
