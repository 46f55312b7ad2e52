"""Wiring our hooks and MCP server into each host's files, reversibly, and taking over from skill-memory-bank."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pydantic

from memory_bank import files, hosts, places
from memory_bank.config_edits.documents import Document, is_standard_json, load_toml
from memory_bank.config_edits.steps import Change, Edit, EditRecord, MoveAside, Step
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import copilot, hook_files
from memory_bank.hosts.base import Host, mapping, sequence
from memory_bank.hosts.hook_files import Hook
from memory_bank.text import host_formats

PREDECESSOR = "skill-memory-bank"
EMPTY_FILES: tuple[object, ...] = ({}, {"version": 1}, {"version": 1, "hooks": {}})
_MATCH_ALL = {"matcher": "*"}  # Cursor imports a Claude file only if some group has a matcher
_GEMINI_HOOK_NAME = "memory-bank"  # Gemini CLI shows it while a hook runs, and `/hooks disable` takes it
_GEMINI_SWITCHES = ("enabled", "disabled", "notifications")  # earlier releases keep these among the events
_PREDECESSOR_MARK = "[memory-bank-skill]"
_OWNED_TAG = "_mb_owned"
_RULE_BLOCK = re.compile(r"<!-- memory-bank-cursor:start -->.*?<!-- memory-bank-cursor:end -->(?:\r?\n)?", re.DOTALL)


class McpConfig(NamedTuple):
    """Where and how a host lists its MCP servers."""

    path: str  # JSON, or TOML if it ends so
    key: str = "mcpServers"
    project_arguments: tuple[str, ...] = ()  # name the project, for a host that starts servers somewhere else
    home: str = "${HOME}"  # the home folder, as the host expands it


class Installer:
    """The edits that wire a host. With these defaults its hooks file has Claude Code's shape."""

    schema = hook_files.GroupsFile  # what the host accepts as a hooks file
    group_fields: Mapping[str, str] | None = {}  # go into each group that we add; None if the file has no groups

    def __init__(self, host: Host) -> None:
        self.host = host

    def hooks_step(self, path: str, hooks: Mapping[str, Hook]) -> Edit:
        """Return the edit that leaves exactly these entries of ours in a file. They are keyed by entrypoint."""
        return Edit("hooks", path, partial(self._put_in, hooks), self._take_out)

    def _put_in(self, hooks: Mapping[str, Hook], path: str, text: str) -> Change:
        document = Document(text, path)
        self._prepare(document, path)
        wanted = {self.host.native_names[event]: self._entry(hook) for event, hook in hooks.items()}
        return hook_files.put_in(document, wanted, self.group_fields)

    def _entry(self, hook: Hook) -> Hook:
        return {"type": "command", **hook}

    def _prepare(self, document: Document, path: str) -> None:
        hook_files.check_groups(document, self.schema, self.host.title)

    def _take_out(self, path: str, text: str, record: EditRecord) -> str | None:
        if "memory-bank" not in text:
            return text
        document = Document(text, path)
        if not hook_files.take_out(document, record):
            return text
        if "hooks" not in record.found:
            document.prune(["hooks"])
        return document.text

    def windows_entry(self, words: Sequence[str]) -> Hook:
        """Return the keys of an entry that runs this program and its arguments on Windows, in place of "command"."""
        return {"command": host_formats.powershell_call(words)}

    def mcp_config(self) -> McpConfig:
        """Return where and how the host lists its MCP servers."""
        return McpConfig(os.path.join(places.agent_dir(self.host.name), "mcp.json"))

    def takeover_steps(self) -> list[Step]:
        """Return the steps that set aside what skill-memory-bank installed."""
        return []

    def project_steps(self, project: str) -> list[Step]:
        """Return the steps that write what a team commits besides the hooks."""
        return []

    def predecessor_files(self, project: str) -> list[str]:
        """Return a project's files that still have skill-memory-bank's hooks."""
        return []

    def advice(self) -> list[str]:
        """Return what the user must still do by hand."""
        return []


