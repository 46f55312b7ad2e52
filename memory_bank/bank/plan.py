"""A plan as its Markdown gives it. A line that might be misread is refused, since commands hang on it."""

import graphlib
import os
import re
from itertools import chain, pairwise

from memory_bank import files, text
from memory_bank.bank import plan_headings, tasks
from memory_bank.bank.model import Bank
from memory_bank.bank.plan_source import Source
from memory_bank.errors import MemoryBankError
from memory_bank.text import markdown, redaction

MAX_PLAN_BYTES = 1024 * 1024
MAX_STAGES = 500

_NOT_IN_BRANCH_NAMES = re.compile(
    r"""
      [\x00-\x20\x7f~^:?*\[\\]+     # control characters, spaces and git's operators
    | \.{2,} | @\{                  # a..b, a@{1}
    | ^\. | \.(?=(?:lock)?$)        # the dot of .a, a. and a.lock
    """,
    re.VERBOSE,
)
_DONE = re.compile(r"(?i)\W{0,8}(done|completed?)\b|✅")
_BEGUN = re.compile(r"(?i)\W{0,8}(in[ _-]progress|under ?way|started|wip)\b|🔄")
_GIVEN_UP = re.compile(r"(?i)\W{0,8}(abandoned|cancell?ed|superseded|archived)\b")


class Stage:
    """One unit of work in a plan, with its tasks, the stages that it waits for and the commands that verify it."""

    def __init__(self, *, id: str, title: str, line: int, text: str, items: list[tasks.Task]) -> None:
        self.id = id
        self.title = title
        self.line = line
        self.text = text  # as written, heading included
        self.items = items
        self.after: list[str] = []
        self.after_line = 0
        self.verify: list[str] = []
        self.status_line = 0
        self.is_marked_done = False
        self.is_marked_begun = False

    @property
    def name(self) -> str:
        return f"Stage {self.id}: {self.title}".removesuffix(": ")

    @property
    def open_items(self) -> list[tasks.Task]:
        return [item for item in self.items if item.state != "done"]


class Plan:
    def __init__(
        self, *, file: str, title: str, introduction: str, stages: list[Stage], items: list[tasks.Task]
    ) -> None:
        self.file = file  # within the bank
        self.title = title
        self.introduction = introduction
        self.stages = stages
        self.items = items  # those outside every stage
        self.setup: list[str] = []
        self.warnings: list[str] = []
        self.is_closed = False  # its own status says that it is done or given up

    @property
    def name(self) -> str:
        return name_of(self.file)

    @property
    def branch(self) -> str:
        return f"mb/run/{self.name}"

    def stage_branch(self, number: str) -> str:
        return f"mb/stage/{self.name}/{number}"

    def waves(self) -> list[list[Stage]]:
        """Group the stages into waves, each of which depends only on the waves before it."""
        place = {stage.id: index for index, stage in enumerate(self.stages)}
        sorter = graphlib.TopologicalSorter({stage.id: stage.after for stage in self.stages})
        sorter.prepare()
        waves = []
        while ready := sorter.get_ready():
            waves.append([self.stages[index] for index in sorted(place[found] for found in ready)])
            sorter.done(*ready)
        return waves


def name_of(file: str) -> str:
    """Return a plan's name: its file's stem, without what git forbids in a branch's name."""
    stem = os.path.splitext(os.path.basename(file))[0]
    return _NOT_IN_BRANCH_NAMES.sub("-", stem)


def read(bank: Bank, name: str) -> Plan:
    content = text.without_colours(files.read_text(bank.file(name), MAX_PLAN_BYTES))
    return parse(name, redaction.strip_private(content, keep_lines=True))


