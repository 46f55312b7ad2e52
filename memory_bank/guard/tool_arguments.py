"""The files and web addresses that an MCP call's arguments or a search tool's globs name.

A search of a whole folder is no use of any one file, and neither is one with a glob such as `*.py` that merely
reaches into a denied folder: refusing those would stop most searches.
"""

import os
import re
from collections.abc import Iterator, Mapping
from glob import escape, iglob
from itertools import islice
from typing import Any, Literal, NamedTuple

from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import matching
from memory_bank.guard.matching import Act
from memory_bank.text import globs, host_formats
from memory_bank.text.host_formats import mcp_name

Use = Literal["read", "edit", "append", "move", "remove"]

MAX_FILES = 2000
_MAX_PATH_CHARS = 4096
_OUR_SERVER = mcp_name("memory-bank")
_OUR_TOOLS_WITH_PATHS = ("why", "note", "remember")  # their paths say what a memory is about

_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"  # `outputURIPath` has three


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Words in an argument's name, in the singular.
_FILE_NOUNS = _word_set("path file filename filepath pathname attachment dir directory directorie folder cwd workdir")
_GLOB_NOUNS = _word_set("glob include")
_CONTENT_NOUNS = _word_set("content edit patch diff")
_PROSE_NOUNS = _CONTENT_NOUNS | _word_set(
    "text body message title subject description summary comment note reason prompt question answer thought query "
    "querie q search term keyword pattern regex sql code string str line label tag old new replacement"
)
_LEFT_OUT = _word_set("exclude excluded ignore ignored skip")
_FILTERS = _GLOB_NOUNS | _word_set("pattern filter extension name filename file")
_FOLDERS = _word_set("dir directory folder")
_SURROUNDINGS = _word_set("cwd workdir working root base repo repository project workspace")
_SOURCES = _word_set("source src from input template attachment")
_OUTPUTS = _word_set("output out outfile destination dest dst save")
_TARGETS = _word_set("target to new")
_DATA_NOUNS = _word_set(
    "field property propertie attribute column selector expression json jq"
)  # `item.key` is no file
_ADDRESS_NOUNS = _word_set("url uri href")

_WEB_SCHEMES = ("http://", "https://", "ws://", "wss://", "ftp://")

# Words in a tool's name.
_VERBS: dict[str, Use] = {
    **dict.fromkeys(_word_set("read get list search find grep view show open stat upload attach send"), "read"),
    **dict.fromkeys(_word_set("write edit save patch replace overwrite modify truncate chmod download export"), "edit"),
    **dict.fromkeys(_word_set("append prepend insert touch mkdir"), "append"),
    **dict.fromkeys(_word_set("move mv rename"), "move"),
    **dict.fromkeys(_word_set("delete remove rm rmdir unlink trash"), "remove"),
}
_COPYING_VERBS = _word_set("copy cp convert")
_VAGUE_VERBS = _word_set("create update put push set make")  # `create_file` writes its path; `create_issue` does not
# As a tool's whole name, these say that it works on files. `get`, `set` or `delete` may work on anything.
_FILE_VERBS = _word_set(
    "read cat head tail open view stat write edit save append touch mkdir move mv copy cp rm unlink"
)

_MAX_GLOB_CHARS = 64 * 1024  # with its braces expanded
_MAX_MATCHES = 500  # in one folder


class _Argument(NamedTuple):
    """One text among the arguments, however deep."""

    name: tuple[str, ...]  # the words of its key
    value: str
    folder: str  # where a relative path starts, if an argument beside it or above it says so


class _Tool(NamedTuple):
    use: Use  # what it does to a path whose name says no more
    is_about_files: bool  # or may be, since its name is a bare verb
    is_named_for_files: bool
    has_target: bool  # it takes from one path and puts at another


def acts_of_mcp_arguments(call: ToolCall, project: str) -> list[Act]:
    """Return the files and hosts that an MCP call names. Allowing the tool allows them, unless a rule restricts one.

    Raise MemoryBankError past `MAX_FILES`. No schema says which argument is a path, so this goes by the words in the
    names of the tool and its arguments.
    """
    if mcp_name(call.server) in (_OUR_SERVER, "") and call.name in _OUR_TOOLS_WITH_PATHS:
        return []
    tool = _classify_tool(call)
    # `delete_files` with a folder and a pattern does not take all that is in the folder.
    filters = {name for name in map(_words_in, call.arguments) if _FILTERS.intersection(name[-1:])}
    found = {}
    hosts = {}
    for argument in _text_arguments(call.arguments):
        use = _use_of_argument(tool, argument.name)
        with_contents = use in ("move", "remove") and tool.is_about_files and filters <= {argument.name}
        if path := _path_in(argument, call.cwd or project, tool):
            found[use, path, with_contents] = matching.file_act(use, path, with_contents=with_contents, is_implied=True)
        if len(found) > MAX_FILES:
            raise MemoryBankError(f"it names over {MAX_FILES:,} files")
        if _is_address(argument.name, argument.value.strip()):
            host = matching.host_of(argument.value)
            hosts[host] = Act("WebFetch", (host,), is_implied=True)
    return [*found.values(), *hosts.values()]