class _Cursor(Installer):
    def _put_in(self, hooks: Mapping[str, Hook], path: str, text: str) -> Change:
        document = Document(text, path, hook_files.escape_for_cursor)
        hook_files.check_for_cursor(document, path)
        _add_version(document)
        displaced = hook_files.remove(document, hook_files.find(document, _is_predecessor_entry))
        change = hook_files.put_in(document, {event: hook | {_OWNED_TAG: True} for event, hook in hooks.items()})
        for event, _ in displaced:
            document.prune(["hooks", event])
        hook_files.check_for_cursor(document, path)
        replaced = f", which replaced {len(displaced)} of {PREDECESSOR}'s" if displaced else ""
        return Change(document.text, change.summary + replaced, displaced, change.found)

    def _take_out(self, path: str, text: str, record: EditRecord) -> str:
        if not record.displaced and "memory-bank" not in text:
            return text
        document = Document(text, path, hook_files.escape_for_cursor)
        hook_files.take_out(document, record)
        hook_files.restore_displaced(document, record)
        return document.text

    def mcp_config(self) -> McpConfig:
        # Cursor starts a user's server in the home folder.
        return McpConfig(
            os.path.join(places.agent_dir(self.host.name), "mcp.json"),
            project_arguments=("--project", "${workspaceFolder}"),
            home="${env:HOME}",
        )

    def takeover_steps(self) -> list[Step]:
        rules_file = os.path.join(places.agent_dir(self.host.name), "AGENTS.md")
        rule_block = Edit("rule block", rules_file, _remove_rule_block, _restore_rule_block)
        return [_old_command_step(self.host.name), _old_claude_hooks_step(), rule_block]

    def project_steps(self, project: str) -> list[Step]:
        """Write the rule that fetches the brief. One that is there stays, since `mb init` writes the same file."""

        def put_in(_path: str, text: str) -> Change:
            return Change(text or places.adapter_text("cursor/rule.mdc"), "the rule that fetches the brief")

        def take_out(_path: str, text: str, _record: EditRecord) -> str:
            return text

        return [Edit("rule", files.require_no_link(os.path.join(project, places.RULE_FILE)), put_in, take_out)]

    def predecessor_files(self, project: str) -> list[str]:
        path = hosts.project_hooks_file(self.host.name, project)
        if _OWNED_TAG in files.read_text(path) and hook_files.find(hook_files.read(path), _is_predecessor_entry):
            return [path]
        return []


class _ClaudeCode(Installer):
    group_fields = _MATCH_ALL

    def _prepare(self, document: Document, path: str) -> None:
        super()._prepare(document, path)
        # Earlier releases wrote empty matchers. They match everything too, but Copilot CLI rejects a file for one.
        for place in hook_files.find(document):
            matcher = (*place[:3], "matcher")
            if document.get(matcher) == "":
                document.set(matcher, "*")

    def windows_entry(self, words: Sequence[str]) -> Hook:
        """Use "args", so that no shell reads the command. That would be Git Bash or PowerShell, as installed."""
        return {"command": words[0], "args": list(words[1:])}

    def mcp_config(self) -> McpConfig:
        folder = (
            places.agent_dir(self.host.name)
            if os.environ.get(places.FOLDER_VARIABLES[self.host.name])
            else places.home()
        )
        return McpConfig(os.path.join(folder, ".claude.json"))

    def takeover_steps(self) -> list[Step]:
        return [_old_command_step(self.host.name), _old_claude_hooks_step()]

    def predecessor_files(self, project: str) -> list[str]:
        shared_file = hosts.project_hooks_file(self.host.name, project)
        local_file = os.path.join(os.path.dirname(shared_file), "settings.local.json")
        return [path for path in (shared_file, local_file) if _PREDECESSOR_MARK in files.read_text(path)]

    def advice(self) -> list[str]:
        notes = []
        path = hosts.user_hooks_file(self.host.name)
        if hook_files.read(path).get(["disableAllHooks"]) is True:
            notes.append(f"disableAllHooks in {path} keeps our hooks from running; remove it")
        return notes


class _CodexFile(hook_files.GroupsFile, extra="forbid"):
    description: str = ""


class _Codex(Installer):
    schema = _CodexFile

    def _prepare(self, document: Document, path: str) -> None:
        if not is_standard_json(document.text):
            raise MemoryBankError(f"{path} has comments, and so Codex ignores it; remove them")
        super()._prepare(document, path)

    def windows_entry(self, words: Sequence[str]) -> Hook:
        line = host_formats.powershell_call(words)
        return {"command": line, "commandWindows": line}  # Codex requires the first

    def mcp_config(self) -> McpConfig:
        return McpConfig(os.path.join(places.agent_dir(self.host.name), "config.toml"), key="mcp_servers")

    def advice(self) -> list[str]:
        if not self._awaits_approval():
            return []
        return ["Codex skips hooks until you approve them: start codex, type /hooks and trust the memory-bank entries"]

    def _awaits_approval(self) -> bool:
        """Return True if an entry of ours has no approval. Whether an approval still holds, only Codex knows."""
        config_file = self.mcp_config().path
        config = load_toml(files.read_exact(config_file), config_file)
        approvals = mapping(mapping(config.get("hooks")).get("state"))
        path = hosts.user_hooks_file(self.host.name)
        for place in hook_files.find(hook_files.read(path)):
            event = re.sub("(?<=.)(?=[A-Z])", "_", place[1]).lower()
            if "trusted_hash" not in mapping(approvals.get(f"{path}:{event}:{place[2]}:{place[-1]}")):
                return True
        return False


