"""The words in prose that may be names from the code. Only the project's history can say which of them were."""

import re

_SHORTEST = 4
_WORD = re.compile(r"[A-Za-z0-9_]+")
# OrderService, getTotal, HTTPClient, get_total, MAX_SIZE; but not Order, HTTP or APIs.
_UNLIKE_A_WORD = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_+[A-Za-z0-9]")
# `Order`, `Order.total` or `total()`, where the backticks or the brackets say that it is code.
_WHOLE_SPAN = re.compile(r"[@<]?(?:([A-Z][a-z]\w*)(?:(?:\.|::|#)\w+)*>?|(?:\w+\.)*(\w+)\(.*\))", re.ASCII)
_PATH_OR_URL = re.compile(r"://|/.*\.[A-Za-z]|^\W*[a-z_.-]*/")


def in_text(row: str) -> list[str]:
    """In order, each once. The parts of a path or a URL are left out."""
    found = []
    for number, span in enumerate(row.split("`")):
        in_backticks = number % 2 == 1
        if in_backticks and (whole := _WHOLE_SPAN.fullmatch(span[:300])):
            found.append(whole[1] or whole[2])
        for chunk in span.split():
            if "/" not in chunk or not _PATH_OR_URL.search(chunk[:300]):
                found += [word for word in _WORD.findall(chunk) if _UNLIKE_A_WORD.search(word)]
    return [name for name in dict.fromkeys(found) if len(name) >= _SHORTEST and not name[0].isdigit()]