def acts_of_glob(call: ToolCall, project: str, patterns: list[str]) -> list[Act]:
    """Return the reads that a search asks for: each glob as a path, and those of its matches that a rule may cover.

    `patterns` are those of the rules that restrict reading.
    """
    roots = call.paths or (call.cwd or project,)
    found = []
    for glob in _split_globs(call.glob):
        for root in roots:
            found.append(os.path.join(root, glob.replace("**/", "")))
            if call.lists_names and globs.has_shell_wildcard(os.path.basename(glob)):
                continue  # it shows no file's text, so only what it asks for by name counts
            found += _matching_files(os.path.normpath(root), glob, project, patterns)
    return [matching.file_act("read", path) for path in dict.fromkeys(found)]


def _is_address(name: tuple[str, ...], value: str) -> bool:
    """Return True if an argument is a web address. One that prose mentions is not fetched."""
    has_web_scheme = value[:8].lower().startswith(_WEB_SCHEMES)
    if not _ADDRESS_NOUNS.intersection(name[-1:]):
        return has_web_scheme and not _says_prose(name) and len(value.split(None, 1)) == 1
    # A tool may add the scheme to `example.com/a` itself.
    return has_web_scheme or bool(re.match(r"[\w-]++(?:\.[\w-]++)++(?::\d++)?(?:[/?#]|$)", value))


def _words_in(name: str) -> tuple[str, ...]:
    return tuple(word.lower().removesuffix("s") for word in re.findall(_WORD, name[:200]))


def _classify_tool(call: ToolCall) -> _Tool:
    words = _words_in(call.name)
    is_about_files = len(words) == 1 or not _FILE_NOUNS.isdisjoint(words)
    use = _use_by_verb(words, call.arguments, is_about_files=is_about_files)
    is_named_for_files = is_about_files and not (_FILE_NOUNS | _FILE_VERBS).isdisjoint(words)
    has_target = use != "read" or not _COPYING_VERBS.isdisjoint(words)
    return _Tool(use, is_about_files, is_named_for_files, has_target)


def _use_by_verb(words: tuple[str, ...], arguments: Mapping[str, Any], *, is_about_files: bool) -> Use:
    if "replace" in words:  # also after `search_and_`
        return "edit"
    if use := _first_verb(words, is_about_files=is_about_files):
        return use
    # One tool may do several things, as `text_editor` does with `command: "view"`.
    for key in ("command", "action", "operation", "mode"):
        action = arguments.get(key)
        if isinstance(action, str) and (use := _first_verb(_words_in(action)[:2], is_about_files=True)):
            return use
    if any(_CONTENT_NOUNS.intersection(_words_in(key)[-1:]) for key in arguments):
        return "edit"
    return "read"


def _first_verb(words: tuple[str, ...], *, is_about_files: bool) -> Use | None:
    for word in words:
        if word in _VERBS:
            return _VERBS[word]
        if word in _VAGUE_VERBS and is_about_files:
            return "edit"
    return None


def _use_of_argument(tool: _Tool, name: tuple[str, ...]) -> Use:
    if _OUTPUTS.intersection(name) or (tool.has_target and _TARGETS.intersection(name)):
        return tool.use if tool.use in ("append", "remove") else "edit"
    if _SURROUNDINGS.intersection(name):
        return "read"
    if _SOURCES.intersection(name) and tool.use not in ("move", "remove"):
        return "read"
    return tool.use


def _text_arguments(arguments: Mapping[str, Any]) -> Iterator[_Argument]:
    """Yield each text among the arguments, however deep.

    A list's items go by the list's name. There is no recursion, since the depth is the caller's choice.
    """
    pending: list[tuple[tuple[str, ...], object, str]] = [((), arguments, "")]
    while pending:
        name, value, folder = pending.pop()
        if isinstance(value, str):
            yield _Argument(name, value, folder)
        elif isinstance(value, list):
            pending += [(name, item, folder) for item in reversed(value)]
        elif isinstance(value, Mapping):
            pending += reversed(list(_object_members(name, value, folder)))


def _object_members(
    name: tuple[str, ...], members: Mapping[str, Any], folder: str
) -> Iterator[tuple[tuple[str, ...], object, str]]:
    named_folder = _folder_among(members)
    inner_folder = os.path.join(folder, named_folder) if named_folder else folder
    for key, value in members.items():
        words = _words_in(key)
        if _says_file(name) and _looks_like_path(key):  # "files": {"a.py": "its text"}
            yield name, key, folder
        elif _says_file(name) and words == ("name",):  # "files": [{"name": "a.py"}]
            yield name, value, inner_folder
        elif not _LEFT_OUT.intersection(words):
            yield words, value, (folder if value is named_folder else inner_folder)


