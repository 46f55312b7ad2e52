"""Lines of a page that have no bullet: lessons written as sentences, and the dates at a page's foot."""

from memory_bank.text import dates, markdown

_STAMP_LABELS = ("created", "updated", "last updated", "last update", "last modified", "modified", "last reviewed")
_ABOUT_THE_PAGE = ("this file", "this document", "this page", "this section", "this log")
# Under the title, a first sentence with one of these among its opening words says what the page is for.
_PAGE_SUBJECTS = ("lessons", "decisions", "mistakes", "learnings", "уроки")
_SENTENCE_ENDS = (".", "!", "?", "。", "！", "？")
_WRAPPED_CHARS = 70  # a shorter line was not broken for its length


def without_footer(part: markdown.Section) -> markdown.Section:
    """`Created on 02.05.2025` at the foot of a page is not about the heading that happens to be above it."""
    end = len(part.lines)
    while part.level > 1 and end and _is_stamp(part.lines[end - 1].text):
        end -= 1
    return part._replace(lines=part.lines[:end])


def _is_stamp(row: str) -> bool:
    line = row.lower().strip("*_ ")
    if markdown.indent_of(row) or markdown.is_item(row) or not line.startswith(_STAMP_LABELS):
        return False
    label = max((each for each in _STAMP_LABELS if line.startswith(each)), key=len)
    return markdown.is_at_most_a_date(line.removeprefix(label)) and bool(dates.find(line))


def unwrapped(lines: list[markdown.Line]) -> list[str]:
    """Each sentence or bullet that runs over several lines, as one."""
    groups: list[list[str]] = []
    for index, line in enumerate(lines):
        if index and _continues(lines[index - 1], line):
            groups[-1].append(line.text.strip())
        else:
            groups.append([line.text])
    return [" ".join(group) for group in groups]


def _continues(above: markdown.Line, line: markdown.Line) -> bool:
    if line.number != above.number + 1 or markdown.is_item(line.text) or dates.find(line.text[:24]):
        return False
    if above.text.endswith(_SENTENCE_ENDS):
        return False
    return len(above.text) >= _WRAPPED_CHARS or line.text[:1].islower()


def is_statement(row: str) -> bool:
    """Not a bullet's detail, a table, a quotation, a label, a placeholder or a remark on the page itself."""
    if markdown.indent_of(row) or row.startswith(("|", ">", "<", "![")):
        return False
    line = markdown.plain(row).lower()
    if line.startswith("(") and line.endswith(")"):
        return False
    return not line.endswith((":", "：")) and not line.startswith(_ABOUT_THE_PAGE) and not _is_stamp(row)


def describes_page(row: str) -> bool:
    opening = " ".join(row.lower().split()[:4])
    return any(subject in opening for subject in _PAGE_SUBJECTS)
