"""Which file plays which role in each kind of bank that we read. No file is ever renamed."""

import os

from memory_bank import files, places

NATIVE_FOLDER = ".memory-bank"
INSTRUCTIONS_FILE = "instructions.md"  # in the private folder, and in the config folder
INSTRUCTIONS_FOLDER = "instructions"  # the team's, in the bank
PLANS_FOLDER = "plans"  # in the bank
RUNS_FOLDER = "runs"  # in the private folder
ADOPTED_FOLDER = "memory-bank"
CLINE_DOCS = "cline_docs"
ADOPTED_NAMES = (ADOPTED_FOLDER, CLINE_DOCS)
KILO_FOLDER = os.path.join(".kilocode", "rules", ADOPTED_FOLDER)
DOCS_FOLDER = os.path.join("docs", ADOPTED_FOLDER)
# Where other tools keep a bank. These count only in a project that has no other, in this order.
FALLBACK_FOLDERS = (KILO_FOLDER, CLINE_DOCS, DOCS_FOLDER, os.path.join(".cursor", ADOPTED_FOLDER))


class Layout:
    """The names of the files in one kind of bank. They match in any letter case, and earlier ones matter more."""

    def __init__(
        self,
        name: str,
        signs: tuple[str, ...],
        status: tuple[str, ...],
        tasks: tuple[str, ...],
        roadmap: tuple[str, ...],
        decisions: tuple[str, ...],
        log: str,
        checklist: str = "checklist.md",
    ) -> None:
        self.name = name
        self.signs = signs  # any one of these files identifies the layout
        self.status = status
        self.tasks = tasks
        self.roadmap = roadmap
        self.decisions = decisions
        self.log = log  # where we append entries; elsewhere `progress.md` is a page that gets rewritten
        self.checklist = checklist  # where we add tasks

    @property
    def log_archive(self) -> str:
        """Return the name of the file with the entries that were committed before the log became private."""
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

# Its `tasks.md` holds recipes for recurring work, and no open tasks.
KILO = Layout(
    "kilo",
    signs=("context.md", "brief.md", "product.md", "architecture.md", "tech.md"),
    status=("context.md", "brief.md"),
    tasks=("checklist.md", "context.md"),
    roadmap=("context.md",),
    decisions=("context.md", "architecture.md", "backlog.md"),
    log="mb-log.md",
)


def user_instructions() -> str:
    """Return the path of the user's instructions, which apply in every project."""
    return os.path.join(places.config_dir(), INSTRUCTIONS_FILE)


def fallback_folder(path: str) -> str:
    """Return the one of `FALLBACK_FOLDERS` that a path ends in, or ""."""
    return next((folder for folder in FALLBACK_FOLDERS if path.endswith(os.sep + folder)), "")


def recognise(path: str) -> Layout | None:
    """Return the layout of a folder other than `.memory-bank/`, or None if it is not a bank."""
    present = {name.lower() for name in files.names_in(path)}
    possible = [*ADOPTED, NATIVE]
    # Kilo Code's names are everyday ones, so they count only in its folder, and where no other status page is.
    if fallback_folder(path) == KILO_FOLDER and present.isdisjoint(("activecontext.md", "status.md")):
        possible.insert(0, KILO)
    for layout in possible:
        if present.intersection(sign.lower() for sign in layout.signs):
            return layout
    return None
