"""VS Code, running the entries that we wrote for Copilot CLI or Claude Code. It takes answers as Claude Code does."""

from memory_bank.hosts.claude_format import events as claude_events
from memory_bank.hosts.copilot import events

NAME = events.NAME
HOOKS_FILE = events.HOOKS_FILE
CHAT_VARIABLE = events.CHAT_VARIABLE
SHELL_VARIABLE = events.SHELL_VARIABLE
KEEPS_START_CONTEXT = events.KEEPS_START_CONTEXT
KEEPS_PROMPT_CONTEXT = events.KEEPS_PROMPT_CONTEXT
ASKS_USER = events.ASKS_USER
ALSO_RUNS_HOOKS_OF = events.ALSO_RUNS_HOOKS_OF

parse = events.parse
implied = events.implied
carries_context = events.carries_context
has_later_gate = events.has_later_gate
unreported = events.unreported
replies = events.replies
unreported_replies = events.unreported_replies
ends_follow_up = events.ends_follow_up
render = claude_events.render
