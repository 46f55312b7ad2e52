"""The paths that prose may be naming. Only the project's files and history can say which of them are real."""

import posixpath
import re

_BARE_NAMES = ("Makefile", "Dockerfile", "Justfile", "Procfile", "Gemfile", "Rakefile", "Jenkinsfile")
_EDGES = "`'\"()[]{}<>*,;!?|“”‘’«»（）、。「」："
_SEPARATED = dict.fromkeys(map(ord, _EDGES + "=→—–"), " ")


def in_text(content: str) -> list[str]:
    """In order, each once, without a line number, symbol or fragment."""
    if "." not in content and "/" not in content and "file" not in content:
        return []
    words = []
    for number, span in enumerate(content.split("`")):
        # In backticks a path may hold spaces and brackets, as in `app/(shop)/[id].tsx`.
        if number % 2 and "/" in span and "\n" not in span and "://" not in span:
            words.append(span.strip())
        for word in span.split():
            if "://" not in word and ("." in word or "/" in word or "\\" in word or "file" in word):
                words += _pieces(word)
    return list(dict.fromkeys(path for word in words if (path := _path(word))))


def _pieces(word: str) -> list[str]:
    pieces = word.translate(_SEPARATED).split()
    # Japanese and Chinese put no space around a path.
    return pieces if word.isascii() else pieces + re.findall(r"[A-Za-z0-9_./-]+", word)


def _path(word: str) -> str:
    path = word.replace("\\", "/").partition(":")[0].partition("#")[0].rstrip(".").removeprefix("@")
    if len(path) > 300 or path.startswith(("/", "~", "-", "$")) or not path.isprintable():
        return ""
    if "/" not in path and path not in _BARE_NAMES and not path.rpartition(".")[2][:1].isalpha():
        return ""
    is_named = "/" in path or "." in path or path in _BARE_NAMES
    return posixpath.normpath(path) if is_named and path.strip("./") else ""
