"""A plan as its Markdown gives it. A line that might be misread is refused, since commands hang on it."""

import graphlib
import os
import re
from dataclasses import dataclass, field

from memory_bank import text
from memory_bank.bank import tasks
from memory_bank.errors import MemoryBankError
from memory_bank.text import frontmatter, markdown

MAX_PLAN_BYTES = 1024 * 1024
MAX_STAGES = 500

# Where a plan mixes these, the first kind present is the unit of work, and the rest group or divide it.
_KINDS = ("stage", "этап", "task", "задача", "step", "phase", "фаза", "sprint")
_NUMBER = r"\d{1,6}(?:\.\d{1,3}){0,3}[a-z]?"
_HEADING = re.compile(rf"(?i)\W{{0,8}}({'|'.join(_KINDS)})\s{{0,3}}#?({_NUMBER})(?!\w)[\s:：.)—–-]*(.*)")
_FIELD = re.compile(r"(?i)([*_]{0,2})(after|depends on|verify|setup|status|before)[*_]{0,2}\s?[:：](?:\1)?\s*(.*)")
_MARKER = re.compile(r"<!--\s*/?mb-(?:stage|task):\s*\w{1,12}\s*-->")
_RULE = re.compile(r"\s*(?:-{3,}|={3,})\s*")
_NONE = ("none", "nothing", "-", "—", "–", "n/a")


@dataclass
class Stage:
    id: str
    title: str
    line: int
    text: str = ""  # as written, heading included
    after: list[str] = field(default_factory=list)
    after_line: int = 0
    verify: list[str] = field(default_factory=list)
    items: list[tasks.Task] = field(default_factory=list)
    status_line: int = 0
    is_marked_done: bool = False

    @property
    def name(self) -> str:
        return f"Stage {self.id}: {self.title}".removesuffix(": ")

    @property
    def open_items(self) -> list[tasks.Task]:
        return [item for item in self.items if item.state != "done"]


@dataclass
class Plan:
    file: str  # within the bank
    title: str
    introduction: str
    setup: list[str]
    stages: list[Stage]
    items: list[tasks.Task]  # those outside every stage
    warnings: list[str]

    @property
    def name(self) -> str:
        """The file's stem, less what git forbids in a branch's name."""
        stem = os.path.splitext(os.path.basename(self.file))[0]
        return re.sub(r"[\x00-\x20\x7f~^:?*\[\\]+|\.{2,}|@\{|^\.|\.(?=(?:lock)?$)", "-", stem)

    @property
    def branch(self) -> str:
        return f"mb/run/{self.name}"

    def stage_branch(self, number: str) -> str:
        return f"mb/stage/{self.name}/{number}"

    def waves(self) -> list[list[Stage]]:
        """Each wave needs only the waves before it."""
        place = {stage.id: index for index, stage in enumerate(self.stages)}
        sorter = graphlib.TopologicalSorter({stage.id: stage.after for stage in self.stages})
        sorter.prepare()
        waves = []
        while ready := sorter.get_ready():
            waves.append([self.stages[index] for index in sorted(place[found] for found in ready)])
            sorter.done(*ready)
        return waves


