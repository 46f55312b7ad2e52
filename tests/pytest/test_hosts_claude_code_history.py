"""Importing Claude Code's transcripts gives the records that its hooks would have made."""

import json
import random
import re

import pytest

from benchmarks.history import typed
from memory_bank.hosts.claude_code_history import Reader
from support.claude_transcript import Transcript
from support.machine import write

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
OPENED = "<ide_opened_file>The user opened the file /shop/a.py in the IDE.</ide_opened_file>"
SELECTED = "<ide_selection>The user selected lines 1 to 2 from a.py:\nFILE-CONTENT\n</ide_selection>"


@pytest.fixture
def project(bare_machine):
    return bare_machine.project()


def said(record, heading="Prompt"):
    return re.findall(rf"## {heading} · .*\n\n> (.*)", record)


def imported(project, *paths):
    """The records, which a second import must leave alone."""
    project.mb("import", *paths)
    records = project.records()
    again = project.json("import", *paths)
    assert (again["imported"], again["updated"], project.records()) == (0, 0, records)
    return records


def parent_of(project):
    return Transcript(project, "parent").user("Round the basket total").edit("total.py").says("It is rounded.")


@pytest.mark.parametrize("renames", [True, False], ids=["forks_id", "parents_id"])
def test_forks_keep_their_new_turns_and_shared_ones_are_stored_once(project, renames):
    parent = parent_of(project)
    parent.fork("a-fork", renames=renames).user("Show it in euros").says("In euros.").save()
    parent.fork("z-fork", renames=renames).user("Show it in pounds").says("In pounds.").save()
    parent.user("Round the tax too").save()
    records = imported(project)
    assert {key: said(record) for key, record in records.items()} == {
        "parent": ["Round the basket total", "Round the tax too"],
        "a-fork": ["Show it in euros"],
        "z-fork": ["Show it in pounds"],
    }
    assert "".join(records.values()).count("Edited `total.py`") == 1


def test_a_parent_whose_file_is_gone_is_read_from_its_fork(project):
    parent_of(project).fork("fork", renames=False).user("Show it in euros").save()
    records = imported(project)
    assert (said(records["parent"]), said(records["fork"])) == (["Round the basket total"], ["Show it in euros"])


@pytest.mark.parametrize("renames", [True, False], ids=["forks_id", "parents_id"])
def test_a_fork_does_not_bring_back_a_forgotten_parent(project, renames):
    parent = parent_of(project)
    parent.save()
    project.mb("import")
    project.mb("forget", "parent")
    parent.fork("fork", renames=renames).user("Show it in euros").save()
    assert {key: said(record) for key, record in imported(project).items()} == {"fork": ["Show it in euros"]}


def test_prompts_typed_in_mid_turn_are_kept_once(project):
    chat = Transcript(project).user("Round the basket total")
    chat.queue("enqueue", "Use half-even").edit("a.py").queue("remove")
    chat.queue("enqueue", "Keep the cents").edit("b.py").queue("remove").hand_over("Keep the cents")
    chat.hand_over([{"type": "text", "text": "Mind the yen"}])
    chat.queue("enqueue", "Taken back").queue("popAll", "Taken back")
    chat.queue("enqueue", "<task-notification>The build ended</task-notification>").queue("remove")
    chat.queue("enqueue", "<agent-notification>\n<agent-id>a1</agent-id></agent-notification>\nRead it").queue("remove")
    chat.queue("enqueue", "Then the tax").says("Rounded.").queue("dequeue").user("Then the tax").save()
    assert said(imported(project)["c1"]) == [
        *("Round the basket total", "Use half-even", "Keep the cents", "Mind the yen", "Then the tax")
    ]


