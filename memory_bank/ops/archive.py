"""`mb export`, and `mb import` of its archive: taking the private memory to another clone and merging it there."""

import hmac
import json
import os
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

from memory_bank import files, git, text
from memory_bank.bank import instruction_files, log_format, progress_log
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.model import Bank
from memory_bank.chats import injected, journal, records, summaries
from memory_bank.chats.chat import LATEST_TIME, STATE_KEY, Chat, State, is_as_written
from memory_bank.errors import MemoryBankError
from memory_bank.facts import cues, curating
from memory_bank.facts.store import Store, keys_folder
from memory_bank.ops import archive_file, catch_up, forget, importing
from memory_bank.ops.importing import Tally
from memory_bank.text import markdown, redaction

# Each member's key, such as a chat's, and its text. They come one at a time, so that memory stays bounded.
Members = Iterator[tuple[str, str]]
_AFTER_FORGETS = "after_forgets"  # in a record: how often its chat had been forgotten when it began
_LOG_KEY = "progress"
_LOG_MARK = re.compile(r"( <!-- mb:[\w-]+:\w+ -->)")
_LOG_ENTRY = re.compile(
    r"""(?mx)
    (?P<start>
        ^\#\#[ ](?P<minute>\S+[ ]\S+)[ ].*\n       # "## 2026-01-02 10:00 KEY"
        (?:(?!\#\#[ ]).*\n)*?
        .*<!--[ ]mb:(?P<chat>[\w-]+):              # "<!-- mb:KEY:2 -->"
    )
    (?P<part>\w+)[ ]-->
    """
)
_LOG_GOAL = re.compile(r"(?m)^- Goal: .*")
_SEAL_KEY_FILE = "archive.key"
_SHOWN_CHARS = 500
_MAX_KEY_BYTES = 200


@dataclass
class MergeTally(Tally):
    """What importing archives added, changed and removed."""

    erased: int = 0  # chats that were here, and that the archive says were forgotten
    log_entries: int = 0  # those added
    facts: int = 0  # those added
    instructions: int = 0  # those added
    instructions_unconfirmed: list[str] = field(default_factory=list)  # the ids of some of those
    instructions_reworded: dict[str, str] = field(default_factory=dict)  # by id, the wording that was not taken
    instructions_removed: list[str] = field(default_factory=list)  # forgotten or superseded elsewhere
    left_in_shared_log: list[str] = field(default_factory=list)  # erased chats whose entries git tracks


class Part(NamedTuple):
    """One kind of content in an archive, such as chats. Its members are named `FOLDER/KEY` and a suffix."""

    folder: str
    suffix: str
    limit: int  # a member's most bytes
    export: Callable[[Bank, list[str]], Members]  # it adds to the list what it had to leave out, and why
    merge_in: Callable[[Bank, Members, MergeTally], None]

    def name_of(self, key: str) -> str:
        return f"{self.folder}/{key}{self.suffix}"

    def key_of(self, name: str) -> str | None:
        """Return the key in a member's name, or None if the name is not this part's or is unsafe as a file name."""
        key = name.removeprefix(f"{self.folder}/").removesuffix(self.suffix)
        if name != self.name_of(key) or not key.isprintable() or key.startswith("."):
            return None
        if not 0 < len(key.encode()) <= _MAX_KEY_BYTES or set(key) & set("/\\:"):
            return None
        return key


class Exported(NamedTuple):
    path: str
    counts: Counter[Part]  # of members
    left_out: list[str]  # each with its cause
    is_seen_by_git: bool


