"""The main job: the next chat knows what the last one did."""

import json
import re
import time

import pytest

from support.machine import write

ACTIVE = "[MEMORY BANK: ACTIVE]"


def stopped(brief):
    return brief.partition("## Where work stopped")[2].partition("\n\n")[0]


def transcript(path, *turns):
    rows = []
    for prompt, answer in turns:
        rows.append(
            {
                "role": "user",
                "message": {"content": [{"type": "text", "text": f"<user_query>\n{prompt}\n</user_query>"}]},
            }
        )
        rows += [
            {"role": "assistant", "message": {"content": [{"type": "text", "text": text}]}}
            for text in ("Looking.", answer)
        ]
    return str(write(path, "".join(json.dumps(row) + "\n" for row in rows)))


@pytest.mark.parametrize("storage", ["local", "global"])
@pytest.mark.parametrize("start_fires", [True, False])
def test_third_chat_is_told_where_work_stopped_with_no_session_end(machine, storage, start_fires):
    project = machine.project(storage=storage)
    write(project.bank / "checklist.md", "# Checklist\n\n- ⬜ Page the export\n- ✅ Pick a queue\n")
    write(project.bank / "roadmap.md", "# Roadmap\n\n## Current focus\n\nShip the billing rewrite\n")
    project.chat().work("Add retries to the mailer", "mail/send.py")
    second = project.chat()
    second.prompt("Stop the cart from double charging")
    second.edit("cart/charge.py")
    second.shell("pytest -q", error="FAILED tests/test_cart.py::test_twice\n1 failed")
    second.answer("The idempotency key is in place, but one test still fails.")

    third = project.chat()
    brief = third.start() if start_fires else third.prompt("continue")

    assert brief.startswith(ACTIVE)
    for fact in ("double charging", "cart/charge.py", "test_twice", "idempotency key"):
        assert fact in stopped(brief)
    for fact in ("Page the export", "Ship the billing rewrite"):
        assert fact in brief
    assert "Pick a queue" not in brief and "Add retries to the mailer" not in brief


def test_crashed_chat_is_told_from_its_journal(project):
    chat = project.chat()
    chat.prompt("Migrate the orders table")
    chat.edit("db/orders.sql")
    assert project.records() == {}
    assert "Migrate the orders table" in stopped(project.chat().start())


def test_brief_comes_once_then_a_hint_then_again_after_compaction(project):
    chat = project.chat()
    assert ACTIVE in chat.start()
    assert chat.start() == ""
    hint = chat.prompt("Rename the importer")
    assert "mb context" in hint and len(hint.encode()) <= 200
    assert chat.prompt("And its tests") == chat.edit("importer.py") == ""
    chat.fire("preCompact", trigger="auto")
    again = chat.shell("ls")
    assert again.count(ACTIVE) == 1 and "Rename the importer" in again
    assert chat.shell("ls") == ""


def test_goal_skips_slash_commands_and_continue(project):
    chat = project.chat()
    for prompt in ("/mb start", "ok, continue please", "/etc/hosts is parsed wrongly"):
        chat.prompt(prompt)
    chat.edit("hosts.py")
    assert "Goal: /etc/hosts is parsed wrongly" in project.chat().start()


def test_a_question_does_not_displace_the_last_work(project):
    project.chat().work("Build the exporter")
    question = project.chat()
    question.prompt("What does the scheduler do?")
    question.shell("mb context")
    question.answer("It polls the queue.")
    brief = project.chat().start()
    assert "Build the exporter" in stopped(brief)
    assert "It polls the queue." not in brief


def test_failure_is_carried_across_chats_until_a_run_passes(project):
    first = project.chat()
    first.prompt("Fix the parser")
    first.shell("pytest tests/test_parser.py", error="FAILED tests/test_parser.py::test_bom")
    first.shell("grep -r nothing .", error="exit 1")
    second = project.chat().work("Write the changelog", "CHANGES.md")
    brief = project.chat().start()
    assert "test_bom" in stopped(brief) and "not rerun" in brief and "grep" not in brief
    second.shell("pytest -q")
    assert "Still failing" not in project.chat().start()


def test_work_stopped_is_per_branch(project):
    project.chat().work("Tune the cache on main")
    project.git("switch", "--quiet", "-c", "feature/search")
    assert "## Where work stopped" not in project.chat().start()
    project.chat().work("Add fuzzy search")
    project.git("switch", "--quiet", "main")
    assert "Tune the cache" in stopped(project.chat().start())


