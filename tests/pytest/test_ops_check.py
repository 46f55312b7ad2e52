"""Anchors, paths in prose, `mb check` and `mb confirm`, and the warnings that reach a model."""

import os
import re
import shutil
import time

import pytest

from support.machine import snapshot
from support.systems import posix_only

BACKOFF = """\
import time


def retry(call, tries = 3):
    for n in range(tries): time.sleep(2**n)
    return (call('a', "b"))


class Pool:
    def get(self):
        return 1
"""


@pytest.fixture
def code(project):
    project.write("net/backoff.py", BACKOFF)
    project.commit()
    return project


def keep(project, *targets, title="Retries back off", body="Two to the power of n seconds."):
    return project.json("note", title, "--body", body, *(part for each in targets for part in ("--file", each)))["id"]


def found(project):
    findings = project.json("check", code=None)["findings"]
    assert project.mb("check", code=None).returncode == bool(findings)
    return [(each["target"], each["state"], each["moved_to"]) for each in findings]


def reformat(project):
    project.write("net/backoff.py", "# Header\r\n\r\n" + BACKOFF.replace("'a', \"b\"", '\n        "a",\n "b",\n'))


CHANGES = {
    "renamed": (lambda p: (p.git("mv", "net/backoff.py", "net/retry.py"), p.commit()), ("moved", "net/retry.py")),
    "moved by hand": (lambda p: (p.path / "net/backoff.py").rename(p.path / "rétry.py"), ("moved", "rétry.py")),
    "deleted": (lambda p: (p.git("rm", "net/backoff.py"), p.commit()), ("gone", None)),
    "reformatted": (reformat, None),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("memory", ["prose", "net/backoff.py", "net/backoff.py::retry"])
def test_renamed_deleted_or_only_reformatted(code, memory, change):
    if memory == "prose":
        code.write(".memory-bank/status.md", "# Status\n\nRetries live in `net/backoff.py`.\n")
    else:
        keep(code, memory)
    act, expected = CHANGES[change]
    act(code)
    index = (code.path / ".git/index").read_bytes()
    assert found(code) == ([("net/backoff.py", *expected)] if expected else [])
    assert (code.path / ".git/index").read_bytes() == index


def test_a_finding_names_its_line_and_follows_a_chain_of_renames(code):
    note = keep(code, "net/backoff.py::get", "net")
    for old, new in (("net", "lib"), ("lib", "core")):
        code.git("mv", old, new)
        code.commit()
    folder, symbol = sorted(code.json("check", code=1)["findings"], key=lambda finding: finding["target"])
    assert (symbol["symbol"], symbol["moved_to"], folder["moved_to"]) == ("Pool.get", "core/backoff.py", "core")
    assert "Pool.get" in (code.path / symbol["path"]).read_text().split("\n")[symbol["line"] - 1]
    code.mb("confirm", note)
    assert found(code) == [] and "core/backoff.py::Pool.get" in code.mb("show", note).stdout


LANGUAGES = {
    "a.py": (
        "Cart.total",
        "class Cart():\n  @cached\n  def total(self, tax=0.):\n    'Sum.'\n    return (1, 'it\\'s')\n  def o(): 1",
        'class Cart:\n    @cached\n    def total(\n        self, tax=0.0,\n    ):\n        """Sum."""\n'
        '        return 1, "it\'s"\n\n    def other(): return 9\n',
        ("@cached", "@lazy"),
    ),
    "a.js": (
        "total",
        "export const total = x => ({'a': new Sum, b: x && (y && z)})\nfunction other() {}",
        "function other() { return 9; }\nexport const total = (x) => ({\n  a: new Sum(),\n  b: x && y && z,\n});\n",
        ("&& z", "|| z"),
    ),
    "a.tsx": (
        "Cart.total",
        "class Cart { total(k: 'a'|'b') { return <p id='x'>hi there</p> } other() {} }",
        'class Cart {\n  total(k:\n | "a"\n | "b") {\n return (\n<p id="x">\n hi\n there\n</p>);\n}\n other() { 9 } }',
        ("there", "here"),
    ),
    "a.go": (
        "(*Cart).Total",
        "package a\nfunc (c *Cart) Total() (int) { if (c.n>1) {return 1}; return 2 }\nfunc Other() {}\n",
        "package a\n\nfunc Other() { go x() }\n\nfunc (c *Cart) Total() int {\n\tif c.n > 1 {\n\t\treturn 1\n\t}\n"
        "\treturn 2\n}\n",
        ("> 1", ">= 1"),
    ),
    "a.rs": (
        "Cart::total",
        "impl<T> Cart<T> { #[inline] fn total(&self)->u8{match self.n{0=>{1}_=>[2;3][0]}} fn other(){} }",
        "impl<T> Cart<T> {\n #[inline]\n fn total(&self) -> u8 {\n match self.n {\n 0 => 1,\n _ => [2; 3][0],\n }\n }\n"
        " fn other() { x() } }\n",
        ("2; 3", "2, 3"),
    ),
    "a.yaml": ("", "a:\n  b: 'x'\n  c: [1, 2,]\n", '# Top\na:\n    b: "x"\n    c: [1, 2]\n', ("    c:", "c:")),
    "a.rb": ("total", "def total(a,b)\n'x'\nend", 'def total(a, b)\n  "x"\nend\n', ('"x"', '"y"')),
}


@pytest.mark.parametrize("name", LANGUAGES)
def test_formatting_and_edits_elsewhere_change_nothing_and_a_real_edit_does(project, name):
    symbol, before, formatted, edit = LANGUAGES[name]
    project.write(name, before)
    keep(project, f"{name}::{symbol}")
    project.write(name, formatted)
    assert found(project) == []
    project.write(name, formatted.replace(*edit))
    assert found(project) == [(name, "changed", None)]
    if symbol:
        project.write(name, formatted.replace("otal", "ally"))
        assert found(project) == [(name, "gone", None)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x = (a + b) * c", "x = a + b * c"),
        ("x = (a,)", "x = (a)"),
        ("f((a, b))", "f(a, b)"),
        ("if a:\n  b()\n  c()", "if a:\n  b()\nc()"),
        ("x = 'a b'", "x = 'a  b'"),
        ("x = 1", "x = 1.0"),
        ("x = f'{a}'", "x = '{a}'"),
        ("x = " + "[" * 900 + "1" + "]" * 900, "x = " + "[" * 900 + "2" + "]" * 900),
    ],
    ids=range(8),
)
def test_edits_that_look_like_formatting_count(project, before, after):
    project.write("a.py", before)
    keep(project, "a.py")
    project.write("a.py", after)
    assert found(project) == [("a.py", "changed", None)]


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("nope.py", "there is no"),
        ("net/backoff.py::nope", "does not define"),
        ("../x", "not inside"),
        ("b.py::f", "A.f"),
    ],
)
def test_a_bad_anchor_is_refused(code, target, cause):
    code.write("b.py", "class A:\n def f(): 1\nclass B:\n def f(): 2\n")
    assert cause in code.mb("note", "T", "--body", "B", "--file", target, code=1).stderr
    assert not list((code.bank / "notes").iterdir())


