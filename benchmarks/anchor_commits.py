"""Precision and recall of anchors on real commits.

For one file of each commit, every type and function is anchored at the parent and judged at the commit. The truth comes
from `outline`, which needs Universal Ctags. Commits are taken in the order of their hashes, so `--skip` gives others.
"""

import argparse
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks import harness, outline
from memory_bank.errors import MemoryBankError
from memory_bank.stale.fingerprint import NotChecked, Source

ENDINGS = {
    "Java": (".java",),
    "C#": (".cs",),
    "C": (".c", ".h"),
    "C++": (".cc", ".cpp", ".h", ".hpp"),
    "Ruby": (".rb",),
    "PHP": (".php",),
    "Kotlin": (".kt",),
    "Swift": (".swift",),
}
_MOST_BYTES = 60_000  # the truth's lexer is slow
_STALE = ("changed", "gone")


class Edit(NamedTuple):
    commit: str
    path: str
    before: str  # a blob's id
    after: str


def _git(repository: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=True).stdout


def _edits(repository: Path, language: str) -> Iterator[Edit]:
    log = _git(repository, "log", "--no-merges", "--no-renames", "--raw", "--no-abbrev", "--format=%x00%H")
    for entry in sorted(log.decode(errors="replace").split("\0")):
        edits = [Edit(entry[:10], m[3], m[1], m[2]) for m in re.finditer(r"(?m)^:\d+ \d+ (\w+) (\w+) M\t(.+)", entry)]
        own = [edit for edit in edits if edit.path.endswith(ENDINGS[language])]
        if own:
            yield min(own, key=lambda edit: edit.after)


def _source(repository: Path, path: str, blob: str) -> Source:
    data = _git(repository, "cat-file", "blob", blob)
    return Source(path, data.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf"))


def _said(before: Source, after: Source, symbol: str) -> str:
    try:
        made = before.anchor(symbol)
        code = after.fingerprint_like(made)
    except MemoryBankError:
        return "refused"
    except NotChecked:
        return "not checked"
    if not code:
        return "gone"
    return "fresh" if code == made.fingerprint else "changed"


def _judge(repository: Path, language: str, edit: Edit, counts: Counter[str]) -> None:
    """Every disagreement is printed."""
    before, after = (_source(repository, edit.path, blob) for blob in (edit.before, edit.after))
    if max(len(before.data), len(after.data)) > _MOST_BYTES:
        return
    old, new = (outline.definitions(language, edit.path, each.data.decode("latin-1")) for each in (before, after))
    counts["commits"] += 1
    for symbol in old.anchored:
        truth = "gone"
        if symbol in new.code:
            truth = "fresh" if new.code[symbol] == old.code[symbol] else "changed"
        said = _said(before, after, symbol)
        is_wide = bool(before.warning(symbol))
        counts["anchors"] += 1
        counts["with a warning"] += is_wide
        counts["stale"] += truth in _STALE
        counts["reported"] += said in _STALE
        counts["right"] += said == truth and truth in _STALE
        if said != truth:
            print(f"  {edit.commit} {edit.path}::{symbol}: {said}, truth {truth}{', warned' if is_wide else ''}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", metavar="LANGUAGE=FOLDER", help=f"one of {', '.join(ENDINGS)}")
    parser.add_argument("--commits", type=int, default=100, help="of each repository")
    parser.add_argument("--skip", type=int, default=0)
    options = parser.parse_args()
    verdict = harness.Verdict()
    for given in options.repositories:
        language, _, folder = given.partition("=")
        counts: Counter[str] = Counter()
        for edit in islice(_edits(Path(folder), language), options.skip, options.skip + options.commits):
            _judge(Path(folder), language, edit, counts)
        print(f"{language}: " + ", ".join(f"{count} {name}" for name, count in counts.items()))
        verdict.at_least(f"{language} precision", 100 * counts["right"] / max(counts["reported"], 1), 98, "%")
        verdict.at_least(f"{language} recall", 100 * counts["right"] / max(counts["stale"], 1), 98, "%")
    verdict.exit()


if __name__ == "__main__":
    main()