def test_subagent_joins_its_parent_or_stays_out_of_the_way(project):
    parent = project.chat()
    parent.prompt("Split the billing module")
    linked, unlinked = project.chat(parent_agent_id=parent.id), project.chat()
    assert linked.edit("billing/tax.py") == unlinked.edit("scratch/probe.py") == ""
    parent.answer("Split.")
    parent.end()
    assert "- Edited `billing/tax.py` (subagent)" in project.records()[parent.id]
    assert "scratch/probe.py" in project.records()[unlinked.id]
    assert unlinked.id not in project.progress()
    assert "probe.py" not in project.chat().start()


@pytest.mark.parametrize("ends", [True, False])
def test_headless_chat_takes_prompt_and_answer_from_the_transcript(project, tmp_path, ends):
    path = transcript(tmp_path / "t.jsonl", ("Bump the lockfile", "Bumped three packages."))
    chat = project.chat(transcript_path=path)
    assert ACTIVE in chat.edit("deps.lock")
    if ends:
        chat.end()
        assert "Goal: Bump the lockfile" in project.progress()
        assert "Looking." not in project.records()[chat.id]
    told = stopped(project.chat().start())
    assert "Bump the lockfile" in told and "Bumped three packages." in told and "deps.lock" in told


def test_headless_chat_resumed_adds_only_the_new_turn(project, tmp_path):
    first, second = ("Bump the lockfile", "Bumped."), ("Now pin the linter", "Pinned.")
    chat = project.chat(transcript_path=transcript(tmp_path / "t.jsonl", first))
    chat.end()
    transcript(tmp_path / "t.jsonl", first, second)
    chat.end()
    assert re.findall("Goal: (.*)", project.progress()) == [first[0], second[0]]


def test_with_no_bank_only_the_rules_are_told(machine):
    project = machine.project(storage=None)
    assert re.match(r"\[MEMORY BANK: ABSENT\].*Engineering rules", project.chat().start(), re.DOTALL)


def test_the_users_own_rules_replace_ours_with_or_without_a_bank(machine):
    project = machine.project(storage=None)
    write(machine.config / "rules.md", "Always use tabs.\n")
    for told in (project.chat().start(), machine.project("other").chat().start()):
        assert told.endswith("Always use tabs.") and "Engineering rules" not in told


def test_done_is_handed_over_and_not_logged_twice(project):
    chat = project.chat()
    chat.prompt("Speed up the importer")
    chat.edit("importer.py")
    arguments = (
        "done",
        "--summary",
        "Importer streams now",
        "--next",
        "Profile the writer",
        "--lesson",
        "csv.reader is lazy",
    )
    project.mb(*arguments)
    project.mb(*arguments)
    chat.shell("mb done --summary x")
    chat.shell("git commit -am 'Stream'")
    chat.answer("Saved.")
    chat.end()
    assert project.progress().count("\n## ") == 1 and "Auto-capture" not in project.progress()
    assert len(list((project.bank / "notes").iterdir())) == 1
    brief = project.chat().start()
    assert "Importer streams now" in stopped(brief) and "Next step: Profile the writer" in stopped(brief)
    assert "csv.reader is lazy" in brief


def test_done_finds_the_calling_chat_among_several(project):
    caller, other = project.chat().work("Fix the login"), project.chat().work("Restyle the footer", "footer.css")
    caller.fire("preToolUse", tool_name="Shell", tool_input={"command": "mb done --summary 'Login fixed'"})
    assert project.json("done", "--summary", "Login fixed")["session_id"] == caller.id
    assert (
        project.json("done", "--summary", "Restyled", env={"CURSOR_CONVERSATION_ID": other.id})["session_id"]
        == other.id
    )


def test_demo_prints_what_the_second_chat_was_told(machine):
    output = machine.mb("demo").stdout
    assert "Goal: Invoice totals are off by a cent" in output and "Still failing" in output
    assert list((machine.root / "tmp").iterdir()) == []


def test_work_after_a_summary_withdraws_its_next_step(project):
    chat = project.chat().work("Add the CSV export")
    project.mb("done", "--summary", "CSV added", "--next", "Release it")
    chat.work("Revert the export", answer="Reverted. Do not ship.").end()
    stopped = project.chat().start()
    assert "Do not ship" in stopped and "before the work that followed: CSV added" in stopped
    assert "Next step" not in stopped


def test_a_filter_does_not_hide_a_failure_or_invent_a_pass(project):
    chat = project.chat()
    chat.prompt("Run the tests")
    chat.shell("python -m pytest -q 2>&1 | tail -5", output="FAILED test_a.py::test_a\n1 failed in 0.1s")
    chat.shell("kubectl logs api | tail", output="error: someone else's")
    brief = project.chat().start()
    assert "Still failing: `python -m pytest" in brief and "someone else" not in brief
    chat.shell("python3 -m pytest -v | tail -1", output="3 passed in 0.1s")
    assert "Still failing" not in project.chat().start()


