"""A file's types and functions, found without our parser, as the truth for `anchor_commits`.

Pygments finds comments and strings, Universal Ctags finds where a definition is named, and brackets or indentation
tell how far it reaches. Ctags has no Swift and little Kotlin, so there a keyword finds the name.
"""

import json
import re
import subprocess
import tempfile
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, String

_TYPES = ("class", "struct", "interface", "enum", "trait", "module", "object", "protocol", "extension", "actor")
_FUNCTIONS = ("function", "method", "singletonMethod", "prototype", "property")
_KEYWORD = r"""(?mx)
    ^[ ]*(?:[@\w]+(?:\([^()\n]*\))?[ ]+)*?
    (?: (class|struct|interface|enum|object|protocol|extension|actor)[ ]+(?!func\b|var\b|class\b)([\w.]+)
      | (?:fun|func)[ ]+(?:<[^(\n]*?>[ ]+)?([\w.]+(?:<[^(\n]*>\.\w+)?)[(<]
      | (?:va[lr]|let|typealias)[ ]+(\w+) )
"""
_CONDITION = r"(?m)^[ \t]*#[ \t]*(?:if|el|endif)(?:.*\\\n)*.*"
_RUBY_STRUCT = r"(?m)^ *([A-Z]\w*) = (?:Struct|Class|Module)\.new\b.* do *$"


class Tag(NamedTuple):
    name: str
    position: int
    is_type: bool
    is_anchored: bool = True  # a property or an alias is not, but it counts for a type or function of its name


class Outline(NamedTuple):
    code: dict[str, list[str]]  # each dotted name, with the code of all that bear it, less comments and spacing
    anchored: list[str]


def definitions(language: str, path: str, content: str) -> Outline:
    code, skeleton = _lexed(language, content)
    if language in ("C", "C++", "C#", "Swift"):
        for condition in re.finditer(_CONDITION, content):  # the lexer may take only its first word
            skeleton = skeleton[: condition.start()] + _blank(condition) + skeleton[condition.end() :]
    tags = _tags(language, Path(path).name, content, skeleton)
    extent = {"Kotlin": _by_indentation, "Swift": _by_indentation, "Ruby": _by_end}.get(language, _by_brackets)
    found: dict[str, list[str]] = {}
    anchored = {}
    around: list[tuple[Tag, int]] = []
    for tag in sorted(tags, key=lambda tag: tag.position):
        start, end = extent(skeleton, tag.position)
        around = [(outer, outer_end) for outer, outer_end in around if outer_end > tag.position]
        if all(outer.is_type for outer, _ in around):
            name = ".".join([*(outer.name for outer, _ in around), tag.name])
            found.setdefault(name, []).append(_squeezed(language, code[start:end], skeleton[start:end]))
            if tag.is_anchored:
                anchored[name] = True
        around.append((tag, end))
    return Outline({name: sorted(forms) for name, forms in found.items()}, list(anchored))


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _squeezed(language: str, code: str, skeleton: str) -> str:
    if language == "Ruby":  # a semicolon stands for a line break
        code = "".join(sign for sign, bare in zip(code, skeleton, strict=True) if bare != ";")
    return re.sub(r",(?=[)\]}])", "", "".join(code.split()).replace("'", '"'))


def _tags(language: str, name: str, content: str, skeleton: str) -> list[Tag]:
    if language in ("Kotlin", "Swift"):
        return [_keyword_tag(match) for match in re.finditer(_KEYWORD, skeleton)]
    if language == "Ruby":
        structs = [Tag(m[1], m.start(1), True, False) for m in re.finditer(_RUBY_STRUCT, skeleton)]
        return structs + _ctags(language, name, content)
    if language in ("C", "C++", "C#") and skeleton.count("{") == skeleton.count("}"):
        content = re.sub(_CONDITION, _blank, content)  # or ctags may follow one branch only
    if language == "C#":
        content = re.sub(r"(?<=[\w>\]])\?(?=[ >,\[])", " ", content)  # it loses a member with a nullable type
    return _ctags(language, name, content)


def _keyword_tag(match: re.Match[str]) -> Tag:
    name = re.sub(r"<.*>", "", match[2] or match[3] or match[4])  # `fun List<T>.sum()` is `List.sum`
    return Tag(name, match.end() - 1, is_type=bool(match[1]), is_anchored=not match[4])


