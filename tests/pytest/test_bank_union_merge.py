"""Tasks, ideas and decision records that two branches changed, merged by real git."""

import re

import pytest

CHECKLIST = ".memory-bank/checklist.md"
BACKLOG = ".memory-bank/backlog.md"


@pytest.fixture
def repo(project):
    """`mb init` has set `merge=union` for both files."""
    return project


def combine(repo, ours, theirs, how="merge"):
    """Runs each side's commands on a branch of its own, and joins the two."""
    repo.commit()
    repo.git("branch", "other")
    for branch, commands in (("other", theirs), ("main", ours)):
        repo.git("switch", "--quiet", branch)
        for command in commands:
            repo.mb(*command)
        repo.commit(branch)
    repo.git(how, "other")


def listed(repo):
    return [(row["text"], row["state"]) for row in repo.json("task", "list", "--all")["tasks"]]


def ids(repo):
    return {row["text"]: row["id"] for row in repo.json("task", "list", "--all")["tasks"]}


def tick(*names):
    return [("task", "done", name) for name in names]


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_neighbouring_ticks_leave_each_task_once(repo, how):
    repo.write(CHECKLIST, "# Checklist\n\n- [ ] T-001 Pack\n- [ ] T-002 Weigh\n- [ ] T-003 Label\n- [ ] T-004 Post\n")
    repo.mb("task", "add", "Bill")
    combine(repo, tick("1", "4"), tick("2", "5"), how)
    path = repo.path / CHECKLIST
    assert path.read_text().count("Label") == 2
    assert listed(repo) == [
        (text, "open" if text == "Label" else "done") for text in ("Pack", "Weigh", "Label", "Post", "Bill")
    ]
    brief = repo.chat().start()
    assert "Open tasks: 1 " in brief and brief.count("T-003 Label") == 1 and "Weigh" not in brief
    assert repo.json("task", "done", "label")["id"] == "T-003"
    assert path.read_text().count("[x] T-003") == 2


@pytest.mark.parametrize(
    ("page", "ours", "theirs", "left_open"),
    [
        ("- [ ] Pack\n- [ ] Weigh\n- [ ] Post\n", [1], [2], [3]),
        ("\ufeff* ⬜ Pack\r\n* ⬜ Weigh\r\n* ⬜ Post\r\n", [2], [1], [3]),
        ("## Api\n- [ ] Plan\n- [ ] Migrate\n\n## Web\n- [ ] Restyle\n- [ ] Ship\n", [2, 6], [3, 7], []),
        ("## Api\n- [ ] Plan\n- [ ] Test\n## Web\n- [ ] Draw\n- [ ] Ship\n- [ ] Test\n", [2, 5], [3, 6], [5]),
        ("- [ ] Api\n  - [ ] Migrate\n- [ ] Web\n  - [ ] Restyle\n", [2], [3], [1, 4]),
        ("- [ ] Api\n  - [ ] Test\n- [ ] Web\n  - [ ] Test\n- [ ] App\n  - [ ] Test\n", [4], [5], [1, 2, 3, 6]),
        ("- [ ] Api\n  - [ ] Test\n- [ ] Web\n  - [ ] Test\n- [ ] App\n  - [ ] Test\n", [3], [4], [1, 2, 5, 6]),
    ],
)
def test_tasks_written_by_hand_are_read_once(repo, page, ours, theirs, left_open):
    """The sides tick by line, and `left_open` counts tasks."""
    path = repo.write(CHECKLIST, page)
    before = [text for text, _ in listed(repo)]
    combine(repo, *(tick(*(f"checklist.md:{line}" for line in side)) for side in (ours, theirs)))
    assert path.read_bytes().count(b"\n") > page.count("\n")
    expected = [(text, "open" if place in left_open else "done") for place, text in enumerate(before, 1)]
    assert listed(repo) == expected


@pytest.mark.parametrize(
    "page",
    [
        "## Api\n- [x] Test\n## Web\n- [ ] Test\n",
        "## Api\n### Soon\n- [x] Test\n## Web\n### Soon\n- [ ] Test\n",
        "- Api\n  - [x] Test\n- Web\n  - [ ] Test\n",
        "**Api**\n- [x] Test\n\n**Web**\n- [ ] Test\n",
        "- [x] [Test](http://example.invalid/1)\n- [ ] [Test](http://example.invalid/2)\n",
    ],
)
def test_the_same_words_elsewhere_are_another_task(repo, page):
    repo.write(CHECKLIST, page)
    assert listed(repo) == [("Test", "done"), ("Test", "open")]


