"""A running chat's transcript, for what its hooks did not report."""

from memory_bank.bank.model import Bank
from memory_bank.capture import records, storing
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import Entry
from memory_bank.hosts import cursor, cursor_transcript


def complete(bank: Bank, chat: Chat) -> None:
    """Cursor alone has modes without a prompt hook."""
    if chat.host != cursor.NAME or chat.state.get("prompt_hook") or records.is_forgotten(bank, chat.key):
        return
    found: list[Entry] = []
    last_answer = None
    for raw in cursor_transcript.read(str(chat.state.get("transcript", "")), bank.project, chat.key):
        if not (entry := storing.storable(raw, bank)):
            continue
        # Of each turn's running commentary, the last words are the answer.
        if entry.kind == "answer" and last_answer is not None:
            del found[last_answer]
        last_answer = len(found) if entry.kind == "answer" else None if entry.kind == "prompt" else last_answer
        found.append(entry)
    chat.take_transcript(found)
