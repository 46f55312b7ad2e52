"""Project memory for coding agents. The names in `__all__` are the public Python interface."""

from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, Reply, ToolCall

__all__ = ["Event", "MemoryBankError", "Reply", "ToolCall"]
