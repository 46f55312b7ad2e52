"""Work that a page declares finished with a field such as `**Status:** done`, whatever its boxes say."""

from memory_bank.bank import numbering, tasks
from memory_bank.brief import topics
from memory_bank.text import markdown


def without_leftovers(parts: list[markdown.Section]) -> list[markdown.Section]:
    """The page without the unticked boxes and next steps of finished work.

    A status holds for the lines after it and for the headings below its own, until another is stated.
    """
    kept = []
    above: list[tuple[int, bool]] = []  # the level of each heading that this part is under, and whether it is finished
    for part in parts:
        while above and above[-1][0] >= part.level:
            above.pop()
        inherited = bool(above) and above[-1][1]
        lines, is_finished = _open_lines(part, is_finished=inherited)
        kept.append(part._replace(lines=lines))
        if part.level:
            above.append((part.level, is_finished))
    return kept


def _open_lines(part: markdown.Section, *, is_finished: bool) -> tuple[list[markdown.Line], bool]:
    """The lines to keep, and whether the work is finished where the part ends."""
    finished = []
    for line in part.lines:
        if status := markdown.status_in(line.text):
            is_finished = markdown.says_finished(status)
        elif is_finished:
            finished.append(line)
    if not finished:
        return part.lines, is_finished
    finished_part = part._replace(lines=finished)
    leftovers = _next_steps(finished_part)
    for task in tasks.parse("", [finished_part]):
        # `mb task add` appends to whatever the checklist ends with, so a task with its number is newer than the status.
        if task.state == "done" or numbering.leading(task.text, ("T-",)):
            leftovers.discard(task.line)
        else:
            leftovers.add(task.line)
    return [line for line in part.lines if line.number not in leftovers], is_finished


def _next_steps(part: markdown.Section) -> set[int]:
    """The numbers of the lines under a heading such as "Next steps", or of such a label and its list."""
    if part.level > 1 and topics.of(part.title) == "next":
        return {line.number for line in part.lines}
    found = set()
    is_in_list = False
    for line in part.lines:
        if not markdown.is_item(line.text):
            is_in_list = _is_next_label(line.text)
        if is_in_list or _is_next_label(line.text):
            found.add(line.number)
    return found


def _is_next_label(row: str) -> bool:
    name, _ = markdown.split_label(row)
    if row.startswith("**") and row.endswith("**"):
        name = markdown.plain(row)
    return bool(name) and topics.of(name) == "next"
