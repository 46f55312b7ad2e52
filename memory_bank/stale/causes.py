"""Finding the commit that made an anchor stale, or that removed a name from the code. Hooks never import this."""

import os
import posixpath
import re
import stat
import string
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from tree_sitter import Node

from memory_bank import files, git
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.stale import fingerprint, history, parsing, references
from memory_bank.stale.fingerprint import NotChecked, Source
from memory_bank.stale.history import UNCOMMITTED, Cause, History
from memory_bank.stale.references import Anchor
from memory_bank.stale.verdicts import Verdict

_MOST_EDITS = 50  # judged for each file

MOST_COMMITS = 3000
_MOST_VERSIONS = 8  # parsed for each name
_MOST_BYTES = 512 * 1024  # a larger source file is seldom written by hand
_PROSE_ENDINGS = (".md", ".mdx", ".mdc", ".markdown", ".rst", ".txt", ".adoc", ".log", ".jsonl", ".patch", ".diff")
_FOREIGN_FOLDERS = ("node_modules", "vendor", "third_party", "dist", ".venv", "venv", "site-packages")
_PATCH = (
    *("-p", "-U0", "--full-index", "-M100%", "--diff-filter=MD", "--no-ext-diff", "--no-textconv"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--relative"),
)
_WORD_BYTES = (string.ascii_letters + string.digits + "_").encode()
_ONLY_WORDS = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))
_COMMENT_LINE = re.compile(rb"^[ \t]*(?://|#+ |\* |/\*(?!.*\*/[ \t]*\S)).*", re.MULTILINE)
_DEFINING_WORD = rb"\b(?:class|interface|enum|struct|record|trait|type|object|module|def|fn|fun|func|function|const)\s+"
_TEST_PATH = re.compile(r"(?:^|[/._-])(?:tests?|specs?|mocks?|fixtures?)[/._-]|Tests?\.")
_IMPORTS = re.compile(r"=\s*(?:await\s+)?(?:require|import)\(")


class _Edit(NamedTuple):
    cause: Cause
    before: str  # the ids of two blobs
    after: str


class Removal(NamedTuple):
    """Where a name was defined, and the change that removed it."""

    path: str  # the file that defined the name
    cause: Cause


class _Version(NamedTuple):
    """A file as it was before a change that took lines out of it."""

    path: str
    blob: str
    cause: Cause


def of_stale_anchors(bank: Bank, judged: Mapping[Anchor, Verdict], past: History) -> dict[Anchor, Cause | None]:
    """Return the change that made each anchor stale, or None where history does not show it.

    It is found by fingerprinting the past versions of the anchor's file.
    """
    if not past.has_commits:
        return {}
    stale = sorted(each for each, verdict in judged.items() if verdict.state != "fresh")
    edited = [each for each in stale if references.exists(bank, each.path)]
    found = {each: past.cause_of_loss(each.path) for each in set(stale).difference(edited)}
    if not edited:
        return found
    edits = _edits_by_path(bank, {each.path for each in edited})
    blobs = past.read({blob for listed in edits.values() for edit in listed for blob in (edit.before, edit.after)})
    for path, anchors in groupby(edited, key=lambda each: each.path):
        now = fingerprint.load_source(bank, path)
        version = cache(partial(_past_source, path, blobs))  # so that each is parsed at most once
        for each in anchors:
            found[each] = _cause_of_edit(each, now, edits.get(path, []), version)
    return found


def of_removed_names(bank: Bank, names: Collection[str], past: History, problems: list[str]) -> dict[str, Removal]:
    """Return the removal of each name that the code once defined and no longer has.

    One pass over the files rules out the names that are still there. One pass over the diffs finds the versions that
    lost a line with one of the others, and the parser says which of those versions defined it.
    """
    if not names or not past.has_commits:
        return {}
    missing = _not_in_code(bank, {name.encode() for name in names}, past)
    if not missing:
        return {}
    if history.is_partial(bank):
        problems.append("this clone is partial, so names in prose were not checked; clone without `--filter`")
        return {}
    try:
        suspects = _versions_that_lost(bank, missing, problems)
        blobs = past.read({version.blob for versions in suspects.values() for version in versions})
    except git.GitError as error:  # warnings never decide the exit code, so neither does a failure to find them
        problems.append(f"names in prose were not checked: {error}")
        return {}
    defined: dict[str, set[str]] = {}
    found = {}
    for name, versions in suspects.items():
        for version in versions:
            if version.blob not in defined:
                defined[version.blob] = _defined_in(version.path, blobs.get(version.blob, b""))
            if name in defined[version.blob]:
                found[name] = Removal(version.path, version.cause)
                break
    return found


