"""Parsing a plan's Markdown into stages. A line that might be misread is refused, since plans run commands."""

import graphlib
import os
import re
from itertools import chain, pairwise
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.bank import item_lists
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import markdown, redaction

# **Verify:** `make test`, or __After__: 1, 2
_FIELD = re.compile(
    r"""
    (?P<emphasis>[*_]{0,2})
    (?P<name>after|depends[ ]on|verify|setup|status|before)
    [*_]{0,2} \s? [:：] (?P=emphasis)?      # the emphasis may close on either side of the colon
    \s* (?P<value>.*)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MARKER = re.compile(r"<!--\s*/?mb-(?:stage|task):\s*\w{1,12}\s*-->")  # <!-- mb-stage:2 -->
_RULE = re.compile(r"\s*(?:-{3,}|={3,})\s*")
_NONE = ("none", "nothing", "-", "—", "–", "n/a")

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

# Where a plan mixes these, the first kind present is the unit of work, and the rest group or divide it.
_STAGE_KINDS = ("stage", "этап", "task", "задача", "step", "phase", "фаза", "sprint")
_STAGE_NUMBER = r"\d{1,6}(?:\.\d{1,3}){0,3}[a-z]?"  # 2, 2.1 or 2b
# ✅ Stage #2.1: Add the basket
_HEADING = re.compile(
    rf"""
    \W{{0,8}}                       # an emoji or other decoration
    (?P<kind>{"|".join(_STAGE_KINDS)})
    \s{{0,3}} \#?
    (?P<number>{_STAGE_NUMBER}) (?!\w)
    [\s:：.)—–-]*
    (?P<title>.*)
    """,
    re.IGNORECASE | re.VERBOSE,
)


class _Field(NamedTuple):
    line: int
    name: str  # in lower case
    value: str


class Stage:
    """One unit of work in a plan, with its tasks, the stages that it waits for and the commands that verify it."""

    def __init__(self, *, id: str, title: str, line: int, text: str, items: list[item_lists.TaskLine]) -> None:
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
    def open_items(self) -> list[item_lists.TaskLine]:
        return [item for item in self.items if item.state != "done"]


class Plan:
    """A parsed plan: its stages, and the setup commands and tasks that belong to none of them."""

    def __init__(
        self, *, file: str, title: str, introduction: str, stages: list[Stage], items: list[item_lists.TaskLine]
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


class _Source:
    """A plan's text, line by line, from which its sections and fields such as Verify and After are read."""

    def __init__(self, file: str, content: str) -> None:
        self.file = file
        self.front_matter, body = markdown.split_front_matter(content)
        lines_above = content.count("\n", 0, len(content) - len(body))
        self.rows = [""] * lines_above + body.split("\n")  # padded, so that line numbers are the file's

    def error(self, line: int, message: str) -> MemoryBankError:
        return MemoryBankError(f"{self.file}:{line}: {message}")

    def sections(self) -> list[markdown.Section]:
        content = "\n".join(_without_rules(self.rows))
        last = markdown.sections(f"{content}\n\n# end")[-1]
        if last.number <= len(self.rows):  # the added heading was taken for code
            seen = last.lines[-1].number if last.lines else last.number
            raise self.error(seen, "a code fence from here on is never closed, and hides the rest; close it")
        return markdown.sections(content)

    def between(self, first: int, stop: int) -> str:
        """Return the text from line `first` up to line `stop`."""
        return _MARKER.sub("", "\n".join(self.rows[first - 1 : stop - 1])).strip()

    def fields(self, sections: list[markdown.Section]) -> list[_Field]:
        found = []
        for section in sections:
            for line in section.lines:
                raw = self.rows[line.number - 1]  # not the section's text: a command may hold `<!--`
                if match := _FIELD.match(markdown.without_bullet(raw.strip().lstrip(">"))):
                    found.append(_Field(line.number, match["name"].lower(), match["value"].strip()))
        return found

    def commands(self, field: _Field) -> list[str]:
        """Return the command of a Setup or Verify field in a list, which is empty if the field says "none"."""
        if field.value.lower().strip("`. ") in _NONE:
            return []
        command = self._inline_code(field) if field.value else self._fenced_code(field.line)
        if not command or "\0" in command:
            name = field.name.title()
            raise self.error(field.line, f"{name} needs a command in backticks, as in **{name}:** `make`")
        return [command]

    def _inline_code(self, field: _Field) -> str:
        opened = field.value.lstrip("`")
        ticks = field.value.removesuffix(opened)
        if not ticks or ticks not in opened:
            return ""
        command, _, rest = opened.partition(ticks)
        if "`" in rest:
            name = field.name.title()
            raise self.error(field.line, f"{name} has more than one piece of code; give each command its own line")
        return command.strip()

    def _fenced_code(self, line: int) -> str:
        """Return the code block that follows this line, as a script that stops at its first failure."""
        script = "\n".join(_leading_block(self.rows[line:])).strip()
        if "\n" in script and os.name == "posix":
            return f"set -e\n{script}"
        return script

    def dependencies(self, field: _Field) -> list[str]:
        """Return the ids of the stages that an After field names."""
        value = field.value.partition("<!--")[0].lower().strip("`*_. ")
        without_remarks = re.sub(r"\([^()]*\)", "", value)
        words = re.findall(r"[^\s,;&+#`\[\]]+", without_remarks)
        if len(words) == 1 and words[0] in _NONE:
            return []
        found = _stage_ids(words)
        if not found:
            given = text.one_line(value, 40)
            raise self.error(field.line, f"After has {given!r}; give stage numbers, as in 1, 2, or none")
        return found