def parse(file: str, content: str) -> Plan:
    """Parse a plan. Raise, naming the line, if it has no stages, a bad field or a cycle."""
    source = Source(file, content)
    sections = source.sections()
    spans = plan_headings.stage_spans(sections)
    if not spans:
        raise MemoryBankError(f"{file} has no stages; start each with a heading such as `### Stage 1: title`")
    if len(spans) > MAX_STAGES:
        line = sections[spans[MAX_STAGES].start].number
        raise source.error(line, f"the limit is {MAX_STAGES} stages; split the plan")

    stages = [_stage(source, sections, span) for span in spans]
    for previous, stage in pairwise(stages):
        if not stage.after_line:
            stage.after = [previous.id]

    inside = set(chain.from_iterable(spans))
    outside = [section for index, section in enumerate(sections) if index not in inside]
    plan = Plan(
        file=file,
        title=_title(outside),
        introduction=source.between(1, stages[0].line),
        stages=stages,
        items=tasks.parse(file, outside),
    )
    plan.title = plan.title or plan.name
    _read_plan_fields(source, outside, plan)
    _check_numbers(source, plan)
    _check_for_cycles(source, plan)
    return plan


def _title(sections: list[markdown.Section]) -> str:
    for section in sections:
        if section.level == 1:
            return re.sub(r"(?i)^plan:\s*", "", markdown.plain(section.title))
    return ""


def _stage(source: Source, sections: list[markdown.Section], span: range) -> Stage:
    own = sections[span.start : span.stop]
    opening = own[0]
    heading = plan_headings.of(opening)
    assert heading
    stop = len(source.rows) + 1
    if span.stop < len(sections):
        stop = sections[span.stop].number
    stage = Stage(
        id=plan_headings.stage_id(heading.number),
        title=heading.title,
        line=opening.number,
        text=source.between(opening.number, stop),
        items=tasks.parse(source.file, own),
    )
    is_all_ticked = bool(stage.items) and not stage.open_items
    stage.is_marked_done = "✅" in opening.title or is_all_ticked
    stage.is_marked_begun = "🔄" in opening.title
    _read_stage_fields(source, own, stage)
    return stage


def _read_stage_fields(source: Source, sections: list[markdown.Section], stage: Stage) -> None:
    previous = ""
    for found in source.fields(sections):
        if found.name == "verify":
            stage.verify += source.commands(found)
        elif found.name in ("after", "depends on") and previous != "before":  # a before-and-after pair is prose
            stage.after = list(dict.fromkeys(stage.after + source.dependencies(found)))
            stage.after_line = found.line
        elif found.name == "status" and not stage.status_line:
            stage.status_line = found.line
            if _DONE.match(found.value):
                stage.is_marked_done = True
            elif _BEGUN.match(found.value):
                stage.is_marked_begun = True
        elif found.name == "setup" and found.value.startswith("`"):
            raise source.error(found.line, "Setup belongs to the whole plan; move it above the first stage")
        previous = found.name


def _read_plan_fields(source: Source, sections: list[markdown.Section], plan: Plan) -> None:
    status = markdown.field_text(source.front_matter, "status")
    for found in source.fields(sections):
        if found.name == "status" and found.line < plan.stages[0].line:
            status = status or found.value
        elif found.name == "setup":
            plan.setup += source.commands(found)
        elif found.name == "verify":
            plan.warnings.append(f"{plan.file}:{found.line}: this Verify is outside every stage, so it is not run")
    plan.is_closed = bool(_DONE.match(status) or _GIVEN_UP.match(status))
    if markdown.field_list(source.front_matter, "depends_on"):
        plan.warnings.append(f"{plan.file}: depends_on is not followed; merge those plans' work first")


def _check_numbers(source: Source, plan: Plan) -> None:
    lines: dict[str, int] = {}
    for stage in plan.stages:
        if stage.id in lines:
            raise source.error(stage.line, f"stage {stage.id} is also on line {lines[stage.id]}; renumber one of them")
        lines[stage.id] = stage.line
    for stage in plan.stages:
        for other in stage.after:
            if other not in lines:
                raise source.error(stage.after_line, f"After names unknown stage {other}; correct or remove it")


def _check_for_cycles(source: Source, plan: Plan) -> None:
    try:
        plan.waves()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        line = min(stage.after_line for stage in plan.stages if stage.id in cycle and stage.after_line)
        order = " after ".join(reversed(cycle))
        raise source.error(line, f"the stages form a cycle ({order}); remove one of these dependencies") from None
