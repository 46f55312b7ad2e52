"""Texts as the page holds them: redacted, and with their true size where they are cut."""

from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from memory_bank import text
from memory_bank.text import redaction

Row = dict[str, Any]  # a JSON object, as the script reads it

MESSAGE_BYTES = 20_000
OUTPUT_BYTES = 2_000
PAGE_BYTES = 200_000
_LINE_BYTES = 1_000


def _strong(_renderer: object, tokens: Sequence[Token], index: int, _options: object, _env: object) -> str:
    """Among programmers `__init__` is a name, and bold is written with stars."""
    token = tokens[index]
    if token.markup == "__":
        return "__"
    return "<strong>" if token.nesting > 0 else "</strong>"


# No raw HTML, and no images: showing one would be a request.
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True})
_MARKDOWN.enable(["table", "strikethrough"]).disable("image")
_MARKDOWN.add_render_rule("strong_open", _strong)
_MARKDOWN.add_render_rule("strong_close", _strong)


def safe(content: str) -> str:
    return redaction.redact(text.printable(content))


def line(content: str) -> str:
    """A title or a label."""
    return text.one_line(safe(content), _LINE_BYTES)


def plain(content: str, limit: int) -> Row:
    whole = safe(content)
    kept = text.clip(whole, limit)
    if kept == whole:
        return {"text": whole}
    return {"text": kept, "cut": {"shown": text.size(kept.removesuffix("…")), "total": text.size(whole)}}


def rendered(content: str, limit: int) -> Row:
    """Markdown. A value under `html` is the only kind that the script reads as markup."""
    row = plain(content, limit)
    row["html"] = str(_MARKDOWN.render(row.pop("text")))
    return row
