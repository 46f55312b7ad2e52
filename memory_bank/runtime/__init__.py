"""The way in for hooks."""
