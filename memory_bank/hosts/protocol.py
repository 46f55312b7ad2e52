"""Everything that a host is: the four modules of its package, as protocols."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from memory_bank.capture.entries import Entry
from memory_bank.config_edits.steps import Edit, Step
from memory_bank.events import Event, Reply
from memory_bank.hosts.imported import Imported
from memory_bank.hosts.jsonl import Rows

Hook = dict[str, Any]  # "command", and the event's options from `adapters/HOST/hooks.json`


class Events(Protocol):
    """`events.py`: payloads and answers. Every hook loads it, so it imports little."""

    NAME: str  # as in the table of hosts
    HOOKS_FILE: str  # in the host's folder in the home, and in `places.PROJECT_FOLDERS` alike
    CHAT_VARIABLE: str  # holds the chat's id in the agent's shell; "" if none does
    SHELL_VARIABLE: str  # is set in the agent's shell, and not in the user's own
    KEEPS_START_CONTEXT: bool  # what a chat is told at its start surely arrives, and is still there on resuming
    KEEPS_PROMPT_CONTEXT: bool  # what a chat is told at a prompt surely arrives
    ASKS_USER: bool  # a call that is answered with `ask` never runs before the user has said yes
    ALSO_RUNS_HOOKS_OF: str  # another host whose entries this one runs too, or ""

    def parse(self, name: str, payload: Mapping[str, Any]) -> list[Event]:
        """The events in a payload that reached the entrypoint `name`."""

    def implied(self, event: Event) -> list[Event]:
        """The same happening under names that this host has no hook for. Only the user's handlers get these."""

    def render(self, name: str, reply: Reply) -> dict[str, Any]:
        """The reply, in no more keys than the host honours for this event."""

    def carries_context(self, name: str) -> bool:
        """Whether context in a reply to this event can reach the model."""

    def has_later_gate(self, event: Event) -> bool:
        """Whether this tool call will come to another hook of ours, which knows more."""

    def ends_follow_up(self, event: Event) -> bool:
        """Whether this stop ends a turn that began with a hook's message, sent as if the user had typed it."""

    def replies(self, event: Event) -> list[Entry]:
        """What the user typed in answer to this tool call's questions."""

    def unreported(self, transcript_path: str, project: str, key: str) -> Iterable[Entry]:
        """A running chat from its transcript, if the host has modes in which no hook reports prompts. Else nothing."""

    def unreported_replies(self, transcript_path: str, start: int) -> tuple[list[Entry], int]:
        """What the user typed into dialogs, from this byte of a transcript on, and the byte to start at next time."""


class Guest(Protocol):
    """`guest.py`, only for a host that runs another's entries. It also has a row in `hosts._GUESTS`."""

    def reader(self, payload: Mapping[str, Any]) -> str:
        """The name of this host's module of `Events` that reads the payload, or "" if it is another host's."""


class Transcript(Protocol):
    """`transcript.py`: past chats, for `mb import`."""

    OTHER_SUFFIXES: tuple[str, ...]  # of transcripts that are not JSON Lines

    def folders(self) -> list[str]:
        """Where the host itself keeps transcripts on this machine."""

    def find(self, roots: Sequence[str]) -> list[str]:
        """The transcripts of the chats that ran in these checkouts of a project."""

    def recognises(self, row: Mapping[str, Any]) -> bool:
        """Whether a row shows that a file is in this host's format."""

    def chats(self, rows: Rows) -> Iterator[Imported]: ...


class McpConfig(NamedTuple):
    """Where and how a host lists its MCP servers."""

    path: str  # JSON, or TOML if it ends so
    key: str = "mcpServers"
    project_arguments: tuple[str, ...] = ()  # name the project, for a host that starts servers somewhere else
    home: str = "${HOME}"  # the home folder, as the host expands it


class Install(Protocol):
    """`install.py`: wiring our hooks and MCP server into the host's files, reversibly."""

    TITLE: str  # the host's name in messages

    def hooks_step(self, path: str, hooks: Mapping[str, Hook]) -> Edit:
        """The edit that leaves exactly these entries of ours in a file. They are keyed by entrypoint."""

    def windows_entry(self, words: Sequence[str]) -> Hook:
        """The keys of an entry that runs this program and its arguments on Windows, in place of "command"."""

    def wired(self, path: str) -> dict[str, str]:
        """Our commands in a file, by the host's name for the event. On Windows each is a line of PowerShell."""

    def mcp_config(self) -> McpConfig: ...

    def takeover_steps(self) -> list[Step]:
        """What must be set aside of skill-memory-bank's installation."""

    def project_steps(self, project: str) -> list[Step]:
        """What a team commits besides the hooks."""

    def leftovers(self, project: str) -> list[str]:
        """A project's files that still have skill-memory-bank's hooks."""

    def advice(self) -> list[str]:
        """What installing cannot do for the user."""


class Sample(NamedTuple):
    event: str  # the host's name for it
    payload: dict[str, Any]
    transcript_row: str = ""  # what the host would add to its transcript before it runs the hook


class Samples(Protocol):
    """`samples.py`: playing the host, for `mb doctor`, `mb demo` and `mb hook test`."""

    VARIABLE_PREFIX: str  # of the host's environment variables, which a sample must not inherit

    def sample(self, event: Event) -> Sample:
        """What the host would send. It raises MemoryBankError if the host has no hook for the event."""

    def told(self, answer: Mapping[str, Any]) -> str:
        """The context that the host would pass from a hook's answer to the model."""
