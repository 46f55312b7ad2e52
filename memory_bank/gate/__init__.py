"""`mb gate`: the policy, between any MCP client and an upstream server."""