def test_the_users_words_are_told_from_the_hosts(project):
    chat = Transcript(project).user("<command-name>/clear</command-name>\n<command-args></command-args>")
    chat.user(OPENED).user(SELECTED, "Explain this rounding")
    chat.says("Let me look.").edit("a.py").says("It truncates.")
    chat.user("<system-reminder>Plan mode is on.</system-reminder>\nPlan a fix for it")
    chat.says("API Error: 529 Overloaded", model="<synthetic>")
    chat.user(
        "<command-message>review</command-message>\n<command-name>/review</command-name>\n"
        "<command-args>the tax rules</command-args>"
    )
    chat.queue("enqueue", "/theme").queue("dequeue")
    for name, arguments in [("/theme", ""), ("/compact", "keep the tax rules")]:
        chat.user("<local-command-caveat>Caveat: do not respond.</local-command-caveat>", isMeta=True)
        chat.user(f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>")
        chat.user("<local-command-stdout>Done</local-command-stdout>")
    chat.user("You are a careful reviewer.", isMeta=True).save()
    record = imported(project)["c1"]
    assert said(record) == [
        "Explain this rounding",
        "Plan a fix for it",
        "/review the tax rules",
        "/compact keep the tax rules",
    ]
    assert said(record, "Answer") == ["It truncates."]
    assert 'goal: "Explain this rounding"' in record
    assert not re.search("FILE-CONTENT|ide_|Plan mode|API Error", record)


def test_only_a_command_that_ran_to_its_end_has_an_outcome(project):
    chat = Transcript(project).user("Ship the basket")
    chat.run("npm test", REFUSED, is_error=True)
    chat.run("cargo test", "Permission to use Bash has been denied.", is_error=True)
    chat.tool("Bash", {"command": "go test", "run_in_background": True}, "Command running in background with ID: b1")
    chat.run("mypy", toolUseResult={"backgroundTaskId": "b2"})
    chat.run("tox", "Exit code 137\n[Request interrupted by user for tool use]", is_error=True)
    chat.run("pytest", "Exit code 1\n1 failed", is_error=True).run("ruff check", "All checks passed!").save()
    record = imported(project)["c1"]
    outcomes = {command: word for word, command in re.findall(r"- (\w+) `(.*)`", record)}
    unknown = dict.fromkeys(["go test", "mypy", "tox"], "Ran")
    refused = dict.fromkeys(["npm test", "cargo test"], "Refused")
    assert outcomes == refused | unknown | {"pytest": "Failed", "ruff check": "Passed"}


def test_a_refused_command_is_redacted_counts_once_and_settles_no_failure(project):
    chat = Transcript(project).user("Ship the basket").edit("total.py")
    chat.run("pytest", "Exit code 1\n1 failed", is_error=True)
    chat.run("DB_PASSWORD=Zx81kQp0w7LmT4 pytest | tail", REFUSED, is_error=True).save()
    imported(project)
    chat.says("It still fails.").save()
    assert imported(project)["c1"].count("- Refused `DB_PASSWORD=[REDACTED] pytest | tail`") == 1
    assert "- Failed `pytest`" in project.mb("show", "c1").stdout
    assert "- Refused `" in project.mb("show", "c1").stdout
    assert [row["command"] for row in project.json("list", "failures", "--unfixed")["failures"]] == ["pytest"]


@pytest.mark.parametrize(("is_gone", "edited"), [(True, ["src/total.py"]), (False, [])])
def test_a_chat_from_before_a_move_lists_the_files_that_are_still_here(project, bare_machine, is_gone, edited):
    former = bare_machine.project("former")
    project.write("src/total.py", "")
    file = Transcript(former).user("Round the basket").edit("src/total.py").edit("other.py").edit("../a.py").save()
    if is_gone:
        former.path.rename(former.path.with_name("moved"))
    assert re.findall(r"- Edited `(.*)`", imported(project, file)["c1"]) == edited


def test_an_option_picked_in_a_dialog_is_kept_each_time_but_is_not_the_users_own_words(project):
    option = "Always round the totals down"
    asked = {"questions": [{"question": "How?", "options": [{"label": option}]}]}
    chat = Transcript(project).user("Fix the basket")
    for _ in range(2):
        chat.tool("AskUserQuestion", asked, toolUseResult=asked | {"answers": {"How?": option}}).save()
        record = imported(project)["c1"]
    assert (said(record, "Choice"), said(record, "Reply")) == ([option, option], [])
    assert project.json("recall", "round totals")["results"][0]["session_id"] == "c1"
    assert option not in project.mb("learn", "--all").stdout
    archive = project.machine.home / "memory.zip"
    project.mb("export", archive)
    for path in (project.private / "sessions").glob("*.md"):
        path.unlink()
    project.mb("import", archive)
    assert said(imported(project)["c1"], "Choice") == [option, option]


def subagent_of(chat, name):
    subagent = Transcript(chat.project, name, minute=chat.minute).user("Find the rounding").edit(f"{name}.py")
    subagent.run(f"pytest {name}", "1 passed").says("Found it.")
    subagent.rows = [row | {"sessionId": chat.id, "isSidechain": True, "agentId": name} for row in subagent.rows]
    chat.minute = subagent.minute
    return subagent


def test_a_subagents_work_joins_its_parent_once_wherever_it_is_written(project):
    chat = Transcript(project).user("Round the basket total")
    filed, beside, inline = (subagent_of(chat, name) for name in ("filed", "beside", "inline"))
    filed.save("c1/subagents/agent-filed")
    beside.save("agent-beside")
    for row in (*filed.rows, *inline.rows):
        chat.row("progress", data={"type": "agent_progress", "agentId": row["agentId"], "message": row})
    chat.says("It is rounded.").save()
    [(key, record)] = imported(project).items()
    assert (key, said(record), said(record, "Answer")) == ("c1", ["Round the basket total"], ["It is rounded."])
    assert re.findall(r"Edited `(.*)\.py` \(subagent\)", record) == ["filed", "beside", "inline"]
    assert re.findall(r"Passed `pytest (.*)` \(subagent\)", record) == ["filed", "beside", "inline"]


def test_a_chat_imported_while_it_runs_ends_as_if_imported_whole(project, bare_machine):
    whole = bare_machine.project("whole")
    for each in (whole, project):
        chat = Transcript(each).user("Round the basket total").says("Let me look.")
        steps = [
            lambda chat: chat.queue("enqueue", "Use half-even"),
            lambda chat: chat.edit("a.py").queue("remove").hand_over("Use half-even").run("pytest", "1 passed"),
            lambda chat: chat.says("It is rounded.").user("Now the tax").says("Done."),
        ]
        for step in steps:
            step(chat).save()
            if each is project:
                project.mb("import")
    piecewise, at_once = (re.findall(r"^(?:> |- ).*", imported(each)["c1"], re.M) for each in (project, whole))
    assert piecewise == at_once


def test_an_import_gives_the_record_that_hooks_make(project, bare_machine):
    bare_machine.mb("install", "--agent=claude-code")
    hooks = json.loads((bare_machine.home / ".claude/settings.json").read_text())["hooks"]

    def fire(event, **fields):
        payload = json.dumps({"session_id": "live", "cwd": str(project.path), "tool_use_id": event} | fields)
        env = {"CLAUDE_PROJECT_DIR": str(project.path)}
        bare_machine.run("/bin/sh", "-c", hooks[event][0]["hooks"][0]["command"], stdin=payload, env=env)

    prompt, error, web = f"{SELECTED}\nRound the total", "Exit code 1\nFAIL total.test.js", project.path / "web"
    web.mkdir()
    fire("UserPromptSubmit", prompt=prompt)
    fire("PostToolUse", tool_name="Write", tool_input={"file_path": str(web / "a.js")})
    fire("PostToolUseFailure", tool_name="Bash", tool_input={"command": "npm test"}, error=error, cwd=str(web))
    fire("Stop", last_assistant_message="One test still fails.")
    chat = Transcript(project).user(prompt).says("Let me look.").edit("web/a.js")
    chat.run("npm test", error, is_error=True, cwd=str(web)).says("One test still fails.").save()
    records = imported(project)
    by_import, by_hooks = (re.findall(r"^ *[>-] .*", records[key], re.M) for key in ("c1", "live"))
    assert by_import == by_hooks and "- Failed `cd web && npm test`" in by_hooks


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "bom_crlf"])
def test_an_edited_record_keeps_its_edits_and_gets_the_new_turns_once(project, mark, newline):
    chat = Transcript(project).user("Round the total for Acme").edit("acme.py").run("pytest", "1 passed")
    chat.says("It is rounded.").save()
    edited = imported(project)["c1"].replace("for Acme", "for a client").replace("- Edited `acme.py`\n", "")
    edited = f"{mark}{edited}\nAsk finance about this.\n".replace("\n", newline)
    (project.private / "sessions/c1.md").write_bytes(edited.encode())
    chat.user("Now the tax").run("pytest", "2 passed").says("Done.\n\nFor later chats: Tax is rounded per line.").save()
    record = imported(project)["c1"]
    assert said(record) == ["Round the total for a client", "Now the tax"]
    assert "acme" not in record.lower() and record.count("Ask finance") == 1 and record.count("`pytest`") == 2
    assert [fact["text"] for fact in project.json("list", "facts")["facts"]] == ["Tax is rounded per line."]