class _Reader:
    def __init__(self, file: str, content: str) -> None:
        self.file = file
        self.fields, body = frontmatter.split(content)
        self.rows = [""] * content.count("\n", 0, len(content) - len(body)) + body.split("\n")
        # A rule straight under a line would make a heading of it, and hide it if it is a field.
        above = ["", *self.rows]
        self.source = "\n".join(
            "" if _RULE.fullmatch(row) and not _HEADING.match(previous.lstrip("# ")) else row
            for row, previous in zip(self.rows, above, strict=False)
        )

    def error(self, line: int, message: str) -> MemoryBankError:
        return MemoryBankError(f"{self.file}:{line}: {message}")

    def sections(self) -> list[markdown.Section]:
        last = markdown.sections(f"{self.source}\n\n# end")[-1]
        if last.number <= len(self.rows):
            seen = last.lines[-1].number if last.lines else last.number
            raise self.error(seen, "a code fence from here on is never closed, and hides the rest; close it")
        return markdown.sections(self.source)

    def between(self, first: int, stop: int) -> str:
        return _MARKER.sub("", "\n".join(self.rows[first - 1 : stop - 1])).strip()

    def fields_of(self, parts: list[markdown.Section]) -> list[tuple[int, str, str]]:
        """Line, name and value. They are read from the raw line, where a command may hold `<!--`."""
        found = []
        for number, _ in (line for part in parts for line in part.lines):
            if match := _FIELD.match(markdown.without_bullet(self.rows[number - 1].strip().lstrip(">"))):
                found.append((number, match[2].lower(), match[3].strip()))
        return found

    def command(self, line: int, name: str, value: str) -> list[str]:
        if value.lower().strip("`. ") in _NONE:
            return []
        ticks = value[: len(value) - len(value.lstrip("`"))]
        command, closing, rest = value[len(ticks) :].partition(ticks) if ticks else ("", "", "")
        if closing and "`" in rest:
            raise self.error(line, f"{name.title()} has more than one piece of code; give each command its own line")
        command = command.strip() if closing else "" if value else self._fenced(line)
        if not command or "\0" in command:
            raise self.error(line, f"{name.title()} needs a command in backticks, as in **{name.title()}:** `make`")
        return [command]

    def _fenced(self, line: int) -> str:
        start = next((index for index in range(line, len(self.rows)) if self.rows[index].strip()), line - 1)
        fence = self.rows[start].strip()[:3]
        if fence not in ("```", "~~~"):
            return ""
        end = next((at for at in range(start + 1, len(self.rows)) if self.rows[at].strip().startswith(fence)), start)
        script = "\n".join(self.rows[start + 1 : end]).strip()
        return f"set -e\n{script}" if "\n" in script and os.name == "posix" else script

    def after(self, line: int, value: str) -> list[str]:
        value = value.partition("<!--")[0].lower().strip("`*_. ")
        words = re.findall(r"[^\s,;&+#`\[\]]+", re.sub(r"\([^()]*\)", "", value))
        found: list[str] = []
        if len(words) == 1 and words[0] in _NONE:
            return found
        for word in words:
            if span := re.fullmatch(r"(\d{1,3})[-–—](\d{1,3})", word):
                found += map(str, range(min(map(int, span.groups())), max(map(int, span.groups())) + 1))
            elif re.fullmatch(_NUMBER, word):
                found.append(_id(word))
            elif word != "and" and word.removesuffix("s") not in _KINDS:
                found.clear()
                break
        if not found:
            raise self.error(line, f"After has {text.one_line(value, 40)!r}; give stage numbers, as in 1, 2, or none")
        return list(dict.fromkeys(found))

    def stage(self, parts: list[markdown.Section], stop: int, previous: Stage | None) -> Stage:
        heading = _heading(parts[0])
        assert heading
        stage = Stage(_id(heading[2]), heading[3].strip(), parts[0].number, self.between(parts[0].number, stop))
        stage.items = tasks.parse(self.file, parts)
        stage.is_marked_done = "✅" in parts[0].title or (bool(stage.items) and not stage.open_items)
        last_name = ""
        for line, name, value in self.fields_of(parts):
            if name == "verify":
                stage.verify += self.command(line, name, value)
            elif name in ("after", "depends on") and last_name != "before":  # a before-and-after pair is prose
                stage.after = list(dict.fromkeys([*stage.after, *self.after(line, value)]))
                stage.after_line = line
            elif name == "status" and not stage.status_line:
                stage.status_line = line
                stage.is_marked_done |= bool(re.match(r"(?i)\W{0,8}(done|completed?)\b|✅", value))
            elif name == "setup" and value.startswith("`"):
                raise self.error(line, "Setup belongs to the whole plan; move it above the first stage")
            last_name = name
        if not stage.after_line and previous:
            stage.after = [previous.id]
        return stage