def test_a_failure_is_cleared_by_an_added_flag_and_not_by_a_pass_in_another_folder(project):
    chat = project.chat()
    chat.prompt("Fix the build")
    chat.shell("pyhton x.py", error="bash: pyhton: command not found")
    chat.tool("Shell", {"command": "npm test", "cwd": str(project.path / "api")}, error="1 failing")
    chat.tool("Shell", {"command": "npm test", "cwd": str(project.path / "web")})
    chat.shell("gcc m.c", error="undefined reference to `sqrt'")
    chat.shell("gcc m.c -lm")
    later = project.chat()
    brief = later.start()
    assert brief.count("Still failing") == 1 and "`cd api && npm test`" in brief
    assert "ran `gcc m.c -lm`" in later.shell("gcc m.c", error="undefined reference to `sqrt'")


def told_next(project):
    return stopped(project.chat().start())


def left(project):
    return re.findall(r"(?m)^Left to do \([^)]+\): (.*)", project.chat().start())


def briefed(project, **options):
    chat = project.chat(**options)
    chat.start()
    return chat


@pytest.mark.parametrize("reply", ["yes fix 1", "yes, do 2", "do the first two", "ok apply both suggestions"])
def test_a_reply_to_a_list_is_no_goal(project, reply):
    project.chat().work("Add gift cards to the checkout", "cards.py")
    second = project.chat()
    second.prompt("continue")
    second.answer("Three things remain: 1. expiry, 2. refunds, 3. the receipt.")
    second.work(reply, "expiry.py")
    assert "Goal, carried on from an earlier chat: Add gift cards to the checkout\n" in told_next(project)


@pytest.mark.parametrize("complaint", ["still broken", "nope, same error"])
def test_the_goal_moves_on_with_the_work(project, complaint):
    chat = project.chat().work("Fix the typo in the readme", "README.txt")
    chat.work("Migrate the orders table to UUID keys", "db/orders.sql", "Migrated.")
    chat.work("Add tests for it", "test_orders.py")
    chat.work(complaint, "db/keys.sql", "The foreign keys still hold integers.")
    told = told_next(project)
    assert "Goal: Migrate the orders table to UUID keys\n" in told and "still hold integers" in told
    assert "typo" not in told


def test_the_goal_moves_to_a_request_that_was_carried_out_after_a_go_ahead(project):
    chat = project.chat().work("Fix the typo in the readme", "README.txt")
    chat.prompt("Migrate the orders table to UUID keys")
    chat.answer("Shall I keep the old column?")
    chat.work("yes", "db/orders.sql")
    assert "Goal: Migrate the orders table to UUID keys\n" in told_next(project)


def test_a_small_errand_does_not_replace_a_large_task(project):
    chat = project.chat()
    chat.prompt("Add gift cards to the checkout")
    for name in ("cards.py", "checkout.py", "receipt.py"):
        chat.edit(name)
    chat.work("Write one changelog entry", "CHANGES.txt")
    told = told_next(project)
    assert "Goal: Add gift cards" in told and "Last request: Write one changelog entry" in told


def test_a_long_answer_keeps_whole_sentences_from_both_ends(project):
    middle = "".join(f"- Moved helper number {number} into its own module\n" for number in range(30))
    project.chat().work("Split billing", answer=f"Billing is split.\n{middle}Shall I delete the old file?")
    start, end = re.search(r"Last answer: (.*) \[…\] (.*)", told_next(project)).groups()
    assert start.startswith("Billing is split.") and start.endswith("its own module")
    assert end.startswith("- Moved helper") and end.endswith("Shall I delete the old file?")


def test_a_commits_receipt_is_not_the_last_answer(project):
    chat = project.chat().work("Page the export", answer="It pages by cursor.")
    chat.prompt("Save this under the ticket's number, SHOP-12")
    chat.shell("git commit -am SHOP-12", output="[main 1a2b3c4] SHOP-12")
    chat.answer("Committed as 1a2b3c4.")
    assert "Last answer: It pages by cursor.\nAfterwards it made a commit." in told_next(project)


