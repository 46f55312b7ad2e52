"""Tying memories to code, and telling when the code has left them behind."""
