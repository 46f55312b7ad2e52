"""The commands that serve facts beside standing instructions."""

import pytest
from test_cli_completing_and_colour import completions
from test_facts_cues import TRAP, inside, learn, outside, stored
from test_guard_denials import shell, verdict

from memory_bank.chats import journal
from support.machine import stored_bytes
from support.mcp import talk, text_of


def test_facts_and_instructions_are_listed_apart(project):
    rule = project.json("remember", "Use uv")["id"]
    path = project.write("billing/tax.py", "")
    long = f"Regenerate `billing/tax.py` {'with care ' * 40}each time."
    chat = project.chat()
    fact = learn(project, long, chat=chat)
    learn(project, "nothing", replaces=(old := learn(project, TRAP)))
    path.unlink()

    [row] = project.json("list", "facts")["facts"]
    assert (row["id"], row["text"], row["chat"], row["scope"]) == (fact, long, chat.id, "here")
    assert (row["state"], row["missing_paths"]) == ("may be stale", ["billing/tax.py"])
    assert f"{row['date']}  here  may be stale  [gone: billing/tax.py] Reg" in project.mb("list", "facts").stdout
    assert [row["id"] for row in project.json("list", "facts", "--all")["facts"]] == [old, fact]
    assert [row["id"] for row in project.json("list", "instructions", "--all")["instructions"]] == [rule]


def test_json_has_every_fact_unless_it_is_limited(project):
    learn(project, *(f"Service{number} listens on port {8000 + number}." for number in range(35)))
    assert len(project.json("list", "facts")["facts"]) == 35
    assert len(project.json("list", "facts", "-L", "2")["facts"]) == 2
    assert "Showing 30 of 35 facts" in project.mb("list", "facts").stdout


def marked_fact(project):
    path = project.write("billing/tax.py", "")
    fact = learn(project, "Regenerate `billing/tax.py` after a rate changes.", chat=project.chat("taxes"))
    path.unlink()
    return fact


def holders(project, word):
    project.machine.wait_for_refresh()
    paths = [path for path in project.machine.root.rglob("*") if path.is_file() and project.path in path.parents]
    return [path.name for path in paths if word in stored_bytes(path).lower()]


def test_every_reader_shows_a_fact_with_its_mark(project):
    fact = marked_fact(project)
    learn(project, "nothing", replaces=learn(project, TRAP))
    project.mb("remember", "Use uv")
    mark = "may be stale: billing/tax.py is gone"

    shown = project.json("show", fact)
    assert (shown["kind"], shown["warning"]) == ("fact", mark)
    assert "From chat: taxes" in shown["text"] and "unconfirmed" not in shown["text"]
    assert mark in project.mb("recall", "regenerate", "--kind", "fact").stdout
    assert f"{fact} {mark}" in (checked := project.mb("check").stdout) and "Nothing" not in checked
    assert project.json("status")["remembered"] == {"facts": 1, "instructions": 1, "may_be_stale": 1}
    assert "1 fact: `mb list facts`" in project.mb("status").stdout
    assert fact in completions(project, "mb forget R-") and completions(project, "mb list fac") == ["facts"]
    project.mb("view", "--output", page := project.machine.root / "page.html")
    assert '"findings":["billing/tax.py is gone"]' in page.read_text().replace('": ', '":')


def test_correcting_or_confirming_a_fact_clears_its_mark(project):
    fact = marked_fact(project)
    assert "instructions.md:3" in project.mb("edit", fact, "--print").stdout
    path, before = project.private / "instructions.md", stored(project)
    path.write_text(before.replace("billing/tax.py", "rates/tax.py", 1))
    assert project.json("check")["facts"] == []

    path.write_text(before)
    project.mb("confirm", fact)
    assert "Regenerate" in outside(told := project.chat().start()) and "stale" not in told
    assert project.json("list", "facts")["facts"] == []


def test_recall_marks_a_replaced_fact_and_a_prompt_gets_no_second_copy(project):
    old = project.json("remember", "The zeppelin service listens on port 8000", "--fact", "--team")["id"]
    new = learn(project, "The zeppelin service listens on port 9000.", replaces=old)
    learn(project, "nothing", replaces=learn(project, TRAP))
    hits = project.json("recall", "zeppelin port", "--kind", "fact")["results"]
    assert {hit["id"]: hit["warning"] for hit in hits} == {new: "", old: "superseded"}
    assert "No longer true" not in project.mb("recall", "longer true").stdout
    chat = project.chat()
    assert "port 9000" in chat.start()
    assert "9000" not in chat.prompt("Make the zeppelin service listen on another port")


def test_forgetting_a_chat_leaves_no_word_of_what_it_taught(project):
    chat = project.chat()
    old = learn(project, "The zeppelin needs `make db`.", chat=chat)
    new = learn(project, "Zeppelin is off.", replaces=old, chat=chat)
    rule = learn(project, 'Ground it: "never fly the zeppelin"', prompt="never fly the zeppelin", chat=chat)
    learn(project, TRAP)
    reader = project.chat()
    reader.start()
    project.mb("recall", "zeppelin")
    project.mb("view", "--output", project.machine.root / "page.html")
    assert len(holders(project, b"zeppelin")) > 3

    assert f"from its answers: {old}, {new}, {rule}\n" in project.mb("forget", chat.id, "--progress").stdout
    assert holders(project, b"zeppelin") == []
    assert TRAP in project.chat().start() and "no chat has" in project.mb("told", reader.id, code=1).stderr


