"""Which file plays which role, in each kind of bank that we read. No file is ever renamed."""

import os

from memory_bank import places
from memory_bank.hints import NamedTuple

NATIVE_FOLDER = ".memory-bank"
INSTRUCTIONS_FILE = "instructions.md"  # in the private folder, and in the config folder
INSTRUCTIONS_FOLDER = "instructions"  # the team's, in the bank
ADOPTED_FOLDER = "memory-bank"


class Layout(NamedTuple):
    """Names are matched in any letter case. Within a role, earlier files matter more."""

    name: str
    signs: tuple[str, ...]  # any one of these files identifies the layout
    status: tuple[str, ...]
    tasks: tuple[str, ...]
    roadmap: tuple[str, ...]
    decisions: tuple[str, ...]
    log: str  # where we append entries; elsewhere `progress.md` is a page that gets rewritten
    checklist: str = "checklist.md"  # where we add tasks

    @property
    def log_archive(self) -> str:
        """Holds the entries that were committed before the log became private."""
        return self.log.replace(".md", "-shared.md")


NATIVE = Layout(
    "native",
    signs=("status.md", "checklist.md", "roadmap.md"),
    status=("status.md",),
    tasks=("checklist.md",),
    roadmap=("roadmap.md", "plan.md"),
    decisions=("agreements.md", "lessons.md", "backlog.md"),
    log="progress.md",
)

# Most particular first: the later layouts' files are a subset of the earlier ones'.
ADOPTED = (
    Layout(
        "vanzan01",
        signs=("tasks.md",),
        status=("activeContext.md", "progress.md", "projectbrief.md"),
        tasks=("tasks.md", "checklist.md", "activeContext.md"),
        roadmap=("activeContext.md", "tasks.md", "progress.md"),
        decisions=("activeContext.md", "systemPatterns.md", "backlog.md"),
        log="mb-log.md",
    ),
    Layout(
        "roo",
        signs=("decisionLog.md",),
        status=("activeContext.md", "productContext.md"),
        tasks=("checklist.md", "progress.md", "activeContext.md"),
        roadmap=("progress.md", "activeContext.md"),
        decisions=("decisionLog.md", "backlog.md"),
        log="mb-log.md",
    ),
    Layout(
        "cline",
        signs=("activeContext.md", "projectbrief.md", "productContext.md", "systemPatterns.md"),
        status=("activeContext.md", "progress.md", "projectbrief.md"),
        tasks=("checklist.md", "activeContext.md", "progress.md"),
        roadmap=("activeContext.md", "progress.md"),
        decisions=("activeContext.md", "systemPatterns.md", "backlog.md"),
        log="mb-log.md",
    ),
)


def user_instructions() -> str:
    """The file of the instructions that hold in every project."""
    return os.path.join(places.config_dir(), INSTRUCTIONS_FILE)


def recognise(names: list[str]) -> Layout | None:
    """The layout of a `memory-bank/` folder with these files, or None if it is not a bank."""
    present = {name.lower() for name in names}
    for layout in (*ADOPTED, NATIVE):
        if present.intersection(sign.lower() for sign in layout.signs):
            return layout
    return None