@pytest.mark.parametrize("seed", range(3))
def test_an_edited_record_that_grows_in_steps_ends_in_the_transcripts_order(project, seed):
    chance = random.Random(seed)
    path = project.private / "sessions/c1.md"
    chat = Transcript(project)
    for number in range(4):
        for _ in range(chance.randint(1, 3)):
            chat.user(chance.choice(["Go on", "Try again"]))
            for _ in range(chance.randint(0, 3)):
                chat.edit(chance.choice(["a.py", "b.py"])).run("pytest", "1 passed")
            chat.says("Done.")
        chat.save()
        project.mb("import")
        path.write_text(f"{path.read_text()}\nRemark {number}\n")
    grown = path.read_text()
    path.unlink()
    lines = re.compile(r"^(?:> |- ).*", re.M)
    assert lines.findall(grown) == lines.findall(imported(project)["c1"]) and grown.count("Remark") == 4


def test_an_older_copy_of_a_transcript_takes_nothing_away(project):
    chat = Transcript(project).user("Round the total").edit("a.py")
    older = chat.save().read_text()
    path = chat.run("pytest", "1 passed").says("It is rounded.").save()
    whole = imported(project)["c1"].partition("# Chat")[2]
    path.write_text(older)
    assert imported(project)["c1"].partition("# Chat")[2] == whole


