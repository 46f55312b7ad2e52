"""Reading Markdown and its front matter."""

import sys
from unittest import mock

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.bank import notes
from memory_bank.text import markdown


@pytest.mark.parametrize(
    ("page", "headings"),
    [
        ("# A\ntext\n## B ##", [(1, "A", 1), (2, "B", 3)]),
        ("##Tight\n#tag\n####### seven\n##", [(2, "Tight", 1)]),
        ("#\u00a0A", [(1, "A", 1)]),
        ("A\n===\nB\n---", [(1, "A", 1), (2, "B", 3)]),
        ("text\n\n---\n- item\n---\ntext\n***", []),
        ("---\ntitle: x\n---\n# A", [(1, "A", 4)]),
        ("```sh\n# comment\n```\n# A", [(1, "A", 4)]),
        ("````\n```\n# code\n````\n# A", [(1, "A", 5)]),
        ("```\n```sh\n# code\n```\n# A", [(1, "A", 5)]),
        ("~~~\n# never closed", []),
        ("```inline```\n# A", [(1, "A", 2)]),
        ("<!--\n# hidden\n-->\n# A", [(1, "A", 4)]),
        ("Write `<!--`\n# A\nand `-->`", [(1, "A", 2)]),
        ("<!-- never closed\n# A", [(1, "A", 2)]),
        ("Here it is:\n```markdown\n# A\n```\n", [(1, "A", 3)]),
    ],
)
def test_headings(page, headings):
    assert [(part.level, part.title, part.number) for part in markdown.sections(page)[1:]] == headings


def test_a_section_knows_the_headings_above_it():
    parts = markdown.sections("# A\n## B\n### C\n## D")
    assert [part.parents for part in parts] == [(), (), ("A",), ("A", "B"), ("A",)]


@pytest.mark.parametrize(
    ("keep_code", "lines"), [(False, [(1, "  a"), (6, "b")]), (True, [(1, "  a"), (4, "code"), (6, "b")])]
)
def test_lines_keep_their_numbers_and_indents(keep_code, lines):
    assert markdown.sections("  a \n\n```\ncode\n```\nb", keep_code=keep_code)[0].lines == lines


@pytest.mark.parametrize(
    ("row", "is_item", "plain"),
    [
        ("  - **Bold**  text", True, "Bold text"),
        ("•tight", True, "tight"),
        ("— dash", True, "dash"),
        ("12) twelfth", True, "twelfth"),
        ("2026. A year", False, "2026. A year"),
        ("1.5 times", False, "1.5 times"),
        ("-flag", False, "-flag"),
        ("> - see [the docs](https://example.invalid/a)", False, "see the docs"),
        ("", False, ""),
    ],
)
def test_bullets_and_plain_text(row, is_item, plain):
    assert (markdown.is_item(row), markdown.plain(row)) == (is_item, plain)


@pytest.mark.parametrize(("row", "indent"), [("a", 0), ("  a", 2), ("\ta", 4), (" \t a", 5)])
def test_indent(row, indent):
    assert markdown.indent_of(row) == indent


# Each is what follows `key:`.
YAML_VALUES = [
    *(" null", " Null", " NULL", " ~", "", " null # not yet", " # nothing", " nullable", ' "null"', " '~'"),
    *(" null\n  and void", " a # note", " C# and F#", " https://example.invalid/#top"),
    *(' "a # b" # note', ' "a" # "b"', " 'it''s' # 'note'", r' "\x41\u00e9\t\"q\"\_"', ' ""'),
    *(" wrapped\n  over lines", "\n  starts\n  below", " one\n\n  two", " a\n  - b", " a # note\n  # more"),
    *(' "wrapped\n  # in: quotes"', " 'one\n\n  two'", ' "join\\\n  ed"', '\n  "below: quoted"'),
    *(" >\n  folded\n  text", " >-\n  one\n\n  two", " >+\n  kept\n", " > # note\n  a # text\n  # text too"),
    *(" >\n  a\n    indented\n  b", " |\n  one\n  two: 2\n  - three", " |2-\n    deep\n  text", " |", " >\n  null"),
    *(" |\n  ---\n  text", " |\n    text\n  # note"),
    *(" [a.py, b.py]  # code", " [a] # [b]", " []", " [ ] # none", " [a, ]", " [\"a, b\", 'c]', d e]"),
    *(" [a, null, ~, 'null']", " [\n  a,  # first, of two\n  b\n]", "\n  [a,\n   b]", " [a\n  b, c#d]"),
    *("\n  - a # note\n  # aside\n\n  - 'b' # note", "\n- a\n- b", " # note\n  - a", "\n  - null\n  -\n  - ~\n  - a"),
    *("\n  - wrapped\n    item\n  - >-\n    folded\n    item", '\n  - "a\n    - b"', "\n  -\n    below"),
]


def as_yaml_reads(block):
    """We read null as "", and leave it out of lists."""
    fields = yaml.safe_load(block)
    for key, value in fields.items():
        if value is None:
            fields[key] = ""
        elif isinstance(value, list):
            fields[key] = [item for item in value if item is not None]
    return fields


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("value", YAML_VALUES)
def test_front_matter_is_read_as_yaml_reads_it(value, newline):
    block = f"before: a\nkey:{value}\n'after': z\n"
    page = f"---\n{block}---\nBody".replace("\n", newline)
    assert markdown.split_front_matter(page) == (as_yaml_reads(block), "Body")


