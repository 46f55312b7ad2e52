"""The way in for hooks."""

from memory_bank import precompiled

precompiled.use()