def _past_source(path: str, blobs: Mapping[str, bytes], blob: str) -> Source:
    return Source(path, references.with_plain_endings(blobs.get(blob, b"")))


def _cause_of_edit(
    each: Anchor, now: Source | None, edits: list[_Edit], version: Callable[[str], Source]
) -> Cause | None:
    if not edits or now is None:
        return UNCOMMITTED
    code_now = _fingerprint_in(each, now)
    committed = _fingerprint_in(each, version(edits[0].after))
    if committed == each.fingerprint:
        return UNCOMMITTED
    last_change = None if committed == code_now else UNCOMMITTED
    for edit in edits:
        if last_change and not code_now:  # a symbol that is gone went with its last change
            break
        before, after = _fingerprint_in(each, version(edit.before)), _fingerprint_in(each, version(edit.after))
        if before == after:
            continue
        if before == each.fingerprint:
            return edit.cause
        last_change = last_change or edit.cause
    return last_change  # the anchored code may never have been committed


def _fingerprint_in(each: Anchor, source: Source) -> str | None:
    try:
        return source.fingerprint_like(each)
    except NotChecked:
        return None


def _edits_by_path(bank: Bank, paths: set[str]) -> dict[str, list[_Edit]]:
    """Return each file's edits, newest first. The paths go through standard input, as there may be thousands."""
    listed = "".join(f"{path}\n" for path in ["HEAD", "--", *sorted(paths)])
    options = ("--topo-order", "--raw", "--no-abbrev", "--no-renames", "--relative", "-z", history.CAUSE_FORMAT)
    # With `-c`, a merge is listed for the files that differ from all its parents.
    log = history.ask_git(bank.project, "--literal-pathspecs", "log", "-c", *options, "--stdin", stdin=listed)
    found: dict[str, list[_Edit]] = {}
    cause = UNCOMMITTED
    # After a commit's line come pairs of `:MODE MODE BLOB BLOB STATUS` and path.
    fields = filter(None, (field.strip("\n") for field in log.split("\0")))
    for field in fields:
        if field.startswith(":"):
            blobs = re.findall(r"[0-9a-f]{40,}", field)
            found.setdefault(next(fields, ""), []).append(_Edit(cause, blobs[0], blobs[-1]))
        else:
            cause = history.parse_cause(field) or cause
    return {path: edits[:_MOST_EDITS] for path, edits in found.items()}


def _words(data: bytes) -> list[bytes]:
    return data.translate(_ONLY_WORDS).split()


def _not_in_code(bank: Bank, names: set[bytes], past: History) -> set[bytes]:
    """Return the names that no code uses. One that is used may come from a library, macro or unparsed language."""
    missing = set(names)
    for path, data in _code_files(bank, past):
        if not missing.isdisjoint(_words(path + b" " + data)):
            is_binary = b"\0" in data[:8000]
            code = b"" if is_binary else _COMMENT_LINE.sub(b"", references.with_plain_endings(data))
            missing.difference_update(_words(path), _words(code))
        if not missing:
            break
    return missing


def _code_files(bank: Bank, past: History) -> Iterator[tuple[bytes, bytes]]:
    """Yield the path and content of each file that is neither prose nor huge. An unreadable one counts as empty."""
    paths = (path for path in past.present if path.isprintable() and not path.lower().endswith(_PROSE_ENDINGS))
    for folder, group in groupby(paths, key=lambda path: path.rpartition("/")[0]):
        # Resolving links takes longer than reading, so it is done for each folder and not for each file.
        is_inside = files.is_within(os.path.realpath(f"{bank.project}/{folder}"), bank.project)
        for path in group:
            whole_path = f"{bank.project}/{path}"
            try:
                info = os.lstat(whole_path)
                is_plain = is_inside and stat.S_ISREG(info.st_mode)
                size = info.st_size if is_plain else os.path.getsize(whole_path)
            except OSError:
                continue
            if size <= parsing.MAX_PARSED_BYTES:
                yield path.encode(), _read_code(bank, path, size, is_plain=is_plain)