@given(
    st.lists(st.text("ab :#-'\"\\\n\t[],|>é", max_size=30), min_size=1, max_size=3),
    st.sampled_from([None, '"', "'", "|", ">"]),
    st.booleans(),
)
def test_front_matter_from_a_yaml_library_is_read_back(texts, style, is_flow):
    fields = {"one": texts[0], "many": texts}
    block = yaml.safe_dump(fields, default_style=style, default_flow_style=None if is_flow else False, width=12)
    assert markdown.split_front_matter(f"---\n{block}---\n")[0] == fields


@pytest.mark.parametrize("value", YAML_VALUES)
def test_update_replaces_a_value_whole(value):
    page = f"---\nbefore: a\nkey:{value}\nLast seen: z\n---\nBody"
    assert markdown.update_front_matter(page, {"key": "new"}) == "---\nbefore: a\nkey: new\nLast seen: z\n---\nBody"
    assert markdown.update_front_matter(page, {"key": None}) == "---\nbefore: a\nLast seen: z\n---\nBody"


@pytest.mark.parametrize("value", YAML_VALUES)
def test_update_keeps_other_values_as_written(value):
    page = f"---\nkey:{value}\n---\nBody"
    assert markdown.update_front_matter(page, {"new": "x"}) == f"---\nkey:{value}\nnew: x\n---\nBody"


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        (" Fix: the pool", "Fix: the pool"),
        (" [WIP] Fix # note", "[WIP] Fix"),
        (" a\t# note", "a"),
        (" > 5 seconds", "> 5 seconds"),
        (' "never closed', '"never closed'),
        (r' "src\main.py" # note', r"src\main.py"),
        (" 'it's'", "it's"),
        (" [app/[id]/page.tsx, b.py] # note", ["app/[id]/page.tsx", "b.py"]),
        ("\n  * a\n  * b", ["a", "b"]),
        (" a\n- b", ["a", "b"]),
        (" a\nStray prose", "a"),
        (" null\nStray prose", ""),
        (' {"a": "b #c"}', '{"a": "b #c"}'),
        ("\n  nested: x", ""),
        (r' "\UFFFFFFFF"', r"\UFFFFFFFF"),
        (" ['1.10', 1.10, no]", ["1.10", "1.10", "no"]),
        ("\n  - a\nOther key: x\n  - b", ["a"]),
    ],
)
def test_what_is_not_flat_yaml_is_read_loosely(value, meant):
    assert markdown.split_front_matter(f"---\nkey:{value}\nafter: z\n---\n")[0] == {"key": meant, "after": "z"}


@pytest.mark.parametrize("page", ["", "Text\n---\na: b\n---", "---\nProse between rules\n---\n", "---\na: b\n"])
def test_a_page_without_front_matter_is_all_body(page):
    assert markdown.split_front_matter(page) == ({}, page)


@given(st.text() | st.lists(st.text()))
def test_what_we_write_is_read_without_the_yaml_library(value):
    page = markdown.update_front_matter("---\ntitle: Two words\ntags: [a, b]\nempty:\n---\n", {"key": value})
    with mock.patch.dict(sys.modules, yaml=None):
        assert markdown.split_front_matter(page)[0] == {
            "title": "Two words",
            "tags": ["a", "b"],
            "empty": "",
            "key": value,
        }


@given(st.text("aU:F #-'\"\\\n\t[]{},|>&*!?\x00", max_size=40))
def test_any_value_is_read_as_text_or_a_list_of_texts(value):
    fields, _ = markdown.split_front_matter(f"---\nkey:{value}\n---\n")
    assert all(isinstance(item, str) for item in markdown.field_list(fields, "key"))


@pytest.mark.parametrize("value", ["null", "NULL", "~", "a #b", ">", "[a]", ["null", "a, b"]])
def test_what_update_writes_reads_back_here_and_in_yaml(value):
    page = markdown.update_front_matter("", {"key": value})
    assert markdown.split_front_matter(page)[0] == yaml.safe_load(page.removesuffix("---\n")) == {"key": value}


def test_a_hand_written_note_is_read_as_its_author_meant():
    block = "superseded_by: null\ntitle: >\n  Totals are\n  in cents\nfiles: [a.py, b.py]  # code"
    note = notes.parse("notes/totals.md", f"---\n{block}\n---\nText")
    assert note.title == "Totals are in cents"
    assert markdown.field_list(note.fields, "files") == ["a.py", "b.py"]
    assert markdown.field_list(note.fields, "superseded_by") == []


def test_the_brief_tells_a_note_whose_successor_is_null(project):
    block = "superseded_by: null\ntitle: >\n  Totals are\n  in cents"
    project.write(".memory-bank/notes/totals.md", f"---\n{block}\n---\nNever floats")
    assert "Totals are in cents — Never floats" in project.mb("context").stdout
