"""Replays real Claude Code chats through the installed hooks, and scores what the model would have been told.

The chats are people's own words: they are read from clones, and none of their text belongs in this repository.
"""
