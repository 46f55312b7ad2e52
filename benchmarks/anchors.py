"""Precision and recall of `mb check` on real code, after seeded renames, deletions, edits and reformatting.

The code is Python's standard library, the packages in `.tools`, and any folders given. A language whose formatter is
not on PATH is left out, and named.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from tree_sitter import Node

from benchmarks import harness
from memory_bank.bank import resolver
from memory_bank.ops import remember
from memory_bank.stale import definitions, parsing

_PACKAGES = harness.REPO / ".tools" / "node_modules"
_PRETTIER = [str(_PACKAGES / ".bin/prettier"), "--write", "--single-quote", "--no-semi", "--print-width=60"]
_RUFF = [str(Path(sys.executable).with_name("ruff")), "format", "--isolated", "--no-cache", "--line-length=70"]
FORMATTERS = {
    ".py": _RUFF,
    ".js": [*_PRETTIER, "--arrow-parens=avoid"],
    ".ts": [*_PRETTIER, "--trailing-comma=all"],
    ".go": ["gofmt", "-w"],
    ".rs": ["rustfmt", "--edition=2021", "--config=max_width=60,hard_tabs=true"],
}
# What is done to a file, and what `mb check` should then say.
EXPECTED = {"rename": "moved", "delete": "gone", "edit": "changed", "reformat": "", "unrelated": ""}
_SWAPS = {"==": "!=", "!=": "==", "+": "-", "&&": "||", "||": "&&", "and": "or", "or": "and", "<=": ">="}


class Case(NamedTuple):
    path: str
    symbol: str
    change: str
    origin: Path


def _is_sample(path: Path) -> bool:
    return path.is_file() and 1500 < path.stat().st_size < 20_000 and "testdata" not in path.parts


def _is_plain(data: bytes) -> bool:
    """Whether a formatter can take the file alone: rustfmt follows `mod name;` to other files."""
    return data.isascii() and b"\r" not in data and not re.search(rb"(?m)^(pub\S* )?mod \w+;", data)


def _sources(folders: list[Path], suffix: str, rng: random.Random) -> Iterator[tuple[Path, bytes, Node]]:
    """Files that parse and define something, in random order, no two of one name."""
    paths = []
    for folder in folders:
        paths += [path for path in folder.rglob(f"*{suffix}") if "site-packages" not in path.parts]
    paths.sort()
    rng.shuffle(paths)
    seen = set()
    for path in filter(_is_sample, paths):
        data = path.read_bytes()
        if suffix == ".go":  # published Go is formatted already, so gofmt is given something to do
            data = re.sub(rb"(?m)^\t+", b"", data).replace(b" := ", b":=")
        if path.name in seen or not _is_plain(data):
            continue
        root = parsing.parse(path.name, data)
        if root and not root.has_error and definitions.find_by_field(root):
            seen.add(path.name)
            yield path, data, root


def _editable(node: Node) -> Iterator[Node]:
    if node.type.endswith("identifier") or (not node.child_count and node.type in _SWAPS):
        yield node
    elif "comment" not in node.type:
        for child in node.children:
            yield from _editable(child)


def _edited(data: bytes, token: Node) -> bytes:
    word = parsing.node_text(token)
    return data[: token.start_byte] + _SWAPS.get(word, f"{word}2").encode() + data[token.end_byte :]


def _with_header(data: bytes, header: bytes) -> bytes:
    first, _, rest = data.partition(b"\n")
    if first.startswith(b"#!"):
        return first + b"\n" + header + rest
    return header + first + b"\n" + rest


def _plan(data: bytes, root: Node, case: Case, rng: random.Random) -> tuple[Case, bytes]:
    """The case with its symbol chosen, half the time, and the file's content after an edit."""
    defined = definitions.find_by_field(root)
    symbol = ""
    if rng.random() < 0.5:
        symbol = rng.choice(sorted(name for name in defined if name))
    own: set[int] = set()
    for node in defined.get(symbol, [root]):
        own.update(token.start_byte for token in _editable(node))
    # Renaming the symbol, or what holds it, is no edit within it or beside it.
    tokens = [token for token in _editable(root) if parsing.node_text(token).lstrip("#") not in symbol.split(".")]
    inside = [token for token in tokens if token.start_byte in own]
    outside = [token for token in tokens if token.start_byte not in own]
    if case.change == "edit":
        return case._replace(symbol=symbol if inside else ""), _edited(data, rng.choice(inside or tokens))
    comment = b"#" if case.path.endswith(".py") else b"//"
    header = (comment + b" Moved down.\n\n") * rng.randint(1, 9)
    if outside:
        data = _edited(data, rng.choice(outside))
    return case._replace(symbol=symbol), _with_header(data, header)