def test_two_tasks_with_one_number_get_ids_that_last(repo):
    combine(repo, [("task", "add", "Pack")], [("task", "add", "Weigh")])
    before = ids(repo)
    assert len(set(before.values())) == 2 and all(re.fullmatch(r"T-001-\w{4}", each) for each in before.values())
    assert f"- {before['Pack']} Pack" in repo.chat().start()
    assert repo.json("task", "done", before["Pack"].lower())["id"] == before["Pack"]
    for bare in ("T-001", "1"):
        refusal = repo.mb("task", "done", bare, code=1).stderr
        assert "ambiguous" in refusal and all(f"{each} {text}" in refusal for text, each in before.items())
    assert repo.json("task", "add", "Post")["id"] == "T-002"

    repo.git("branch", "ours", "main^1")
    repo.git("reset", "--quiet", "--hard", "other")
    assert repo.json("task", "done", before["Weigh"])["id"] == "T-001"
    repo.git("merge", "--quiet", "--autostash", "ours")
    assert ids(repo) == before and sorted(listed(repo)) == [("Pack", "open"), ("Weigh", "done")]


def test_the_id_of_a_finished_task_never_ticks_one_that_mentions_it(repo):
    repo.write(CHECKLIST, "- [x] T-001 Pack\n- [ ] T-002 Undo T-001\n")
    assert "no open task" in repo.mb("task", "done", "T-001", code=1).stderr


@pytest.mark.parametrize("how", ["merge", "rebase"])
@pytest.mark.parametrize("page", ["# Backlog\n\n## Ideas\n\n## ADR\n", "# Backlog\r\n"])
def test_ideas_and_records_merge_whole_and_under_their_headings(repo, page, how):
    def side(name):
        shared = ("--context", "Slow", "--options", "Many", "--rationale", "Cheap", "--consequences", "None")
        return [("idea", f"Try {name}", "--body", "Soon"), ("adr", "Pick a store", "--decision", name, *shared)]

    path = repo.write(BACKLOG, page)
    combine(repo, side("Redis"), side("SQLite"), how)
    ideas, records = path.read_text().split("\n## ADR\n")
    assert [entry.count("Soon") for entry in ideas.split("### I-001")] == [0, 1, 1]
    assert [entry.count("\n**") for entry in records.split("### ADR-001")] == [0, 5, 5]
    told = dict(re.findall(r"(ADR-001-\w{4}) — Pick a store .* Decision: (\w+)\n", repo.chat().start() + "\n"))
    assert sorted(told.values()) == ["Redis", "SQLite"]


def test_a_doubled_record_is_told_once(repo):
    record = "### ADR-001 — Use Redis [2026-01-05]\n\n**Decision:** It is fast\n\n"
    repo.write(BACKLOG, f"# Backlog\n\n## ADR\n\n{record}### ADR-001 — Use Redis [2026-01-05]\n## ADR\n{record}")
    assert re.findall("ADR-.*", repo.chat().start()) == ["ADR-001 — Use Redis [2026-01-05] — Decision: It is fast"]


def test_an_idea_cannot_open_a_fence(repo):
    repo.mb("idea", "Snippet", "--body", "~~~ python")
    repo.mb("adr", "Use Redis")
    assert "Use Redis" in repo.chat().start() and (repo.path / BACKLOG).read_text().count("## ADR\n") == 1


@pytest.mark.parametrize("name", ["status.md", "notes/cache.md", "plans/done/old.md", "policy.json"])
def test_check_names_conflict_markers(repo, name):
    repo.write(f".memory-bank/{name}", "Title\r\n=======\r\n<<<<<<< HEAD\r\na\r\n=======\r\nb\r\n>>>>>>> other\r\n")
    assert f".memory-bank/{name}:3: has conflict markers" in repo.mb("check", code=1).stdout
    [finding] = repo.json("check", code=1)["findings"]
    assert (finding["path"], finding["line"], finding["state"]) == (f".memory-bank/{name}", 3, "conflict")


def test_show_search_and_check_read_a_doubled_task_once(repo):
    repo.write("src/old.py", "pass\n")
    repo.commit()
    (repo.path / "src/old.py").unlink()
    rows = "- [{}] T-001 Port `src/old.py`\n- [ ] T-002 Describe `src/old.py`\n"
    repo.write(CHECKLIST, "# Checklist\n\n" + rows.format(" ") + rows.format("x"))
    assert repo.mb("show", "t-001").stdout.endswith("- [x] T-001 Port `src/old.py`\n")
    assert repo.json("show", "checklist.md")["text"] == "# Checklist\n\n" + rows.format("x").strip()
    assert repo.mb("recall", "describe").stdout.count("T-002") == 1
    assert [finding["line"] for finding in repo.json("check", code=1)["findings"]] == [4]


@pytest.mark.parametrize(("number", "add"), [("T-001", ["task", "add"]), ("I-001", ["idea"]), ("ADR-001", ["adr"])])
def test_show_refuses_a_shared_number_and_takes_the_ids_that_it_names(repo, number, add):
    combine(repo, [(*add, "Redis")], [(*add, "SQLite")])
    named = re.findall(rf"({number}-\w{{4}})\W+(\w+)", repo.mb("show", number, code=1).stderr)
    assert [title for _, title in named] == ["Redis", "SQLite"]
    for identifier, title in named:
        assert re.findall("Redis|SQLite", repo.mb("show", identifier).stdout) == [title]
        assert identifier in repo.mb("recall", title).stdout