class _GeminiFile(hook_files.GroupsFile):
    @pydantic.field_validator("hooks", mode="before")
    @classmethod
    def _without_switches(cls, hooks: Any) -> Any:
        if not isinstance(hooks, dict):
            return hooks
        return {key: value for key, value in hooks.items() if key not in _GEMINI_SWITCHES}


class _Gemini(Installer):
    """One file holds Gemini CLI's hooks, its MCP servers and all its other settings."""

    schema = _GeminiFile

    def _entry(self, hook: Hook) -> Hook:
        return super()._entry({"name": _GEMINI_HOOK_NAME, **hook})

    def mcp_config(self) -> McpConfig:
        return McpConfig(hosts.user_hooks_file(self.host.name))

    def advice(self) -> list[str]:
        path = hosts.user_hooks_file(self.host.name)
        notes = []
        settings = hook_files.read(path)
        if settings.get(["hooksConfig", "enabled"]) is False:
            notes.append(f"hooksConfig.enabled in {path} keeps our hooks from running; remove it")
        if _GEMINI_HOOK_NAME in sequence(settings.get(["hooksConfig", "disabled"])):
            notes.append(f"our hooks are disabled in {path}; start gemini and type /hooks enable {_GEMINI_HOOK_NAME}")
        return notes


class _Copilot(Installer):
    """Copilot CLI reads every file in its hooks folder, so we add one of our own."""

    group_fields = None

    def _prepare(self, document: Document, path: str) -> None:
        present = document.data.get("hooks", {})
        if not isinstance(present, dict) or not all(isinstance(entries, list) for entries in present.values()):
            raise MemoryBankError(f'{path}: "hooks" should hold a list for each event; correct it, or remove the file')
        _add_version(document)

    def _entry(self, hook: Hook) -> Hook:
        entry = super()._entry(hook)
        if "command" in entry:
            entry["bash"] = entry.pop("command") + hook_files.FAIL_OPEN
        return entry

    def _take_out(self, path: str, text: str, record: EditRecord) -> str | None:
        rest = super()._take_out(path, text, record)
        if rest and rest != text and Document(rest, path).data in EMPTY_FILES:
            return None  # removes the file
        return rest

    def windows_entry(self, words: Sequence[str]) -> Hook:
        return {"powershell": host_formats.powershell_call(words) + hook_files.FAIL_OPEN_ON_WINDOWS}

    def mcp_config(self) -> McpConfig:
        return McpConfig(os.path.join(places.agent_dir(self.host.name), copilot.MCP_FILE))


_INSTALLERS = {"cursor": _Cursor, "claude-code": _ClaudeCode, "codex": _Codex, "gemini": _Gemini, "copilot": _Copilot}


def get(agent: str) -> Installer:
    """Return the installer of the host of this name."""
    return _INSTALLERS.get(agent, Installer)(hosts.get(agent))


def _add_version(document: Document) -> None:
    if document.get(["version"]) is None:
        document.set(["version"], 1)


def _old_command_step(agent: str) -> MoveAside:
    path = os.path.join(places.agent_dir(agent), "commands", "mb.md")
    return MoveAside(path, "a competing /mb command", lambda _: True)


def _old_claude_hooks_step() -> Edit:
    """Return the edit that sets aside skill-memory-bank's Claude Code hooks, which Cursor fires too."""
    return Edit(
        f"{PREDECESSOR} hooks", hosts.user_hooks_file("claude-code"), _remove_claude_hooks, _restore_claude_hooks
    )


def _is_marked(value: object) -> bool:
    return _PREDECESSOR_MARK in repr(value)


def _remove_claude_hooks(path: str, text: str) -> Change:
    if _PREDECESSOR_MARK not in text:
        return Change(text, "")
    document = Document(text, path)
    displaced = hook_files.remove(document, hook_files.find(document, _is_marked))
    if not displaced:
        return Change(text, "")
    summary = f"replaced {len(displaced)} of {PREDECESSOR}'s Claude-format hooks"
    return Change(document.text, summary, displaced)


def _restore_claude_hooks(path: str, text: str, record: EditRecord) -> str:
    if not record.displaced:
        return text
    document = Document(text, path)
    hook_files.restore_displaced(document, record)
    return document.text


def _is_predecessor_entry(entry: object) -> bool:
    """Return True for an entry of skill-memory-bank's in Cursor's file. It uses the same tag as we do."""
    return isinstance(entry, dict) and entry.get(_OWNED_TAG) is True and not hook_files.is_our_entry(entry)


def _remove_rule_block(_path: str, text: str) -> Change:
    blocks = tuple(_RULE_BLOCK.findall(text))
    return Change(_RULE_BLOCK.sub("", text), f"replaced {PREDECESSOR}'s rule block", blocks)


def _restore_rule_block(_path: str, text: str, record: EditRecord) -> str:
    missing = "".join(block for block in record.displaced if block.strip() not in text)
    if missing and not text.endswith("\n"):
        text += files.newline_of(text)
    return text + missing
