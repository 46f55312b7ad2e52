"""Reading a running chat's transcript for what its hooks did not report."""

from memory_bank import hosts, places
from memory_bank.bank import cleaning
from memory_bank.bank.model import Bank
from memory_bank.chats import records, storing
from memory_bank.chats.chat import Chat
from memory_bank.chats.journal import Entry


def add_missed_turns(bank: Bank, chat: Chat) -> None:
    """Add the prompts and answers of a chat that ran in a mode without a prompt hook."""
    if chat.state.get("prompt_hook") or chat.host not in places.HOOKED_AGENTS or records.is_forgotten(bank, chat.key):
        return
    if not hosts.get(chat.host).may_skip_prompt_hook:
        return
    found: list[Entry] = []
    private: list[cleaning.ValueHash] = []
    answer_position = None
    for raw in hosts.history(chat.host).running_entries(str(chat.state.get("transcript", "")), bank.project, chat.key):
        if raw.kind == "prompt":
            cleaning.remember_private_values(chat.key, raw.text)
        entry = storing.storable(storing.without_private_values(raw, private), bank)
        if not entry:
            continue
        if entry.kind == "prompt":
            answer_position = None
        elif entry.kind == "answer":
            # Of each turn's running commentary, the last words are the answer.
            if answer_position is not None:
                del found[answer_position]
            answer_position = len(found)
        found.append(entry)
    unsaved = chat.unsaved_entries  # tool hooks wrote these before any prompt was known
    chat.entries[len(chat.entries) - len(unsaved) :] = [
        storing.without_private_values(each, private) for each in unsaved
    ]
    if found:
        chat.take_transcript(found)


def add_missed_replies(bank: Bank, chat: Chat) -> None:
    """Add what the user typed when refusing a tool or a plan. Only the transcript's new part is read."""
    path = str(chat.state.get("transcript", ""))
    if not path or chat.host not in places.HOOKED_AGENTS or records.is_forgotten(bank, chat.key) or not bank.captures:
        return
    found, end = hosts.get(chat.host).transcript_replies(path, chat.state.get("heard", 0))
    if end:
        chat.state["heard"] = end
    for raw in found:
        cleaning.remember_private_values(chat.key, raw.text)
        if reply := storing.storable(raw._replace(time=raw.time or chat.updated), bank):
            chat.take(reply)
            chat.note_typed_here(reply)