def test_only_paths_that_git_knew_are_findings_and_logs_are_history(code):
    for name in ("utils.py", "src/utils.py", ".env"):
        code.write(name, name * 20)
    code.commit()
    code.write(".gitignore", ".env\n")
    code.git("rm", "net/backoff.py", "utils.py", ".env")
    code.commit()
    said = "See net/backoff.py"
    quiet = {
        "roadmap.md": "Add `net/planned.py` and/or see https://example.invalid/net/backoff.py; utils.py reads .env",
        "checklist.md": f"- [x] {said}\n- [ ] {said} <!-- mb:ignore -->\n<private>{said}</private>",
        "notes/old.md": f"---\nsuperseded_by: new\n---\n{said}",
        "plans/ticked.md": f"{said}\n- [x] all\n",
        "plans/said.md": f"# Plan\n\n**Status:** Done\n\n{said}",
        **dict.fromkeys(("progress.md", "session/s.md", "plans/done/p.md"), said),
    }
    loud = {
        "status.md": "\ufeff# S\r\n\r\n* 再試行はnet/backoff.pyにある\r\n",
        "plans/open.md": "# P\n\n- [ ] Fix [it](../../net/backoff.py#L3)\n",
        "lessons.md": "# L\n\nIn `./net/backoff.py:12`, wait.\n",
    }
    for name, content in (quiet | loud).items():
        code.write(f".memory-bank/{name}", content)
    places = [(each["path"], each["line"]) for each in code.json("check", code=1)["findings"]]
    assert places == [(f".memory-bank/{name}", 3) for name in sorted(loud)]