def _read_code(bank: Bank, path: str, size: int, *, is_plain: bool) -> bytes:
    try:
        if not is_plain:
            return references.read_file(bank, path) or b""
        with open(f"{bank.project}/{path}", "rb", buffering=0) as file:
            return file.read(size)
    except (MemoryBankError, OSError):
        return b""


def _versions_that_lost(bank: Bank, names: set[bytes], problems: list[str]) -> dict[str, list[_Version]]:
    """Return the versions that lost a line with each name: likely definitions first, each kind newest first."""
    likely: dict[bytes, list[_Version]] = {}
    others: dict[bytes, list[_Version]] = {}
    for version, lost in _removed_lines(_patches(bank, problems)):
        for name in names.intersection(_words(lost)):
            ranked = likely if _looks_defined(name, lost) else others
            ranked.setdefault(name, []).append(version)
    return {
        name.decode(): [*likely.get(name, [])[:_MOST_VERSIONS], *others.get(name, [])[:_MOST_VERSIONS]]
        for name in sorted({*likely, *others})
    }


def _looks_defined(name: bytes, lost: bytes) -> bool:
    """Return True if the lines seem to define the name, as `class Cart` and `int total(int n) {` do."""
    return bool(re.search(rb"%s%s\b|[^.\w]%s\(.{0,300}\{\s*$" % (_DEFINING_WORD, name, name), lost, re.MULTILINE))


def _patches(bank: Bank, problems: list[str]) -> Iterator[bytes]:
    """Yield the lines of the uncommitted diff, then of each commit's. They may be many, so they go through a file."""
    sources = [f"*{ending}" for ending in parsing.FILE_ENDINGS]
    sources += [f":(exclude,glob)**/{folder}/**" for folder in _FOREIGN_FOLDERS]
    settings = ("-c", f"core.bigFileThreshold={_MOST_BYTES}", "-c", "core.quotePath=false")
    log = ("log", "--no-merges", f"--max-count={MOST_COMMITS}", history.CAUSE_FORMAT)
    commits = 0
    with tempfile.TemporaryDirectory(prefix="mb-") as folder:
        output = os.path.join(folder, "patches")
        for command in (("diff",), log):
            history.ask_git(bank.project, *settings, *command, *_PATCH, f"--output={output}", "HEAD", "--", *sources)
            with open(output, "rb") as lines:
                for line in lines:
                    commits += line.startswith(b"\x01")
                    yield line
    if commits >= MOST_COMMITS:
        problems.append(f"names were looked for only in the last {MOST_COMMITS:,} commits that changed code")


def _removed_lines(patches: Iterable[bytes]) -> Iterator[tuple[_Version, bytes]]:
    """Yield each version of a file in the patches, with the lines that it lost."""
    version = _Version("", "", UNCOMMITTED)
    lost: list[bytes] = []
    for line in patches:
        if line.startswith(b"-") and version.path:
            lost.append(line)
        elif line.startswith((b"diff ", b"\x01")):
            yield version, b"".join(lost)
            lost = []
            cause = history.parse_cause(line.decode(errors="replace")) or version.cause
            version = _Version("", "", cause)
        elif line.startswith(b"index "):
            version = version._replace(blob=line[6:].partition(b".")[0].decode())
        elif line.startswith(b"--- a/"):
            version = version._replace(path=line[6:].rstrip(b"\t\r\n").decode(errors="replace"))
    yield version, b"".join(lost)


def _defined_in(path: str, data: bytes) -> set[str]:
    """Return the names that a file defines and prose could mean, each without its owner."""
    if ".min." in posixpath.basename(path):
        return set()
    is_test = bool(_TEST_PATH.search(path))
    found = set()
    for dotted, nodes in Source(path, data).definitions.items():
        owner, _, name = dotted.rpartition(".")
        # The members of a test's mocks are named after other people's code.
        is_mocked = is_test and owner and "test" not in name.lower()
        if not is_mocked and any(_is_own_definition(node) for node in nodes):
            found.add(name)
    return found


def _is_own_definition(node: Node) -> bool:
    """Return False for an option passed to a library, an attribute set on its object, or an import."""
    if node.type == "pair":
        return any("function" in child.type for child in node.named_children)
    target = node.child_by_field_name("left") or node.child_by_field_name("name")
    if target is not None and target.type.endswith(("pattern", "attribute", "member_expression", "subscript")):
        return parsing.node_text(target).startswith(("exports.", "module.exports."))
    return not (node.type == "variable_declarator" and _IMPORTS.search(parsing.node_text(node)))
