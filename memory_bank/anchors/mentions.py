"""The paths that prose may be naming. Only the project's files and history can say which of them are real."""

import posixpath
import re

_BARE_NAMES = ("Makefile", "Dockerfile", "Justfile", "Procfile", "Gemfile", "Rakefile", "Jenkinsfile")
_EDGES = "`'\"()[]{}<>*,;!?|“”‘’«»（）、。「」："
_SEPARATED = dict.fromkeys(map(ord, _EDGES + "=→—–"), " ")
_LONGEST_PATH = 300


def in_text(content: str) -> list[str]:
    """In order, each once, without a line number, symbol or fragment."""
    if "." not in content and "/" not in content and "file" not in content:
        return []
    words = []
    for number, span in enumerate(content.split("`")):
        # In backticks a path may hold spaces and brackets, as in `app/(shop)/[id].tsx`.
        in_backticks = number % 2 == 1
        if in_backticks and "/" in span and "\n" not in span and "://" not in span:
            words.append(span.strip())
        for word in span.split():
            if "://" not in word and ("." in word or "/" in word or "\\" in word or "file" in word):
                words += _pieces(word)
    paths = [path for path in map(_path, words) if path]
    return list(dict.fromkeys(paths))


def _pieces(word: str) -> list[str]:
    pieces = word.translate(_SEPARATED).split()
    if not word.isascii():  # Japanese and Chinese put no space around a path
        pieces += re.findall(r"[A-Za-z0-9_./-]+", word)
    return pieces


def _path(word: str) -> str:
    """The word as a relative path, or "" if it cannot be one."""
    path = word.replace("\\", "/").partition(":")[0].partition("#")[0].rstrip(".").removeprefix("@")
    if len(path) > _LONGEST_PATH or path.startswith(("/", "~", "-", "$")) or not path.isprintable():
        return ""
    if not path.strip("./"):
        return ""
    if "/" in path or path in _BARE_NAMES or _has_extension(path):
        return posixpath.normpath(path)
    return ""


def _has_extension(name: str) -> bool:
    """`app.py` has one, and `3.11` has not."""
    _, dot, extension = name.rpartition(".")
    return bool(dot) and extension[:1].isalpha()