def test_a_stale_warning_counts_no_file_that_only_may_be_stale(code):
    code.write("a.py", "x = 1\n")
    code.write("b.py", "y = 1\n")
    note = keep(code, "a.py", "b.py", "net/backoff.py")
    reformat(code)
    (code.path / "a.py").unlink()
    assert re.search(r"\[stale: a\.py [^],]*]", code.mb("show", note).stdout)
    (code.path / "b.py").unlink()
    assert re.search(r"\[stale: a\.py [^],]*, and 1 more]", code.mb("show", note).stdout)


def test_every_route_to_a_model_warns_and_hooks_run_no_git(code):
    note = keep(code, "net/backoff.py::retry", title="Webhook retries back off exponentially")
    no_git = {"PATH": "/nowhere"}

    def routes():
        return [
            code.chat(env=no_git).start(),
            code.chat(env=no_git).prompt("Why do webhook retries back off exponentially?").rpartition("may bear")[2],
            (chat := code.chat(env=no_git)).read("net/backoff.py") + chat.read("net/backoff.py"),
            code.mb("recall", "webhook").stdout,
            code.mb("show", note).stdout,
            code.mb("why", "net/backoff.py").stdout,
        ]

    assert all("exponentially" in told and "stale" not in told for told in routes())
    reformat(code)
    assert all("[may be stale: net/backoff.py::retry edited since]" in told for told in routes())
    code.mb("check")
    assert all("stale" not in told for told in routes())
    code.write("net/backoff.py", BACKOFF.replace("2**n", "n"))
    code.mb("check", code=1)
    assert all("[stale: net/backoff.py::retry has changed]" in told for told in routes())
    assert "1 note may be stale" in code.chat().start()
    code.mb("confirm", note)
    assert all("stale" not in told for told in routes())


def test_prose_carries_its_warning_and_old_notes_are_counted(code):
    code.write(".memory-bank/status.md", "# Status\n\n- Retries live in `net/backoff.py`.\n")
    for number in range(30):
        code.write(f".memory-bank/notes/2020-01-{number + 1:02}.md", "# Old\n\nAbout net/backoff.py.\n")
    code.git("mv", "net/backoff.py", "net/retry.py")
    code.mb("check", code=1)
    warning = "[stale: net/backoff.py has moved to net/retry.py]"
    assert f"- {warning} Retries live" in (brief := code.chat().start()) and "30 notes may be stale" in brief
    assert warning in code.mb("recall", "retries live").stdout and warning in code.chat().read("net/retry.py")
    code.mb("confirm", "2020-01-01")
    code.mb("note", "New", "--body", "Text", "--supersedes", "2020-01-02")
    assert "28 notes may be stale" in code.chat().start()


def test_a_note_about_code_that_is_gone_cannot_be_confirmed(code):
    note = keep(code, "net/backoff.py::retry")
    code.write("net/backoff.py", "x = 1\n")
    before = snapshot(code.bank)
    assert "--supersedes" in code.mb("confirm", note, code=1).stderr and snapshot(code.bank) == before


def test_done_anchors_what_it_names_and_lists_what_the_chat_made_stale(code):
    code.write("other.py", "a = 1\n")
    touched, untouched = keep(code, "net/backoff.py"), keep(code, "other.py", title="Other")
    code.write("other.py", "a = 2\n")
    code.chat().work("Retry less", "net/backoff.py")
    result = code.mb("done", "--summary", "Less", "--lesson", "backoff.py must not sleep, and/or plan.py").stdout
    assert touched in result and untouched not in result
    for note in (touched, untouched):
        code.mb("forget", note)
    code.write("net/backoff.py", "rewritten = True\n")
    assert found(code) == []
    (code.path / "net/backoff.py").unlink()
    assert found(code) == [("net/backoff.py", "gone", None)]


def test_anchors_travel_and_a_shallow_clone_or_no_git_says_what_it_cannot_know(machine, code):
    keep(code, "net/backoff.py")
    code.git("mv", "net/backoff.py", "net/retry.py")
    code.commit()
    machine.run("git", "clone", "--quiet", "--depth=1", code.path.as_uri(), clone := machine.root / "clone")
    shallow = code.json("check", cwd=clone, code=1)
    shutil.rmtree(clone / ".git")
    plain = code.json("check", cwd=clone, code=1)
    assert [result["findings"][0]["state"] for result in (shallow, plain)] == ["gone", "gone"]
    assert "shallow" in shallow["not_checked"][0] and "not a git repository" in plain["not_checked"][0]