def name_of(file: str) -> str:
    """Return a plan's name: its file's stem, without what git forbids in a branch's name."""
    stem = os.path.splitext(os.path.basename(file))[0]
    return _NOT_IN_BRANCH_NAMES.sub("-", stem)


def read(bank: Bank, name: str) -> Plan:
    """Read and parse a plan of the bank, without its private blocks."""
    content = text.without_colours(files.read_text(bank.file(name), MAX_PLAN_BYTES))
    return parse(name, redaction.strip_private(content, keep_lines=True))


def parse(file: str, content: str) -> Plan:
    """Parse a plan. Raise, naming the line, if it has no stages, a bad field or a cycle."""
    source = _Source(file, content)
    sections = source.sections()
    spans = _stage_spans(sections)
    if not spans:
        raise MemoryBankError(f"{file} has no stages; start each with a heading such as `### Stage 1: title`")
    if len(spans) > MAX_STAGES:
        line = sections[spans[MAX_STAGES].start].number
        raise source.error(line, f"the limit is {MAX_STAGES} stages; split the plan")

    stages = [_parse_stage(source, sections, span) for span in spans]
    for previous, stage in pairwise(stages):
        if not stage.after_line:
            stage.after = [previous.id]

    inside = set(chain.from_iterable(spans))
    outside = [section for index, section in enumerate(sections) if index not in inside]
    plan = Plan(
        file=file,
        title=_plan_title(outside),
        introduction=source.between(1, stages[0].line),
        stages=stages,
        items=item_lists.task_lines(file, outside),
    )
    plan.title = plan.title or plan.name
    _read_plan_fields(source, outside, plan)
    _check_numbers(source, plan)
    _check_for_cycles(source, plan)
    return plan


def _without_rules(rows: list[str]) -> list[str]:
    """Blank out horizontal rules, since Markdown would read a field just above one as a heading."""
    kept = []
    previous = ""
    for row in rows:
        if _RULE.fullmatch(row) and not _HEADING.match(previous.lstrip("# ")):
            kept.append("")
        else:
            kept.append(row)
        previous = row
    return kept


def _leading_block(rows: list[str]) -> list[str]:
    """Return the rows inside the closed code fence that these rows begin with, after any blank ones."""
    start = next((index for index, row in enumerate(rows) if row.strip()), None)
    if start is None:
        return []
    fence = markdown.fence_after(rows[start])
    if not fence:
        return []
    for end in range(start + 1, len(rows)):
        if not markdown.fence_after(rows[end], fence):
            return rows[start + 1 : end]
    return []