def _lexed(language: str, content: str) -> tuple[str, str]:
    """The content with comments blanked; and that, with strings and directives blanked too."""
    code, skeleton = [], []
    for _, kind, value in get_lexer_by_name(language.lower()).get_tokens_unprocessed(content):
        is_directive = kind in Comment.Preproc or kind in Comment.PreprocFile
        is_comment = kind in String.Doc or (kind in Comment and not is_directive)
        if is_comment:
            value = re.sub(r"[^\n]", " ", value)
        if kind in String and not is_comment:
            code.append(value.replace(" ", "·"))
            skeleton.append("~" * (len(value) - 1) + re.sub(r"[^\n]", "~", value[-1:]))
        else:
            code.append(value)
            skeleton.append(re.sub(r"[^\n]", " ", value) if is_directive else value)
    return "".join(code), "".join(skeleton)


def _ctags(language: str, name: str, content: str) -> list[Tag]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(content, encoding="utf-8")
        options = ["--output-format=json", "--fields=+n", "--kinds-C=+p", "--kinds-C++=+p", "--sort=no"]
        command = ["ctags", *options, f"--language-force={language}", name]
        output = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=True)
    lines = content.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    tags = []
    for row in map(json.loads, output.stdout.splitlines()):
        line = lines[row["line"] - 1]
        if language == "Ruby" and (singleton := re.search(r"\bdef \w+\.(\w+[?!=]?)", line)):
            row["name"] = singleton[1]  # ctags names `def obj.get` after `obj`
        written = re.search(rf"(?<!\w)(?:\w+(?:<[\w, ]*>)?::)*{re.escape(row['name'])}(?!\w)", line)
        is_macro = row["name"].isupper() and row["kind"] in _FUNCTIONS
        if written and row["kind"] in (*_TYPES, *_FUNCTIONS) and not is_macro:
            position = starts[row["line"] - 1] + written.start()
            dotted = re.sub(r"(?:<[\w, ]*>)?::", ".", written[0])
            tags.append(Tag(dotted, position, row["kind"] in _TYPES))
    return tags


def _by_brackets(skeleton: str, position: int) -> tuple[int, int]:
    """From the end of what comes before, to a semicolon or the brace that closes it."""
    start = position
    depth = 0
    while start and (depth or not skeleton.endswith((";", "{", "}", "public:", "private:", "protected:"), 0, start)):
        start -= 1
        depth += (skeleton[start] == ")") - (skeleton[start] == "(")
    start = position - len(skeleton[start:position].lstrip())
    braces = parentheses = 0  # apart, since each branch of an `#if` may close the same parenthesis
    for sign in re.compile(r"[(){};]").finditer(skeleton, position):
        braces += (sign[0] == "{") - (sign[0] == "}")
        if not braces:
            parentheses += (sign[0] == "(") - (sign[0] == ")")
        if braces <= 0 and parentheses <= 0 and sign[0] in ";}":
            return start, sign.end()
    return start, len(skeleton)


def _by_end(skeleton: str, position: int) -> tuple[int, int]:
    """Ruby: one line, or down to the `end` below its first word."""
    start = skeleton.rfind("\n", 0, position) + 1
    first = re.compile(r"(?m)( *).*?(\bend *)?$").match(skeleton, start)
    assert first
    if first[2]:
        return start, first.end()
    depth = 1  # what it holds may be indented no further than itself
    for word in re.compile(rf"\n{first[1]}(?:(end)\b|(?:class|module|def) (?!.*\bend *\n))").finditer(skeleton, start):
        depth += -1 if word[1] else 1
        if not depth:
            return start, word.end()
    return start, len(skeleton)


def _by_indentation(skeleton: str, position: int) -> tuple[int, int]:
    """Its line, the annotations above, and whatever below is indented further or closes it."""
    start = skeleton.rfind("\n", 0, position) + 1
    indent = re.split(r"[^ \t]", skeleton[start:position], maxsplit=1)[0]
    below = rf"[^\n]*(?:\n\s*(?<=\n){indent}(?:[ \t]+\S|[)}}{{]|(?:(?!class )\w+ )*constructor\b)[^\n]*)*"
    body = re.compile(below).match(skeleton, position)
    above = skeleton[:start].split("\n")[:-1]
    reach = start
    is_open = False
    for line in reversed(above):
        reach -= len(line) + 1
        if re.fullmatch(rf"{indent}@[\w:.]+(\(.*)?\s*", line):
            start, is_open = reach, False
        elif line.rstrip() == f"{indent})":
            is_open = True
        elif line.strip() and not (is_open and line.startswith(f"{indent} ")):
            break
    return start, body.end() if body else position