def _apply(project: Path, case: Case, edited: bytes, rng: random.Random) -> None:
    path = project / case.path
    if case.change == "rename":
        (project / "moved").mkdir(exist_ok=True)
        with path.rename(project / "moved" / f"new_{path.name}").open("a") as file:
            file.write("\n" * rng.randint(0, 1))
    elif case.change == "delete":
        path.unlink()
    elif case.change != "reformat":
        path.write_bytes(edited)


def _add_files(project: Path, folders: list[Path], suffix: str, count: int, rng: random.Random) -> dict[Case, bytes]:
    """Copy in files of one language, each with a note. Returns each case with its file's edited content."""
    bank = resolver.require(str(project))
    planned = {}
    for number, (origin, data, root) in enumerate(islice(_sources(folders, suffix, rng), count), 1):
        change = rng.choice([*EXPECTED, "reformat"])
        case, edited = _plan(data, root, Case(f"src/f{number}{suffix}", "", change, origin), rng)
        (project / case.path).write_bytes(data)
        remember.add_note(bank, "Note", "Text", targets=[f"{case.path}::{case.symbol}"])
        planned[case] = edited
    return planned


def _fill(project: Path, folders: list[Path], count: int, rng: random.Random) -> dict[Case, bytes]:
    (project / "src").mkdir()
    planned: dict[Case, bytes] = {}
    for suffix, formatter in FORMATTERS.items():
        added = {}
        if shutil.which(formatter[0]):
            added = _add_files(project, folders, suffix, count, rng)
        if added:
            print(f"{suffix}: {len(added)} files")
        else:
            print(f"{suffix}: 0 files; it needs source and {formatter[0]}")
        planned |= added
    return planned


def _reformat(project: Path, paths: list[str]) -> None:
    for suffix, formatter in FORMATTERS.items():
        if own := [path for path in paths if path.endswith(suffix)]:
            subprocess.run([*formatter, *own], cwd=project, env=os.environ, capture_output=True, check=False)


def _count_right(cases: list[Case], findings: list[dict[str, Any]]) -> Counter[str]:
    """For each kind of change, how often `mb check` said the right thing. Wrong answers are printed."""
    said = {finding["target"]: finding for finding in findings}
    right: Counter[str] = Counter()
    for case in cases:
        finding = said.get(case.path, {"state": "", "moved_to": None})
        place = f"moved/new_{Path(case.path).name}" if case.change == "rename" else None
        if (finding["state"], finding["moved_to"]) == (EXPECTED[case.change], place):
            right[case.change] += 1
        else:
            print(f"wrong: {case.change} of {case.origin} {case.symbol} gave {finding['state'] or 'nothing'}")
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="more code, such as GOROOT/src and vendored crates")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--files", type=int, default=300, help="of each language")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    folders = [Path(sysconfig.get_path("stdlib")), _PACKAGES, *options.folders]

    with harness.machine() as machine:
        project = machine.project("code")
        planned = _fill(project, folders, options.files, rng)
        machine.commit(project)
        for number, (case, edited) in enumerate(planned.items()):
            _apply(project, case, edited, rng)
            if number == len(planned) // 2:  # the other half is left uncommitted
                machine.commit(project)
        reformatted = [case.path for case in planned if case.change == "reformat"]
        _reformat(project, reformatted)
        touched = machine.run(["git", "diff", "--name-only"], project).output.split()
        findings = json.loads(machine.mb(project, "check", "--json", may_fail=True).output)["findings"]

    right = _count_right(list(planned), findings)
    totals = Counter(case.change for case in planned)
    print(", ".join(f"{change} {right[change]}/{totals[change]}" for change in EXPECTED))
    print(f"files that their formatter did change: {len(set(reformatted) & set(touched))}")
    stale = [change for change, state in EXPECTED.items() if state]
    caught = sum(right[change] for change in stale)
    verdict = harness.Verdict()
    verdict.at_least("precision", 100 * caught / len(findings), 98, "%")
    verdict.at_least("recall", 100 * caught / sum(totals[change] for change in stale), 98, "%")
    verdict.exit()


if __name__ == "__main__":
    main()
