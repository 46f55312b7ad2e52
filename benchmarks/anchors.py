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
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from benchmarks import harness
from memory_bank.anchors import grammars, symbols
from memory_bank.bank import resolver
from memory_bank.ops import note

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


def _sources(folders: list[Path], suffix: str, rng: random.Random) -> Iterator[tuple[Path, bytes, Node]]:
    paths = sorted(
        path for folder in folders for path in folder.rglob(f"*{suffix}") if "site-packages" not in path.parts
    )
    rng.shuffle(paths)
    seen = set()
    for path in paths:
        if not path.is_file() or not 1500 < path.stat().st_size < 20_000 or "testdata" in path.parts:
            continue
        data = path.read_bytes()
        if suffix == ".go":  # published Go is formatted already, so gofmt is given something to do
            data = re.sub(rb"(?m)^\t+", b"", data).replace(b" := ", b":=")
        root = grammars.parse(path.name, data)
        is_plain = data.isascii() and b"\r" not in data and not re.search(rb"(?m)^(pub\S* )?mod \w+;", data)
        if root and not root.has_error and is_plain and path.name not in seen and symbols.definitions(root):
            seen.add(path.name)
            yield path, data, root


def _editable(node: Node) -> Iterator[Node]:
    if node.type.endswith("identifier") or (not node.child_count and node.type in _SWAPS):
        yield node
    elif "comment" not in node.type:
        for child in node.children:
            yield from _editable(child)


def _edited(data: bytes, token: Node) -> bytes:
    word = grammars.text(token)
    return data[: token.start_byte] + _SWAPS.get(word, f"{word}2").encode() + data[token.end_byte :]


def _plan(data: bytes, root: Node, case: Case, rng: random.Random) -> tuple[Case, bytes]:
    """The case with its symbol chosen, half the time, and the file's content after an edit."""
    defined = symbols.definitions(root)
    symbol = rng.choice(sorted(name for name in defined if name)) if rng.random() < 0.5 else ""
    own = {token.start_byte: token for node in defined.get(symbol, [root]) for token in _editable(node)}
    # Renaming the symbol, or what holds it, is no edit within it or beside it.
    tokens = [token for token in _editable(root) if grammars.text(token).lstrip("#") not in symbol.split(".")]
    inside = [token for token in tokens if token.start_byte in own]
    outside = [token for token in tokens if token.start_byte not in own]
    if case.change == "edit":
        return case._replace(symbol=symbol if inside else ""), _edited(data, rng.choice(inside or tokens))
    shifted = (b"# Moved down.\n\n" if case.path.endswith(".py") else b"// Moved down.\n\n") * rng.randint(1, 9)
    first, _, rest = (_edited(data, rng.choice(outside)) if outside else data).partition(b"\n")
    lines = [first + b"\n", shifted] if first.startswith(b"#!") else [shifted, first + b"\n"]
    return case._replace(symbol=symbol), b"".join(lines) + rest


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="more code, such as GOROOT/src and vendored crates")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--files", type=int, default=300, help="of each language")
    options = parser.parse_args()
    rng, verdict = random.Random(options.seed), harness.Verdict()
    folders = [Path(sysconfig.get_path("stdlib")), _PACKAGES, *options.folders]
    with harness.machine() as machine:
        project = machine.project("code")
        (project / "src").mkdir()
        bank, planned = resolver.require(str(project)), {}
        for suffix, formatter in FORMATTERS.items():
            found = _sources(folders, suffix, rng) if shutil.which(formatter[0]) else ()
            count = 0
            for count, (origin, data, root) in zip(range(1, options.files + 1), found, strict=False):
                change = rng.choice([*EXPECTED, "reformat"])
                case, edited = _plan(data, root, Case(f"src/f{count}{suffix}", "", change, origin), rng)
                (project / case.path).write_bytes(data)
                note.add(bank, "Note", "Text", targets=[f"{case.path}::{case.symbol}"])
                planned[case] = edited
            print(f"{suffix}: {count} files" + ("" if count else f"; it needs source and {formatter[0]}"))
        machine.commit(project)
        for number, (case, edited) in enumerate(planned.items()):
            _apply(project, case, edited, rng)
            if number == len(planned) // 2:  # the other half is left uncommitted
                machine.commit(project)
        for suffix, formatter in FORMATTERS.items():
            if paths := [case.path for case in planned if case.change == "reformat" and case.path.endswith(suffix)]:
                subprocess.run([*formatter, *paths], cwd=project, env=os.environ, capture_output=True, check=False)
        touched = machine.run(["git", "diff", "--name-only"], project).output.split()
        findings = json.loads(machine.mb(project, "check", "--json", may_fail=True).output)["findings"]
    said = {each["target"]: each for each in findings}
    right: Counter[str] = Counter()
    for case in planned:
        finding = said.get(case.path, {"state": "", "moved_to": None})
        place = f"moved/new_{Path(case.path).name}" if case.change == "rename" else None
        if (finding["state"], finding["moved_to"]) == (EXPECTED[case.change], place):
            right[case.change] += 1
        else:
            print(f"wrong: {case.change} of {case.origin} {case.symbol} gave {finding['state'] or 'nothing'}")
    totals = Counter(case.change for case in planned)
    print(", ".join(f"{change} {right[change]}/{totals[change]}" for change in EXPECTED))
    print(
        f"files that their formatter did change: {sum(c.change == 'reformat' and c.path in touched for c in planned)}"
    )
    stale = [change for change, state in EXPECTED.items() if state]
    caught = sum(right[change] for change in stale)
    verdict.at_least("precision", 100 * caught / len(findings), 98, "%")
    verdict.at_least("recall", 100 * caught / sum(totals[change] for change in stale), 98, "%")
    verdict.exit()


if __name__ == "__main__":
    main()