def test_after_compaction_a_chat_gets_its_own_work(project):
    briefed(project).work("Plan the importer", "plan.txt", "Planned.\n\nLeft to do: stream the rows")
    first, second = briefed(project), briefed(project)
    first.work("Speed up the importer", "importer.py", "It reads in blocks.")
    first.fire("preCompact", trigger="auto")
    assert "stream the rows" in stopped(first.shell("ls"))
    second.work("Restyle the footer", "footer.css", "Restyled.\n\nLeft to do: centre the links")
    second.shell("npm test", error="Tests: 1 failed")
    project.mb("done", "--summary", "Footer done", "--next", "Pick a font", env={"CURSOR_CONVERSATION_ID": second.id})
    first.fire("preCompact", trigger="auto")
    again = first.shell("ls")
    assert "this chat" in stopped(again) and "Goal: Speed up the importer" in again
    assert not any(others in again for others in ("footer", "centre the links", "Pick a font", "npm test"))


def test_left_to_do_stands_with_its_date_until_a_chat_that_was_told_it_writes_another(project):
    briefed(project).work("Page the export", answer="It pages.\n\n**Left to do:** sort by date").end()
    for number in range(8):
        briefed(project).work(f"Restyle footer link {number}").end()
    assert f"\nLeft to do ({time.strftime('%Y-%m-%d')}, chat " in told_next(project)
    assert left(project) == ["sort by date"]
    assert re.search(r"(?m)^Left to do sort by date \(\d{4}", project.mb("status").stdout)
    briefed(project).work("continue", answer="Sorted.\n\nLeft to do: the CSV header")
    assert [row["text"] for row in project.json("status")["left_to_do"]] == left(project) == ["the CSV header"]
    briefed(project).work("continue", answer="Done.\n\nLeft to do: nothing")
    assert left(project) == []


def test_a_chat_that_was_not_told_a_line_does_not_replace_it(project):
    first, idle = briefed(project), briefed(project)
    first.work("Page the export", answer="Left to do: sort by date")
    idle.work("Restyle the footer", answer="Left to do: centre the links")
    assert left(project) == ["centre the links", "sort by date"]
    idle.work("continue", answer="Left to do: nothing")
    assert left(project) == ["sort by date"]
    project.mb("forget", first.id)
    assert left(project) == []


def test_left_to_do_stays_on_its_branch_until_that_is_merged(project):
    project.commit()
    project.git("branch", "-M", "main")
    project.git("switch", "-c", "csv")
    chat = briefed(project).work("Page the export", "export.py", "Left to do: sort by date")
    project.commit()
    project.git("switch", "main")
    chat.work("Restyle the footer", "footer.css")
    project.commit()
    assert left(project) == []
    project.git("switch", "csv")
    assert left(project) == ["sort by date"]
    project.git("switch", "main")
    project.git("merge", "--no-edit", "csv")
    assert left(project) == []
    project.git("switch", "csv")
    assert left(project) == []


def test_with_facts_off_no_line_is_told(project):
    briefed(project).work("Page the export", answer="It pages.\n\nLeft to do: sort by date")
    project.mb("config", "facts", "off")
    brief = project.chat().start()
    assert "It pages." in brief and "sort by date" not in brief


def test_an_imported_chat_leaves_its_line_too(project, tmp_path):
    messages = [{"role": "user", "text": "Page the export"}, {"role": "assistant", "text": "Left to do: sort by date"}]
    project.mb("import", write(tmp_path / "chats.jsonl", json.dumps({"id": "old", "messages": messages})))
    assert left(project) == ["sort by date"]


def test_declared_lines_are_left_out_where_an_answer_is_quoted(project):
    answer = "The invoice export pages by cursor.\n\nFor later chats: Offsets time out.\nLeft to do: sort by date"
    briefed(project).work("Page the invoice export", answer=answer).end()
    asking = project.chat()
    last_answer = stopped(asking.start()).partition("Last answer: ")[2]
    offer = asking.prompt("How did we page the invoice export?")
    for quoted in (last_answer, offer, project.progress()):
        assert "pages by cursor" in quoted and "Offsets" not in quoted and "sort by date" not in quoted


def test_a_scripted_run_takes_neither_the_handover_nor_a_place_in_learn(project):
    briefed(project).work("Page the export, and never use offsets", answer="Left to do: sort by date").end()
    for _ in range(7):
        job = briefed(project, env={"MB_SCRIPTED": "1"})
        job.work("Always fix every lint warning", "lint.py", "Left to do: nothing").end()
    brief, learnt = project.chat().start(), project.mb("learn").stdout
    assert "Goal: Page the export" in brief and "sort by date" in brief and "lint" not in stopped(brief)
    assert "never use offsets" in learnt and "lint warning" not in learnt


def test_a_scripted_run_that_a_person_takes_up_is_theirs(project):
    job = project.chat(env={"MB_SCRIPTED": "1"}).work("Fix every lint warning")
    assert told_next(project) == ""
    project.chat(job.id).work("continue")
    assert "Goal: Fix every lint warning" in told_next(project)
