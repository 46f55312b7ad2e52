"""The policy outside the hooks: checking it, and handing it to Cursor."""
