"""A fingerprint is compared only by the method that made it, and a symbol that cannot be anchored is warned of."""

import pytest
from test_stale_definitions import source

from memory_bank.stale import parsing, references
from memory_bank.stale.fingerprint import NotChecked

# Made from the samples by release a75a895, which had no grammar for them.
RELEASED = {
    "Pay.java": "Pay.java::total @e167b01616fd.bf253f26",
    "Pay.cs": "Pay.cs::total @b1ea5a360db3.7dc0a2c0",
    "pay.c": "pay.c::total @b56959abe4be.804b2bc8",
    "pay.h": "pay.h::total @65a43f44710e.2a4f56d9",
    "pay.cc": "pay.cc::total @d93c95dd061f.f13622c3",
    "pay.rb": "pay.rb::total @61e7d2267ed3.21a3d000",
    "Pay.php": "Pay.php::total @e1d747d33e5e.5c2da370",
    "Pay.kt": "Pay.kt::total @918c77ed3a7a.c43fe405",
    "Pay.swift": "Pay.swift::total @ced70338a52f.16acf0c4",
}


@pytest.mark.parametrize("path", RELEASED)
def test_an_anchor_from_before_its_grammar_keeps_its_verdicts(path):
    old = references.parse_anchor(RELEASED[path])
    assert source(path, "\n  ", "\n\t").fingerprint_like(old) == old.fingerprint
    assert source(path, "222", "999").fingerprint_like(old) not in (old.fingerprint, "")
    assert source(path, "total", "grand").fingerprint_like(old) == ""


def test_what_a_method_gives_never_changes():
    assert [source(path).anchor("total").fingerprint for path in RELEASED] == [
        "t196b0a01ae2bd",
        "t151b3f359169a",
        "t152358902c029",
        "t1d4cdbb492010",
        "t19ab60d1665c5",
        "t131772b4d96b3",
        "t1716c366f76d1",
        "t198a4ccb8732f",
        "t1c62b52a6a910",
    ]


def test_the_released_version_can_read_a_named_fingerprint():
    code, raw = str(source("Pay.java").anchor("total")).rpartition(" @")[2].split(".")
    assert code.isalnum() and code.islower() and len(raw) == 8  # or it takes the fingerprint for part of the name


def test_without_a_grammar_new_anchors_cover_the_file_and_others_are_not_checked(monkeypatch):
    made = source("Pay.java").anchor("total")
    monkeypatch.setattr(parsing, "_parser", lambda grammar: None)
    with pytest.raises(NotChecked, match="not installed"):
        source("Pay.java").fingerprint_like(made)
    assert str(source("Pay.java").anchor("total")) == RELEASED["Pay.java"]
    assert "not installed" in source("Pay.java").warning("total")


def test_check_judges_each_anchor_by_its_own_method(project):
    project.write("Pay.java", source("Pay.java").data.decode())
    assert not project.mb("note", "New", "--body", "Text", "--file", "Pay.java::total").stderr
    later = RELEASED["Pay.java"].replace(" @", " @z9")
    for name, item in (("old", RELEASED["Pay.java"]), ("later", later)):
        project.write(f".memory-bank/notes/{name}.md", f'---\nfiles:\n  - "{item}"\n---\n# {name}\n')
    project.write("Pay.java", source("Pay.java", "222", "999").data.decode())
    report = project.json("check", code=1)
    assert [(each["path"], each["state"]) for each in report["findings"]] == [(".memory-bank/notes/old.md", "changed")]
    assert any("Pay.java::total was not checked: a later release" in each for each in report["not_checked"])


def test_a_symbol_that_covers_more_than_one_definition_is_warned_of(project):
    project.write("pay.lua", "function total() end\n")
    project.write("Pay.java", "class A { void f() { int local; } }\nclass B { void f() {} }\n")
    targets = ("--file", "pay.lua::total", "--file", "Pay.java::local", "--file", "Pay.java::f")
    warnings = project.mb("note", "Wide", "--body", "Text", *targets).stderr
    assert "total cannot be anchored, since files of this type are not parsed" in warnings
    assert "local cannot be anchored, since the parser finds no definition" in warnings
    assert "f could be A.f or B.f" in warnings