def test_forgetting_a_fact_names_the_chat_that_still_has_the_line(project):
    fact = learn(project, TRAP, chat=project.chat("setup"))
    assert "mb forget setup" in project.mb("forget", fact).stdout
    assert project.json("list", "facts", "--all")["facts"] == []


def test_a_shared_fact_names_no_chat_and_outlasts_its_own(project):
    old = learn(project, TRAP, chat=project.chat("secret-chat"))
    new = project.json("remember", TRAP, "--fact", "--team", "--supersedes", old)["id"]
    shared = (project.bank / f"instructions/{new}.md").read_text()
    assert "Kind: fact" in shared and "secret-chat" not in shared and old not in shared
    assert [(row["id"], row["scope"]) for row in project.json("list", "facts")["facts"]] == [(new, "team")]
    project.mb("forget", "secret-chat")
    assert inside(project.chat().start()).count(TRAP) == 1


def test_facts_travel_as_facts_and_what_was_forgotten_does_not(machine, project):
    kept = learn(project, TRAP, chat=project.chat("one"))
    learn(project, "The api is slow.", "The cache is cold.")
    learn(project, "The queue is full.", chat=project.chat("two"))
    project.mb("export", archive := machine.root / "memory.zip")

    other = machine.project("other")
    other.mb("forget", learn(other, "the API is slow"))
    other.chat("two").work("Look around")
    other.mb("forget", "two")
    assert "Added 2 facts." in (said := other.mb("import", archive).stdout) and "Unconfirmed" not in said
    rows = {row["text"]: row for row in other.json("list", "facts")["facts"]}
    assert set(rows) == {TRAP, "The cache is cold."} and (rows[TRAP]["id"], rows[TRAP]["chat"]) == (kept, "one")

    project.mb("forget", "one")
    project.mb("export", archive)
    other.mb("import", archive)
    assert "Postgres" not in stored(other)


def test_the_mcp_tools_keep_and_serve_a_fact(machine, project):
    async def conversation(client):
        async def call(name, **arguments):
            return text_of(await client.call_tool(name, arguments | {"project": str(project.path)}))

        fact = (await call("remember", text=TRAP, fact=True)).partition("Kept as ")[2][:10]
        return fact, await call("recall", query="postgres", kind="fact"), await call("show", id=fact)

    fact, found, shown = talk(machine, ["mcp"], conversation)
    assert fact in found and "A fact for you" in shown and TRAP in shown


def test_the_guard_asks_before_an_agent_forgets_the_users_instruction(project):
    fact = learn(project, TRAP, chat=project.chat("setup-chat"))
    rule = learn(project, 'No pushing: "never push to main"', prompt="never push to main", chat=project.chat("wishes"))
    expected = {fact: "free", "setup-chat": "free", rule: "ask", "wishes": "ask", "wish": "ask", "$(cat id)": "ask"}
    assert {target: verdict(shell(project, f"mb forget {target}")) for target in expected} == expected


@pytest.mark.parametrize("chat_id", ["team/chat:7", "вечер 1"])
def test_the_guard_knows_a_chat_by_an_id_that_is_no_file_name(project, chat_id):
    learn(project, 'No pushing: "never push to main"', prompt="never push to main", chat=project.chat(chat_id))
    targets = [chat_id, journal.chat_key(chat_id), "other/chat:7"]
    assert [verdict(shell(project, f"mb forget '{target}'")) for target in targets] == ["ask", "ask", "free"]


def test_an_id_shares_a_fact_whole_however_long_it_is(project):
    fact = f"Deploys need {'many ' * 110}steps."
    chat = project.chat()
    chat.prompt("How do we deploy?")
    chat.answer(f"For later chats: {fact}")
    [private] = project.json("list", "facts")["facts"]
    assert "add --team" in project.mb("remember", private["id"], code=1).stderr
    project.mb("remember", private["id"].lower(), "--team")
    [shared] = project.json("list", "facts")["facts"]
    assert (shared["text"], shared["scope"]) == (fact, "team")
    assert "already kept for the team" in project.mb("remember", shared["id"], "--team", code=1).stderr


def test_an_instruction_shared_by_its_id_keeps_its_files_and_denials(project):
    private = project.json("remember", "Use uv", "--file", "src", "--deny", "Shell(pip)")
    shared = project.json("remember", private["id"], "--team")
    assert (shared["files"], shared["deny"], shared["superseded"]) == (["src"], ["Shell(pip)"], private["id"])
    assert not shared["fact"]


def test_a_shared_fact_is_not_stale_for_a_path_that_no_clone_has(project):
    tracked = project.write("setup.cfg", "")
    project.commit()
    generated = project.write("src/_version.py", "")
    private = project.json("remember", "Generate `src/_version.py` from `setup.cfg`.", "--fact")
    project.mb("remember", private["id"].removeprefix("R-"), "--team")
    generated.unlink()
    assert "Generate `src" in (told := project.chat().start()) and "may be stale" not in told
    tracked.unlink()
    assert "[may be stale: setup.cfg is gone]" in project.chat().start()


def test_an_instruction_that_the_user_has_shared_is_told_to_them_once(project):
    project.chat().prompt("Always use uv here, never pip.")
    own = project.json("remember", "Install with uv.", "--said", "Always use uv here, never pip.")
    project.mb("remember", own["id"], "--team")
    assert len(project.json("list", "instructions")["instructions"]) == 2
    chat = project.chat()
    assert (chat.start() + chat.prompt("Install the package with uv")).count("Install with uv.") == 1