def export_archive(bank: Bank, path: str) -> Exported:
    """Write the private memory to one file, which appears whole or not at all."""
    path = os.path.realpath(path)
    roots = archive_file.root_commits(bank)
    _check_destination(path, roots)
    exported = Exported(path, Counter(), [], _is_seen_by_git(path))
    descriptor, temporary = tempfile.mkstemp(prefix=".mb-export.", suffix=".tmp", dir=os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            archive_file.write(file, _named_members(bank, exported), roots)
            file.flush()
            os.fsync(descriptor)
        _read_back(temporary, roots)
        files.replace(temporary, path)
    finally:
        files.remove(temporary)
    archive_file.save_last_export(bank, path)
    return exported


def import_archives(bank: Bank, paths: Sequence[str]) -> MergeTally:
    """Check all the archives, and only then merge them. If one is refused, none is merged."""
    roots = archive_file.root_commits(bank)
    tally = MergeTally()
    with ExitStack() as stack:
        readers = []
        for path in paths:
            try:
                readers.append(stack.enter_context(archive_file.open_archive(path)))
                _check_archive(readers[-1], roots)
            except archive_file.RefusedError as error:
                raise MemoryBankError(f"nothing was imported from {path}: {error}") from None
        for part in PARTS:
            for reader in readers:
                part.merge_in(bank, _read_members(reader, part), tally)
    return tally


def _check_archive(reader: archive_file.Reader, roots: list[str]) -> None:
    """Read a whole archive, and raise RefusedError unless it is sound and shares one of these root commits."""
    if archive_file.is_other_project(roots, reader.roots):
        raise archive_file.RefusedError(
            "it is of another project (the two share no root commit); import it in a clone of that project"
        )
    for name in reader.names:
        part = next((part for part in PARTS if part.key_of(name)), None)
        if part is None:
            raise archive_file.unsafe_error(f"it holds the unsafe or unknown name {name[:100]!r}")
        reader.read(name, part.limit)


def _named_members(bank: Bank, exported: Exported) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each member to write, and count them in `exported`."""
    for part in PARTS:
        for key, content in part.export(bank, exported.left_out):
            name = part.name_of(key)
            if part.key_of(name) is None:
                exported.left_out.append(f"{name!r} has a name that an archive cannot hold; rename it")
                continue
            exported.counts[part] += 1
            yield name, content


def _check_destination(path: str, roots: list[str]) -> None:
    """Refuse a path whose folder is missing, or that holds anything but an archive of this project."""
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise MemoryBankError(f"there is no folder {folder}; make it, or name another file")
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise MemoryBankError(f"{path} is not a regular file; name a file, such as memory.zip")
    if os.path.getsize(path) and not _is_own_archive(path, roots):
        raise MemoryBankError(f"{path} exists and is not an archive of this project; name another file, or remove it")


def _is_own_archive(path: str, roots: list[str]) -> bool:
    try:
        with archive_file.open_archive(path) as reader:
            return not archive_file.is_other_project(roots, reader.roots)
    except archive_file.RefusedError:
        return False


def _read_back(path: str, roots: list[str]) -> None:
    """Check a new archive as an import would, so that a bad copy never replaces a good one."""
    try:
        with archive_file.open_archive(path) as reader:
            _check_archive(reader, roots)
    except archive_file.RefusedError as error:
        raise MemoryBankError(f"nothing was exported, since `mb import` would refuse the result: {error}") from None


def _is_seen_by_git(path: str) -> bool:
    """Return True if the path is in a checkout and git does not ignore it."""
    repository = git.find(os.path.dirname(path))
    if repository is None or files.is_within(path, repository.common_dir):
        return False
    try:
        return git.run(repository.root, "check-ignore", "--quiet", "--", path, codes=(0, 1)).code == 1
    except git.GitError:  # it lies in a checkout, and nothing says that it is ignored
        return True


def _read_members(reader: archive_file.Reader, part: Part) -> Members:
    for name in reader.names:
        if key := part.key_of(name):
            yield key, reader.read(name, part.limit)


# Forgotten chats


def _export_forgotten_chats(bank: Bank, _problems: list[str]) -> Members:
    """Yield each forgotten chat's key and how often it was forgotten, with none of its text."""
    for key in sorted(bank.forgotten_keys()):
        if not key.startswith("."):
            yield key, str(records.times_forgotten(bank, key))


def _merge_forgotten_chats(bank: Bank, members: Members, tally: MergeTally) -> None:
    """Forget here each chat that the archive has forgotten more often than this clone has."""
    logged = _chats_in_log(progress_log.read_with_private_blocks(bank))
    # An import rewrites no log that the team shares.
    logged_for_team = _chats_in_log(files.read_text(progress_log.path(bank))) if progress_log.is_shared(bank) else set()
    shared_records = records.shared_files(bank)
    for key, content in members:
        times = int(content) if content.isdecimal() else 1
        with bank.locked():
            # If it was forgotten as often here, a record is of what was said since, and stays.
            if records.times_forgotten(bank, key) >= times:
                continue
            records.mark_forgotten(bank, key, times)  # so that `forget` knows a chat that is only in the log
            bank.state.forget(key)
            is_shared = any(name.endswith(f"_{key}.md") for name in shared_records)
            if forget.has_chat(bank, key) or key in logged or is_shared:
                _erase_chat(bank, key, tally, with_log=key not in logged_for_team)
                records.mark_forgotten(bank, key, times)  # erasing counted as one more


def _chats_in_log(log: str) -> set[str]:
    return {mark.partition(":")[0] for mark in log_format.entry_marks(log)}


def _erase_chat(bank: Bank, key: str, tally: MergeTally, *, with_log: bool) -> None:
    try:
        forgotten = forget.forget(bank, key, with_log=with_log)
    except MemoryBankError as error:
        tally.faults.append(str(error))
        return
    tally.erased += 1
    if forgotten.log_entries_left:
        tally.left_in_shared_log.append(key)


# Chats' records


def _export_chats(bank: Bank, problems: list[str]) -> Members:
    catch_up.if_possible(bank)
    # Journals first: one that is merged between the two listings then shows as a record.
    pending = set(journal.pending_keys(bank))
    for key in sorted(pending.union(records.keys(bank))):
        try:
            record = _exported_record(bank, key, has_journal=key in pending)
        except MemoryBankError as error:
            problems.append(str(error))
            continue
        if record:
            times = records.times_forgotten(bank, key)
            yield key, markdown.update_front_matter(record, {_AFTER_FORGETS: str(times)}) if times else record


def _exported_record(bank: Bank, key: str, *, has_journal: bool) -> str:
    """Return a chat's record as it travels, or "" if it is empty. Most need no parsing and no redacting."""
    if has_journal:
        chat = records.load_current(bank, key)
        record = chat.to_text() if chat.entries else ""
    else:
        record = files.read_exact(records.path_of(bank, key), records.MAX_RECORD_BYTES)
    has_body = bool(markdown.without_front_matter(record).strip())
    return _portable_record(record, is_body_clean=is_as_written(record)) if has_body else ""


def _is_forgotten(bank: Bank, key: str, record: str) -> bool:
    """Return True unless the record was begun after the last time that its chat was forgotten."""
    times = markdown.field_text(markdown.split_front_matter(record)[0], _AFTER_FORGETS)[:3]
    return records.times_forgotten(bank, key) > (int(times) if times.isdecimal() else 0)


def _merge_chats(bank: Bank, members: Members, tally: MergeTally) -> None:
    importing.store_in_batches(bank, _store_chats(bank, members, tally))


def _store_chats(bank: Bank, members: Members, tally: MergeTally) -> Iterator[records.CatalogRow | None]:
    for key, record in members:
        if _is_forgotten(bank, key, record):
            tally.forgotten += 1
            continue
        try:
            yield _store_chat(bank, key, record, tally)
        except MemoryBankError as error:  # one spoilt record of ours must not hold up the rest
            tally.faults.append(str(error))


def _store_chat(bank: Bank, key: str, record: str, tally: MergeTally) -> records.CatalogRow | None:
    """Merge an archive's record into ours, and return its catalog row if it changed. The caller holds the lock."""
    record = _portable_record(record)
    theirs = Chat(key, records.path_of(bank, key), record)
    if journal.chat_key(theirs.id) != key:
        theirs.id = key
    if os.path.exists(journal.path_of(bank, key)):
        catch_up.one_chat(bank, key)
    ours = records.load(bank, key)
    # An archive is no evidence of what the user typed.
    ours.expect_imports()
    theirs.state["witnessed"] = []
    chat = _combine_chats(ours, theirs) if os.path.exists(ours.path) else theirs
    if chat is None:
        tally.known += 1
        return None
    importing.save_and_count(bank, chat, tally, was_known=chat is not theirs)
    if not chat.is_worth_telling:
        return None
    row = records.catalog_row(chat)
    if summaries.unlogged_entries(ours.entries):
        return row
    return row._replace(is_unlogged=False)  # the clone where the work was done logs it


def _combine_chats(ours: Chat, theirs: Chat) -> Chat | None:
    """Return our chat with what only theirs has, or None if that is nothing."""
    our_text = ours.to_text()
    our_fields, our_body = markdown.split_front_matter(our_text)
    their_fields, their_body = markdown.split_front_matter(theirs.to_text())
    # A transcript's times are not those that hooks saw, and some are only the time of its file.
    from_transcript = "imported" in ours.state or "imported" in theirs.state
    body = importing.merge_bodies(our_body, their_body, trust_times=not from_transcript)
    new_fields = {name: value for name, value in their_fields.items() if value and name not in our_fields}
    if body == our_body and not new_fields:
        return None
    chat = Chat(ours.key, ours.path, markdown.update_front_matter(our_text.removesuffix(our_body) + body, new_fields))
    _take_state(chat, theirs)
    return chat


def _take_state(chat: Chat, theirs: Chat) -> None:
    """Copy their host, times and branch into the chat, where it has none or theirs are later."""
    chat.host = chat.host or theirs.host
    chat.started = min(filter(None, (chat.started, theirs.started)), default=0.0)
    if theirs.state.get("main"):
        chat.state["main"] = True
    if "imported" in chat.state:
        chat.state["imported"] = max(chat.state["imported"], theirs.state.get("imported", 0))
    if theirs.updated > chat.updated:
        chat.updated = theirs.updated
        chat.branch = theirs.branch or chat.branch
        chat.state["ended"] = theirs.state.get("ended", False)


def _portable_record(record: str, *, is_body_clean: bool = False) -> str:
    """Return a record as it travels: redacted, and with only the state that holds on any machine."""
    record = text.printable(record.removeprefix("\ufeff"))
    fields, body = markdown.split_front_matter(record)
    state = _portable_state(markdown.field_text(fields, STATE_KEY))
    # The goal is derived from the body again whenever a record is saved.
    head = markdown.update_front_matter(record.removesuffix(body), {STATE_KEY: None, "goal": None})
    body = body if is_body_clean else records.redacted_body(body)
    return markdown.update_front_matter(redaction.redact(head) + body, {STATE_KEY: json.dumps(state)})


def _portable_state(saved: str) -> State:
    """Return the valid values under a few keys. The rest names files and journals of one machine."""
    try:
        found = dict(json.loads(saved))
    except (ValueError, TypeError, RecursionError):
        return {}
    state: State = {}
    for flag in ("main", "ended", "delegated", "scripted"):
        if found.get(flag) is True:
            state[flag] = True
    if isinstance(found.get("imported"), int) and found["imported"] >= 0:
        state["imported"] = found["imported"]
    if isinstance(found.get("updated"), int | float) and 0 < found["updated"] < LATEST_TIME:
        state["updated"] = found["updated"]
    return state


# The log


def _export_log(bank: Bank, problems: list[str]) -> Members:
    try:
        log = _redact_log(progress_log.read_with_private_blocks(bank))
    except MemoryBankError as error:
        problems.append(str(error))
        return
    forgotten = bank.forgotten_keys()
    log = _LOG_ENTRY.sub(lambda entry: "" if entry["chat"] in forgotten else entry[0], log)
    for key in forgotten.intersection(log.split()):
        log, _ = log_format.without_torn(log, key)
    if _LOG_MARK.search(log) or log_format.missing_entries("", log):
        yield _LOG_KEY, log


def _merge_log(bank: Bank, members: Members, tally: MergeTally) -> None:
    for _, theirs in members:
        with bank.locked():
            ours = _redact_log(progress_log.read_with_private_blocks(bank))  # as it comes back from a round trip
            lacking = log_format.missing_entries(ours, _with_distinct_marks(_redact_log(theirs), ours))
            tally.log_entries += progress_log.merge_in(bank, "\n\n".join(lacking))


def _redact_log(log: str) -> str:
    """Redact the text between the log's closing marks, so that no mark is taken for a secret's value."""
    pieces = _LOG_MARK.split(redaction.strip_blocks(text.printable(log)))
    pieces[::2] = map(redaction.redact, pieces[::2])
    return "".join(pieces)


def _with_distinct_marks(theirs: str, ours: str) -> str:
    """Return their log without the entries that we have, and with a new mark for any whose mark we use too.

    A chat that went on in both clones has logged two different entries under one number.
    """
    our_marks = log_format.entry_marks(ours)
    our_stretches = {_log_entry_identity(entry) for entry in _LOG_ENTRY.finditer(ours)}

    def marked(entry: re.Match[str]) -> str:
        stretch = _log_entry_identity(entry)
        if stretch in our_stretches:
            return ""
        if f"{entry['chat']}:{entry['part']}" not in our_marks or not _LOG_GOAL.search(entry[0]):
            return entry[0]
        return f"{entry['start']}{entry['part']}_{zlib.crc32(stretch.encode()):08x} -->"

    return _LOG_ENTRY.sub(marked, theirs)


def _log_entry_identity(entry: re.Match[str]) -> str:
    """Return what tells a chat's log entries apart, even once a mark has been made distinct."""
    number = entry["part"].partition("_")[0]
    return " ".join([entry["chat"], number, entry["minute"], *_LOG_GOAL.findall(entry[0])])


# Instructions and facts


def _export_forgotten_instructions(bank: Bank, _problems: list[str]) -> Members:
    store = Store(bank)
    written_again = {instruction.id for instruction in store.every()}
    for identifier in sorted(store.forgotten_ids() - written_again):
        if instruction_files.is_own_id(identifier):
            yield identifier, ""


def _merge_forgotten_instructions(bank: Bank, members: Members, tally: MergeTally) -> None:
    store = Store(bank)
    with bank.locked():
        ids = {key for key, _ in members if instruction_files.is_own_id(key)} - store.forgotten_ids()
        if gone := [each for each in store.every() if each.scope == "here" and each.id in ids]:
            injected.erase_all(bank)
            store.remove(*gone)
            cues.clear(bank)
            tally.instructions_removed += [each.id for each in gone]
        for identifier in ids:
            store.mark_forgotten(identifier)


def _export_instructions(bank: Bank, problems: list[str]) -> Members:
    if private := instruction_files.private(bank, problems):
        content = curating.redacted("".join(map(instruction_files.render, private)))
        yield _seal(content), content


def _merge_instructions(bank: Bank, members: Members, tally: MergeTally) -> None:
    store = Store(bank)
    for seal, content in members:
        is_ours = seal == _seal(content)
        with bank.locked():
            known = {each.id: each for each in store.every()}
            added = []
            for each in _not_forgotten(store, bank.forgotten_keys(), content, known):
                arriving = each if is_ours else _without_evidence(each, known)
                if own := known.get(arriving.id):
                    known[own.id] = _merge_details(store, own, arriving, tally)
                elif arriving.superseded_by or not any(_is_same_instruction(own, arriving) for own in known.values()):
                    known[arriving.id] = arriving
                    added.append(arriving)
            if added:
                store.add(*added)
        _count_added([each for each in added if not each.superseded_by], tally)


def _not_forgotten(
    store: Store, forgotten_chats: set[str], content: str, known: dict[str, Instruction]
) -> Iterator[Instruction]:
    """Yield the instructions in an archive's text, each id once, but for those that were forgotten here."""
    passed_over = store.forgotten_ids()
    for arriving in instruction_files.parse(curating.redacted(content), "here"):
        # Wording bars only what a chat wrote: the user may have saved the same again on purpose.
        is_barred = arriving.chat and (arriving.chat in forgotten_chats or store.is_forgotten(arriving))
        if arriving.id not in passed_over and (arriving.id in known or not is_barred):
            passed_over.add(arriving.id)
            yield arriving


def _seal(content: str) -> str:
    """Return a signature of the text that only this user, on this machine, can make.

    Anyone can write an archive, so its evidence is believed only where it was made. The signature is the member's name.
    Elsewhere the instructions arrive unconfirmed, with their quotes kept aside.
    """
    path = os.path.join(keys_folder(), _SEAL_KEY_FILE)
    with Store(None).locked("user"):
        if not files.read_bytes(path):
            files.write_atomic(path, os.urandom(32).hex(), mode=files.PRIVATE_FILE)
        return hmac.digest(files.read_text(path).encode(), content.encode(), "sha256").hex()


def _without_evidence(arriving: Instruction, known: dict[str, Instruction]) -> Instruction:
    """Return the instruction unconfirmed, and unable to supersede a user-wide instruction or a denial."""
    protected = {each.id for each in known.values() if each.scope == "user" or each.deny}
    supersedes = tuple(identifier for identifier in arriving.supersedes if identifier not in protected)
    return arriving.from_elsewhere()._replace(supersedes=supersedes)


def _merge_details(store: Store, own: Instruction, arriving: Instruction, tally: MergeTally) -> Instruction:
    """Add an instruction's details to our copy, and return that. Where the wording differs, ours stays."""
    if own.scope != "here":
        return own
    merged = own._replace(
        is_confirmed=own.is_confirmed or (arriving.is_confirmed and own.text == arriving.text),
        files=tuple(dict.fromkeys(own.files + arriving.files)) if own.files else (),
        deny=tuple(dict.fromkeys(own.deny + arriving.deny)),
        supersedes=tuple(dict.fromkeys(own.supersedes + arriving.supersedes)),
        superseded_by=own.superseded_by or arriving.superseded_by,
    )
    store.update(own, merged)
    if merged.superseded_by != own.superseded_by:
        tally.instructions_removed.append(own.id)
    if curating.redacted(own.text) != arriving.text:
        tally.instructions_reworded[own.id] = arriving.text[:_SHOWN_CHARS]
    return merged


def _count_added(added: list[Instruction], tally: MergeTally) -> None:
    instructions = [each for each in added if not each.is_fact]
    tally.facts += len(added) - len(instructions)
    tally.instructions += len(instructions)
    tally.instructions_unconfirmed += [each.id for each in instructions if not each.is_users_own]


def _is_same_instruction(own: Instruction, arriving: Instruction) -> bool:
    """Return True if ours already says all that the arriving one does, under another id."""
    if own.scope != "here" or own.superseded_by or (arriving.is_users_own and not own.is_users_own):
        return False
    is_same = (own.text, own.files, own.supersedes) == (arriving.text, arriving.files, arriving.supersedes)
    return is_same and set(arriving.deny) <= set(own.deny)


# The parts of an archive. A new part is one more row, and a new `archive_file.VERSION`.
FORGOTTEN = Part("forgotten", "", 3, _export_forgotten_chats, _merge_forgotten_chats)
CHATS = Part("sessions", ".md", records.MAX_RECORD_BYTES, _export_chats, _merge_chats)
LOG = Part("log", ".md", files.MAX_FILE_BYTES, _export_log, _merge_log)
FORGOTTEN_INSTRUCTIONS = Part(
    "forgotten-instructions", "", 0, _export_forgotten_instructions, _merge_forgotten_instructions
)
INSTRUCTIONS = Part(
    "instructions", ".md", 2 * instruction_files.MAX_FILE_BYTES, _export_instructions, _merge_instructions
)
# Older archives have what chats were told. It may quote what has been forgotten since, so it is passed over.
TOLD = Part("told", ".jsonl", files.MAX_FILE_BYTES, lambda *_: iter(()), lambda *_: None)
# In the order of merging. What was forgotten comes first, so that no later part brings it back.
PARTS = (FORGOTTEN, FORGOTTEN_INSTRUCTIONS, CHATS, LOG, INSTRUCTIONS, TOLD)
