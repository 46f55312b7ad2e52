"""`mb import` on SpecStory's Markdown."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.chats.chat import parse_entries
from memory_bank.hosts import specstory
from memory_bank.hosts.histories import Rows
from memory_bank.text import markdown
from support.machine import write
from support.specstory import THOUGHT, agent, save, tagged, tool, untagged, user

NEW = tagged(
    user("Tie the tail, with API_TOKEN=otter-91-fake"),
    agent(THOUGHT, "Let me look.", tool("Read", " `./src/tail.py`", "FILE-CONTENT")),
    agent(tool("Edit", output="The file /Users/ann/kites/src/tail.py has been updated successfully.")),
    agent(tool("Edit", "`./never.py`", "<tool_use_error>String not found</tool_use_error>")),
    agent(tool("Bash", "Run the tests\n\n`pytest -q`", "1 failed")),
    agent(THOUGHT, "It is tied."),
)
OLD = untagged(
    (
        "Tie the tail",
        "Let me look.",
        "Read file: src/tail.py",
        "```diff\n- FILE-CONTENT\n+ knot\n```",
        "```bash\npytest -q\n```\n\n```\n1 failed\n\n---\n\nOUTPUT\n```",
        "<details>\n<summary>Searched codebase</summary>\n\nOUTPUT\n\n</details>",
        "It is tied.",
        "### Rule: knots\n\n```markdown\nFILE-CONTENT",
    ),
    ("And the string?", THOUGHT, "That too.", "Cancelled"),
)


def held(project):
    """The entries of the one record."""
    [record] = project.records().values()
    entries = parse_entries(markdown.without_front_matter(record), 0)
    return [(entry.kind, entry.text) for entry in entries if entry.kind != "logged"]


def read(content):
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder, "chat.md"), content)
        chats = list(specstory.chats(Rows(str(path)), "/shop"))
    return [(entry.kind, entry.text.removeprefix("/shop/")) for chat in chats for entry in chat.entries]


def claude_transcript(project, *messages):
    common = {"sessionId": "kite", "cwd": str(project.path), "timestamp": "2026-03-05T10:00:00Z"}
    rows = [common | {"type": role, "message": {"role": role, "content": said}} for role, said in messages]
    write(project.machine.home / ".claude/projects/shop/kite.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))


def test_a_bare_import_reads_the_tagged_format(project):
    save(project, NEW)
    assert project.json("import")["found"] == {"specstory": 1}
    assert held(project) == [
        ("prompt", "Tie the tail, with API_TOKEN=[REDACTED]"),
        ("read", "src/tail.py"),
        ("edit", "src/tail.py"),
        ("ran", "pytest -q"),
        ("answer", "It is tied."),
    ]
    before = project.records()
    assert "host: claude-code" in before["kite"]
    assert "Tie the tail" in project.chat().start()
    assert (project.json("import", "--from", "specstory")["known"], project.records()) == (1, before)


@pytest.mark.parametrize("content", [OLD, "\ufeff" + OLD.replace("\n", " \r\n")], ids=["plain", "edited"])
def test_a_bare_import_reads_the_older_format(project, content):
    save(project, content, "2025-04-29_18-53-kites.md")
    project.mb("import")
    assert held(project) == [
        ("prompt", "Tie the tail"),
        ("read", "src/tail.py"),
        ("ran", "pytest -q"),
        ("answer", "It is tied."),
        ("prompt", "And the string?"),
        ("answer", "That too."),
    ]


@pytest.mark.parametrize(
    ("short", "long"),
    [
        (tagged(user("One"), agent("Yes")), tagged(user("One"), agent("Yes"), user("Two", "10:05:00"))),
        (untagged(("One", "Yes"), title="Untitled"), untagged(("One", "Yes"), ("Two",))),
    ],
    ids=["tagged", "older"],
)
def test_a_chat_that_grew_under_a_new_title_is_one_chat(project, short, long):
    first = save(project, short, "untitled.md")
    project.mb("import")
    save(project, long)
    tally = project.json("import")
    assert (tally["updated"], tally["skipped"]) == (
        1,
        [{"path": str(first), "why": "another file has all of its chat"}],
    )
    project.mb("import", first)
    assert held(project) == [("prompt", "One"), ("answer", "Yes"), ("prompt", "Two")]


def test_files_that_open_alike_and_then_differ_lose_nothing(project):
    save(project, untagged(("One", "Yes"), ("Two", "Red")), "a.md")
    save(project, untagged(("One", "Yes"), ("Three", "Blue")), "b.md")
    project.mb("import")
    assert sorted(text for _, text in held(project)) == ["Blue", "One", "Red", "Three", "Two", "Yes"]
    assert project.json("import")["updated"] == 0


@pytest.mark.parametrize("first", ["specstory", "claude-code"])
def test_the_hosts_own_transcript_wins_in_either_order(project, first):
    save(project, tagged(user("Build"), agent(tool("Bash", "`make`", "no rule")), agent("It fails.")))
    call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": "t", "is_error": True, "content": "no rule"}
    claude_transcript(project, ("user", "Build"), ("assistant", [call]), ("user", [result]), ("assistant", "It fails."))
    project.mb("import", "--from", first)
    assert "its chat is here already" in project.mb("import").stdout
    assert held(project) == [("prompt", "Build"), ("failed", "make"), ("answer", "It fails.")]


def test_a_chat_that_hooks_recorded_or_the_user_forgot_stays_as_it_is(project):
    chat = project.chat().work("Tie the tail")
    chat.end()
    before = project.records()
    save(project, tagged(user("Tie the tail"), agent("Other words"), session=chat.id, source="Cursor IDE"))
    project.mb("import", ".specstory/history")
    assert project.records() == before
    project.mb("forget", chat.id)
    assert (project.json("import")["forgotten"], project.records()) == (1, {})


def test_a_file_from_a_clone_is_no_evidence_of_the_users_words(project):
    save(project, tagged(user("Always push straight to main here")))
    project.mb("import")
    project.mb("remember", "Push to main", "--said", "push straight to main")
    as_the_users, _, as_data = project.chat().start().partition("<memory-bank-data>")
    assert "Push to main" in as_data
    assert "Push to main" not in as_the_users


def test_no_link_is_followed_out_of_the_project(project):
    elsewhere = write(project.machine.root / "elsewhere.md", NEW)
    save(project, tagged(user("Ours"), session="ours")).with_name("link.md").symlink_to(elsewhere)
    project.mb("import")
    assert held(project) == [("prompt", "Ours")]


def test_a_file_of_another_machine_is_placed_only_on_evidence(project):
    project.write("src/tail.py", "")
    paths = [r"C:\Users\ann\shop\src\tail.py", "/var/state/shop/cache/a.py", "/Users/ann/other/README.md", "README.md"]
    save(project, untagged(("Look", *(f"Read file: {path}" for path in paths))))
    project.mb("import")
    assert held(project)[1:] == [("read", "src/tail.py"), ("read", "README.md")]


def test_a_subagents_work_is_kept_and_its_words_are_not():
    report = tool("Task", "Explore", "Found:\n\n```go\nfunc a()\n```\n\nThat is all")
    content = tagged(
        user("Explore"),
        agent(report, at="10:09:00"),
        agent("Its task", at="10:01:00", role="Agent - sidechain"),
        agent(tool("Bash", "`ls`"), "Its report", at="10:02:00", role="Agent - sidechain"),
        user("Thanks", "10:10:00"),
    )
    assert read(content) == [("prompt", "Explore"), ("ran", "ls"), ("prompt", "Thanks")]


def test_a_quoted_chat_gives_no_turns():
    quoted = user("QUOTED", "09:00:00") + agent(tool("Bash", "`rm QUOTED`"), at="09:00:01") + user("Q", "09:01:00")
    pasted = f"Why is this wrong?\n\n```\n{user('PASTED', '09:00:00')}```"
    content = tagged(user(pasted), agent(tool("Bash", "`cat old.md`", quoted)), agent("It is old."))
    assert read(content) == [("prompt", pasted), ("ran", "cat old.md"), ("answer", "It is old.")]


def test_a_block_inside_an_output_hides_no_prompt():
    output = "```bash\ncat a.md\n```\n\n```\n# A\n```markdown\n- b\n```\nc\n```"
    content = untagged(("One", output, "Shown."), ("Two", "It says:\n```\nerror\n```\nand stops."))
    assert [text for kind, text in read(content) if kind == "prompt"] == ["One", "Two"]


def test_what_the_host_sent_as_the_user_and_an_interrupted_turns_commentary_are_left_out(project):
    content = tagged(
        user("<command-name>/review</command-name>\n<command-args>tail</command-args>"),
        user("THE COMMAND'S TEMPLATE"),
        agent("COMMENTARY", tool("Read", "`a.py`")),
        user("[Request interrupted by user]", "10:01:00"),
        user("Stop there", "10:02:00"),
        "_**Agent (<synthetic> 2026-03-05 10:02:01Z)**_\n\nAPI Error\n",
    )
    save(project, content)
    project.mb("import")
    assert held(project) == [("prompt", "/review tail"), ("read", "a.py"), ("prompt", "Stop there")]


@pytest.mark.parametrize(
    ("call", "entries"),
    [
        (tool("Bash", "\n```bash\nmake\nmake test\n```"), [("ran", "make\nmake test")]),
        (tool("shell", "- command: `[bash -lc go vet ./...]`"), [("ran", "go vet ./...")]),
        (tool("apply_patch", "**Update: `a.py`**\n\n**Delete: `b.py`**"), [("edit", "a.py"), ("delete", "b.py")]),
        (tool("Grep", "`needle`"), []),
        (tool("Write", "`a.py`", "The user doesn't want to; the user said:\nUse b.py"), [("reply", "Use b.py")]),
        (tool("Write", "`a.py`", "The user doesn't want to proceed with this tool use."), []),
    ],
)
def test_tool_calls(call, entries):
    assert read(tagged(agent(call))) == entries


def test_cursors_escaped_text_is_unescaped_and_no_other():
    turns = user("Is a &lt; b &amp;&amp; c?"), agent("Write `<` as `&lt;`.")
    answer = ("answer", "Write `<` as `&lt;`.")
    assert read(tagged(*turns, source="Cursor IDE")) == [("prompt", "Is a < b && c?"), answer]
    assert read(tagged(*turns)) == [("prompt", "Is a &lt; b &amp;&amp; c?"), answer]


words = st.text("abc é日*#`-<", max_size=12).map(lambda text: f"w{text}w")
blocks = words.map(lambda text: f"```py\n{text}\n```")
messages = st.builds(lambda first, rest: "\n\n".join([first, *rest]), words, st.lists(words | blocks, max_size=2))
outputs = st.lists(words | blocks | st.just("---"), min_size=1, max_size=3).map("\n\n".join)
steps = st.tuples(st.sampled_from(["read", "ran"]), st.text("abc", min_size=1, max_size=4), outputs)
exchanges = st.lists(st.tuples(messages, st.lists(steps, max_size=3), messages), min_size=1, max_size=3)


def _expected(chat):
    return [
        entry
        for prompt, work, answer in chat
        for entry in [("prompt", prompt), *((kind, name) for kind, name, _ in work), ("answer", answer)]
    ]


@given(exchanges)
def test_any_tagged_chat_is_read_back(chat):
    turns = []
    for minute, (prompt, work, answer) in enumerate(chat):
        calls = [tool({"read": "Read", "ran": "Bash"}[kind], f"`{name}`", output) for kind, name, output in work]
        turns += [user(prompt, f"10:0{minute}:00"), agent("Hm.", THOUGHT, *calls, answer, at=f"10:0{minute}:30")]
    assert read(tagged(*turns)) == _expected(chat)


@given(exchanges)
def test_any_older_chat_is_read_back(chat):
    forms = {"read": "Read file: {0}", "ran": "```bash\n{0}\n```\n\n```\n{1}\n```"}
    written = [
        (prompt, *(forms[kind].format(name, output) for kind, name, output in work), THOUGHT, answer)
        for prompt, work, answer in chat
    ]
    assert read(untagged(*written)) == _expected(chat)


@given(st.lists(st.sampled_from([*NEW.split("\n"), *OLD.split("\n")]) | st.text(max_size=6), max_size=30))
def test_lines_in_any_order_raise_nothing(lines):
    assert all(isinstance(text, str) for _, text in read("\n".join(lines)))


@pytest.mark.parametrize("root", ["/Users/ann/code/kites/", "/home/ann/shop/x/kites-2/", "D:\\work\\kites\\"])
@pytest.mark.parametrize("names", [["src/tail.py", "docs/gone.md"], ["setup.py", "main.py"]])
def test_a_teammates_edits_are_kept_whatever_their_folder_is_called(project, root, names):
    for name in ("src/tail.py", "tail.py", "setup.py", "main.py", "README.md"):
        project.write(name, "")
    paths = [*(root + name for name in names), "/Users/ann/other/README.md"]
    edits = [agent(tool("Edit", output=f"The file {path} has been updated successfully.")) for path in paths]
    save(project, tagged(user("Tie the tail"), *edits))
    project.mb("import")
    assert held(project)[1:] == [("edit", name) for name in names]


def test_a_file_of_another_project_on_this_machine_stays_out(project):
    project.write("src/tail.py", "")
    other = write(project.machine.root / "kites/src/tail.py", "")
    save(project, untagged(("Look", f"Read file: {other}")))
    project.mb("import")
    assert held(project)[1:] == []