def _stage_ids(words: list[str]) -> list[str]:
    """Return the ids in words such as "stages 1-3 and 5", or none at all if one word is not understood."""
    found: list[str] = []
    for word in words:
        if span := re.fullmatch(r"(\d{1,3})[-–—](\d{1,3})", word):
            first, last = sorted(map(int, span.groups()))
            found += map(str, range(first, last + 1))
        elif re.fullmatch(_STAGE_NUMBER, word):
            found.append(_stage_id(word))
        elif word != "and" and word.removesuffix("s") not in _STAGE_KINDS:
            return []
    return found


def _plan_title(sections: list[markdown.Section]) -> str:
    for section in sections:
        if section.level == 1:
            return re.sub(r"(?i)^plan:\s*", "", markdown.plain(section.title))
    return ""


def _parse_stage(source: _Source, sections: list[markdown.Section], span: range) -> Stage:
    own = sections[span.start : span.stop]
    opening = own[0]
    heading = _heading_of(opening)
    assert heading
    stop = len(source.rows) + 1
    if span.stop < len(sections):
        stop = sections[span.stop].number
    stage = Stage(
        id=_stage_id(heading["number"]),
        title=heading["title"].strip(),
        line=opening.number,
        text=source.between(opening.number, stop),
        items=item_lists.task_lines(source.file, own),
    )
    is_all_ticked = bool(stage.items) and not stage.open_items
    stage.is_marked_done = "✅" in opening.title or is_all_ticked
    stage.is_marked_begun = "🔄" in opening.title
    _read_stage_fields(source, own, stage)
    return stage


def _read_stage_fields(source: _Source, sections: list[markdown.Section], stage: Stage) -> None:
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


def _read_plan_fields(source: _Source, sections: list[markdown.Section], plan: Plan) -> None:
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


def _check_numbers(source: _Source, plan: Plan) -> None:
    lines: dict[str, int] = {}
    for stage in plan.stages:
        if stage.id in lines:
            raise source.error(stage.line, f"stage {stage.id} is also on line {lines[stage.id]}; renumber one of them")
        lines[stage.id] = stage.line
    for stage in plan.stages:
        for other in stage.after:
            if other not in lines:
                raise source.error(stage.after_line, f"After names unknown stage {other}; correct or remove it")


def _check_for_cycles(source: _Source, plan: Plan) -> None:
    try:
        plan.waves()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        line = min(stage.after_line for stage in plan.stages if stage.id in cycle and stage.after_line)
        order = " after ".join(reversed(cycle))
        raise source.error(line, f"the stages form a cycle ({order}); remove one of these dependencies") from None


def _heading_of(section: markdown.Section) -> re.Match[str] | None:
    return _HEADING.match(markdown.plain(section.title))


def _stage_id(number: str) -> str:
    """Return the standard spelling of a stage's number: `02B` becomes `2b`."""
    return re.sub(r"^\d+", lambda digits: str(int(digits[0])), number.lower())


def _stage_spans(sections: list[markdown.Section]) -> list[range]:
    """Return the indexes of each stage's sections."""
    kinds = [heading["kind"].lower() if heading else "" for heading in map(_heading_of, sections)]
    if _has_own_title(sections) and any(kinds[2:]):
        kinds[1] = ""  # the plan's own title, such as "Stage 2 of the migration"
    unit = next((kind for kind in _STAGE_KINDS if kind in kinds), None)

    spans: list[range] = []
    opening = None  # the first section of the stage that we are in
    for index, section in enumerate(sections):
        if kinds[index] == unit and not (opening and _is_part_of(section, opening)):
            spans.append(range(index, index + 1))
            opening = section
        elif opening and section.level > opening.level:
            spans[-1] = range(spans[-1].start, index + 1)
        else:
            opening = None
    return spans


def _has_own_title(sections: list[markdown.Section]) -> bool:
    """Return True if the first heading is the only one at the top level. Section 0 is the text above it."""
    return len(sections) > 1 and sections[1].level == 1 and all(section.level > 1 for section in sections[2:])


def _is_part_of(section: markdown.Section, opening: markdown.Section) -> bool:
    """Return True if a deeper heading belongs to the open stage, as "Stage 2.1" does to Stage 2 and "Stage 3" not."""
    inner = _heading_of(section)
    outer = _heading_of(opening)
    if not inner or not outer or section.level <= opening.level:
        return False
    return bool(re.match(rf"{re.escape(outer['number'])}(?!\d)", inner["number"]))