def _folder_among(members: Mapping[str, Any]) -> str:
    """Return the folder in which the other arguments' paths lie, such as `repo_path` beside `files`."""
    for key, value in members.items():
        words = _words_in(key)
        if not isinstance(value, str) or not _could_be_path(value) or not words:
            continue
        if words[0] in _FOLDERS or (words[0] in _SURROUNDINGS and words[-1] in _FILE_NOUNS | {"root"}):
            return os.path.expanduser(host_formats.file_uri_path(value) or value)
    return ""


def _path_in(argument: _Argument, start: str, tool: _Tool) -> str:
    """Return the absolute path that an argument names, or ""."""
    name, value, folder = argument
    if not _could_be_path(value) or _says_prose(name):
        return ""
    if path := host_formats.file_uri_path(value):
        return path
    path = os.path.join(start, folder, os.path.expanduser(value))
    if "://" not in value and (_says_file(name) or _is_path_by_its_form(argument, path, tool)):
        return path
    return ""


def _is_path_by_its_form(argument: _Argument, path: str, tool: _Tool) -> bool:
    """Return True if a value looks like a file where its name leaves that open: `source` may be a branch too."""
    value = argument.value
    has_direction = not (_SOURCES | _OUTPUTS | _TARGETS).isdisjoint(argument.name[-1:])
    if has_direction and tool.is_about_files and (" " not in value or value.startswith(("/", "~/"))):
        return True
    if not _looks_like_path(value):
        return False
    is_likely_file = tool.is_named_for_files and not _says_data(argument.name)
    is_rooted = tool.is_about_files and value.startswith(("/", "~/", "./", "../"))
    if " " not in value and (has_direction or is_likely_file or is_rooted):
        return True
    return os.path.isfile(path)


def _says_file(name: tuple[str, ...]) -> bool:
    if not name or _says_data(name):
        return False
    if name[-1] in ("name", "pattern", "list"):  # `file_name`
        return _says_file(name[:-1])
    return name[-1] in _FILE_NOUNS or name[-1] in _GLOB_NOUNS or (name[0] in _FILE_NOUNS and "to" in name)


def _says_data(name: tuple[str, ...]) -> bool:
    """Return True if the name is of a place in a record: `field` or `json_path`, but not `output_json_path`."""
    return bool(name) and name[0] in _DATA_NOUNS and name[1:] in ((), ("name",), ("path",))


def _says_prose(name: tuple[str, ...]) -> bool:
    return bool(name) and name[-1] in _PROSE_NOUNS and not _says_file(name)


def _could_be_path(value: str) -> bool:
    if not 0 < len(value) <= _MAX_PATH_CHARS or "\n" in value or "\0" in value:
        return False
    try:
        os.fsencode(value)
    except UnicodeEncodeError:  # half of a surrogate pair
        return False
    return True


def _looks_like_path(value: str) -> bool:
    return "/" in value or "." in value or os.sep in value


def _split_globs(text: str) -> list[str]:
    """Return the separate globs in a text: `*.{pem,key} .env,!*.md` has three.

    Hosts split at spaces and commas, and `!` leaves files out.
    """
    found = []
    for piece in dict.fromkeys([text, *text.split()]):
        for expanded in globs.expand_braces(piece, _MAX_GLOB_CHARS):
            found += expanded.split(",")
    if len(text.split()) > 1 and globs.has_shell_wildcard(text):  # several globs, and no name with a space in it
        found = [glob for glob in found if " " not in glob]
    wanted = [glob for glob in found if glob and not glob.startswith("!") and "\0" not in glob]
    return [os.path.expanduser(glob).removeprefix("./") for glob in dict.fromkeys(wanted)]


def _matching_files(root: str, glob: str, project: str, patterns: list[str]) -> Iterator[str]:
    """Yield the files that a glob matches.

    Walking the tree would take too long, so this looks where the glob starts and in the folders that rules name.
    """
    above, name = os.path.split(glob)
    if _takes_any_name(name):
        return
    start = os.path.normpath(os.path.join(root, above.replace("**", ".")))
    folders = [start]
    for pattern in patterns:
        folder = _folder_of_rule(pattern, project, name)
        reach = matching.comparable(os.path.join(root, above, ""))
        is_reached = not above or globs.matches_token(reach, matching.comparable(os.path.join(folder, "")))
        if folder and matching.is_within(folder, root) and is_reached:
            folders.append(folder)
    for folder in dict.fromkeys(folders):
        matches = iglob(os.path.join(escape(folder), name), include_hidden=True)
        yield from islice(filter(os.path.isfile, matches), _MAX_MATCHES)


def _folder_of_rule(pattern: str, project: str, name: str) -> str:
    """Return the folder in which a rule's files lie.

    A rule for a whole folder counts only against a name without wildcards.
    """
    path = matching.rooted_pattern(pattern, project)
    folder, last = os.path.split(path.replace("/**/", "/"))
    if not _takes_any_name(last) and not os.path.isdir(path):
        return folder
    if globs.has_shell_wildcard(name):
        return ""
    return path if os.path.isdir(path) else folder


def _takes_any_name(name: str) -> bool:
    return not name.strip("*.")