def _id(number: str) -> str:
    return re.sub(r"^\d+", lambda digits: str(int(digits[0])), number.lower())


def _heading(part: markdown.Section) -> re.Match[str] | None:
    return _HEADING.match(markdown.plain(part.title))


def _split(parts: list[markdown.Section]) -> list[range]:
    """The sections that make up each stage."""
    kinds = [heading[1].lower() if (heading := _heading(part)) else "" for part in parts]
    if len(parts) > 1 and parts[1].level == 1 and any(kinds[2:]) and all(part.level > 1 for part in parts[2:]):
        kinds[1] = ""  # the plan's own title, such as "Stage 2 of the migration"
    unit = next((kind for kind in _KINDS if kind in kinds), None)
    spans: list[range] = []
    for index, part in enumerate(parts):
        opening = parts[spans[-1].start] if spans and spans[-1].stop == index else None
        if kinds[index] == unit and not (opening and _is_part_of(part, opening)):
            spans.append(range(index, index + 1))
        elif opening and part.level > opening.level:
            spans[-1] = range(spans[-1].start, index + 1)
    return spans


def _is_part_of(part: markdown.Section, opening: markdown.Section) -> bool:
    """A deeper "Stage 2.1" or "Stage 2 notes" is within Stage 2; a deeper "Stage 3" is a slip of the pen."""
    inner, outer = _heading(part), _heading(opening)
    return bool(inner and outer and part.level > opening.level and re.match(rf"{re.escape(outer[2])}(?!\d)", inner[2]))


def parse(file: str, content: str) -> Plan:
    reader = _Reader(file, content)
    parts = reader.sections()
    spans = _split(parts)
    if not spans:
        raise MemoryBankError(f"{file} has no stages; start each with a heading such as `### Stage 1: title`")
    if len(spans) > MAX_STAGES:
        raise reader.error(parts[spans[MAX_STAGES].start].number, f"the limit is {MAX_STAGES} stages; split the plan")
    stages: list[Stage] = []
    for span in spans:
        stop = parts[span.stop].number if span.stop < len(parts) else len(reader.rows) + 1
        stages.append(reader.stage(parts[span.start : span.stop], stop, stages[-1] if stages else None))
    inside = {index for span in spans for index in span}
    outside = [part for index, part in enumerate(parts) if index not in inside]
    title = next((markdown.plain(part.title) for part in outside if part.level == 1), "")
    plan = Plan(file, title, reader.between(1, stages[0].line), [], stages, tasks.parse(file, outside), [])
    plan.title = re.sub(r"(?i)^plan:\s*", "", title) or plan.name
    for line, name, value in reader.fields_of(outside):
        if name == "setup":
            plan.setup += reader.command(line, name, value)
        elif name == "verify":
            plan.warnings.append(f"{file}:{line}: this Verify is outside every stage, so it is not run")
    if frontmatter.items(reader.fields, "depends_on"):
        plan.warnings.append(f"{file}: depends_on is not followed; merge those plans' work first")
    _check_order(reader, plan)
    return plan


def _check_order(reader: _Reader, plan: Plan) -> None:
    known: dict[str, Stage] = {}
    for stage in plan.stages:
        if (first := known.setdefault(stage.id, stage)) is not stage:
            raise reader.error(stage.line, f"stage {stage.id} is also on line {first.line}; renumber one of them")
    for stage in plan.stages:
        if unknown := [other for other in stage.after if other not in known]:
            raise reader.error(stage.after_line, f"After names unknown stage {unknown[0]}; correct or remove it")
    try:
        plan.waves()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        line = min(known[member].after_line for member in cycle if known[member].after_line)
        chain = " after ".join(reversed(cycle))
        raise reader.error(line, f"the stages form a cycle ({chain}); remove one of these dependencies") from None