def test_a_bank_in_a_subfolder_and_a_link_out_of_the_project(machine):
    repository = machine.project(storage=None)
    repository.write("api/.memory-bank/status.md", "Routes are in src/routes.py\n")
    repository.write("api/.memory-bank/notes/n.md", "---\nfiles: [out @abc.12345678, ../x @abc.12345678]\n---\nText")
    repository.write("api/src/routes.py", BACKOFF)
    (repository.path / "api/out").symlink_to(machine.hooks_file)
    repository.commit()
    repository.git("mv", "api/src/routes.py", "api/src/urls.py")
    repository.commit()
    [finding] = repository.json("check", cwd=repository.path / "api", code=1)["findings"]
    assert (finding["target"], finding["moved_to"]) == ("src/routes.py", "src/urls.py")


@posix_only("a POSIX shell")
def test_git_runs_as_often_for_many_notes_as_for_one(code):
    counter = code.machine.root / "bin" / "git"
    counter.parent.mkdir()
    counter.write_text(f'#!/bin/sh\necho >> "$HOME/runs"\nexec {shutil.which("git")} "$@"\n')
    counter.chmod(0o755)
    code.git("rm", "net/backoff.py")
    counts = []
    for size in (1, 40):
        for number in range(size):
            code.write(f".memory-bank/notes/{number}.md", f"---\nfiles: lost{number}.py\n---\nnet/backoff.py")
        (code.machine.home / "runs").write_text("")
        assert len(code.json("check", env={"PATH": f"{counter.parent}:/usr/bin"}, code=1)["findings"]) == size * 2
        counts.append(len((code.machine.home / "runs").read_text()))
    assert counts[0] == counts[1] > 0


def test_a_move_says_if_the_code_changed_too_and_is_found_where_git_sees_none(code):
    code.write("old/tiny.py", "def f( a ):\r\n\treturn 'x'\r\n")
    code.commit()
    keep(code, "old/tiny.py::f", "net/backoff.py::retry")
    code.git("mv", "old", "new")
    code.git("mv", "net/backoff.py", "net/retry.py")
    code.write("new/tiny.py", 'def f(a):\n    return "x"\n')
    code.write("net/retry.py", BACKOFF.replace("2**n", "n"))
    said = code.mb("check", code=1).stdout
    assert "has moved to new/tiny.py\n" in said and "has moved to net/retry.py and changed\n" in said


def test_a_decision_is_stale_once_its_change_is_reverted(code):
    code.write("net/backoff.py", BACKOFF.replace("2**n", "1"))
    code.mb("done", "--summary", "Flat waits", "--decision", "backoff.py waits one second, in `net/`")
    assert found(code) == []
    code.git("checkout", "net/backoff.py")
    assert found(code) == [("net/backoff.py", "changed", None)]


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_short_path_is_stale_only_in_a_page_from_before_the_move(code, is_committed):
    code.write("app.ts", "export const port = 80\n")
    code.commit()
    code.write(".memory-bank/before.md", "The server starts in `app.ts`.\n")
    if is_committed:
        code.commit()
    else:
        os.utime(code.bank / "before.md", (time.time() - 60,) * 2)
    code.git("mv", "app.ts", "net/app.ts")
    code.git("commit", "-m", "Move the server")
    code.write(".memory-bank/status.md", "# Status\n\n- The port is set in `app.ts`.\n")
    if is_committed:
        code.commit()
    assert [each["path"] for each in code.json("check", code=1)["findings"]] == [".memory-bank/before.md"]
    (code.bank / "before.md").unlink()
    assert found(code) == []
    assert "- The port is set" in code.chat().start()


def test_a_retrospective_may_name_a_deleted_file(code):
    for page in ("reflection/reflection-retries.md", "Reflections/task-4.md", "retros/may.md"):
        code.write(f".memory-bank/{page}", "# Retries\n\nThe hard part is in `net/backoff.py`.\n")
    code.git("rm", "net/backoff.py")
    assert found(code) == []