def test_a_chat_that_hooks_carried_on_after_its_import_is_not_doubled(project):
    chat = Transcript(project).user("Round the total").says("It is rounded.")
    chat.save()
    project.mb("import")
    project.machine.mb("install", "--agent=cursor")
    resumed = project.chat("c1")
    resumed.prompt("Now the tax")
    resumed.end()
    chat.user("Now the tax").says("It is taxed.").save()
    record = imported(project)["c1"]
    assert said(record) == ["Round the total", "Now the tax"] and record.count("It is taxed.") == 1


@pytest.mark.parametrize("seed", range(3))
def test_each_prompt_is_read_once_by_whichever_way_it_arrived(project, seed):
    chance = random.Random(seed)
    ways = [
        lambda chat, words: chat.says("Done.").user(words),
        lambda chat, words: chat.hand_over(words),
        lambda chat, words: chat.queue("enqueue", words).queue("dequeue").queue("enqueue", words).queue("remove"),
        lambda chat, words: chat.queue("enqueue", words).edit("a.py").queue("remove"),
        lambda chat, words: chat.queue("enqueue", words).queue("remove").hand_over(words),
        lambda chat, words: chat.queue("enqueue", words).hand_over(words).queue("remove"),
        lambda chat, words: chat.queue("enqueue", words).says("Done.").queue("dequeue").user(words),
    ]
    for _ in range(100):
        chat = Transcript(project)
        prompts = [f"Try option {number}" for number in chance.sample(range(100), 6)]
        for words in prompts:
            chance.choice(ways)(chat, words)
        assert [entry.text for entry in Reader().entries(chat.rows) if entry.kind == "prompt"] == prompts


def test_the_benchmark_notices_a_lost_a_doubled_and_a_shortened_prompt(project):
    chat = Transcript(project).user("Round the total").user("Now the tax").user("Show it in euros").user("Ship it")
    history = typed.History()
    history.read("c1", chat.save().read_text())
    kept, twice, shortened, missing = history.found
    extra = kept._replace(text="Typed in mid-turn")
    stored = [kept, extra, twice, twice._replace(chat="fork"), shortened._replace(text="Show it")]
    lost, doubled, beyond = history.compare(stored, str(project.path))
    assert (lost, doubled) == ([shortened, missing], [twice._replace(chat="fork")])
    assert extra in beyond


@pytest.mark.parametrize("was_imported", [False, True])
@pytest.mark.parametrize("kept", [[], ["Round the basket total"]])
def test_a_prompt_that_was_edited_goes_with_all_that_followed_it(project, kept, was_imported):
    chat = Transcript(project)
    for prompt in kept:
        chat.user(prompt).says("It is rounded.")
    parent = chat.rows[-1]["uuid"] if kept else None
    chat.queue("enqueue", "UNDONE one").queue("dequeue").user("UNDONE one").edit("UNDONE.py").says("UNDONE")
    chat.user("UNDONE two").says("UNDONE again")
    linked = [row for row in chat.rows if "uuid" in row]
    for row, before in zip(linked, [{}, *linked], strict=False):
        row["parentUuid"] = before.get("uuid")
    if was_imported:
        chat.save()
        assert "UNDONE" in imported(project)["c1"]
    chat.user("Show it in euros", parentUuid=parent)
    chat.rows.append(chat.rows[-1])  # a row written twice replaces nothing
    chat.save()
    record = imported(project)["c1"]
    assert said(record) == [*kept, "Show it in euros"] and "UNDONE" not in record


def test_a_rewind_takes_only_its_own_turns_dialog_replies_and_queued_prompts(project):
    asked = {"questions": [{"question": "How?", "options": []}]}
    chat = Transcript(project).user("Round the total", parentUuid=None).queue("enqueue", "Use half-even").says("Done.")
    parent = chat.rows[-1]["uuid"]
    chat.user("UNDONE", parentUuid=parent).queue("enqueue", "UNDONE too").queue("remove")
    chat.tool("AskUserQuestion", asked, toolUseResult=asked | {"answers": {"How?": "UNDONE reply"}})
    chat.user("Show it in euros", parentUuid=parent).says("In euros.").save()
    record = imported(project)["c1"]
    assert said(record) == ["Round the total", "Use half-even", "Show it in euros"] and "UNDONE" not in record
    assert said(record, "Answer") == ["Done.", "In euros."]


def test_what_was_edited_out_of_a_record_does_not_return_from_a_renamed_transcript(project):
    chat = Transcript(project).user("Round the total for Acme").says("It is rounded.")
    path = chat.save()
    write(project.private / "sessions/c1.md", imported(project)["c1"].replace("for Acme", "for a client"))
    path.unlink()
    chat.user("Now the tax").says("It is taxed.").save("renamed")
    assert said(imported(project)["c1"]) == ["Round the total for a client", "Now the tax"]
