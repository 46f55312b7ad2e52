"""Through the hooks: a chat is told only what is right and related."""

import json
import re

import pytest

from support.machine import write

FAILED_TEST = "FAIL src/cart.test.js\nTests: 1 failed, 3 passed, 4 total"
REFUSED = "error: unrecognized subcommand 'bun'\n\nUsage: wrap <COMMAND>"


def working(project, goal="Fix the cart total"):
    chat = project.chat()
    chat.start()
    chat.prompt(goal)
    return chat


def still_failing(project):
    return re.findall(r"(?m)^Still failing[^`]*`([^`]+)`", project.chat().start())


def in_doubt(project):
    return re.findall(r"(?m)^Failed when last run[^`]*`([^`]+)`", project.chat().start())


def handover(project):
    return project.chat().start().partition("\n## ")[2].partition("\n\n")[0]


@pytest.mark.parametrize(
    ("failing", "error", "later", "output"),
    [
        ("go test -run TestPay", "--- FAIL: TestPay (0.00s)\nFAIL", "make test", "ok  \tshop\t0.1s"),
        ("make fmt && make lint", "a.go:3:1: x is unused", "make fmt && make lint && make test", "done"),
        ("bun run lint", "Found 2 errors.", "bun run lint | tail", "Checked 9 files."),
        ("bun test", " 1 fail", "bun test 2>&1 | tail", "error: logged on purpose\n 0 fail"),
        ("npm test", FAILED_TEST, "npm test | head -1", "starting"),
        ("pytest tests/cart/test_a.py -k tax", "1 failed in 0.1s", "pytest tests/cart", "3 passed in 0.1s"),
        ("pytest test_a.py", "1 failed in 0.1s", "pytest test_a.py test_b.py", "3 passed in 0.1s"),
        ("npx tsc", "a.ts(1,1): error TS2322: no", "npx tsc", ""),
        ("go build ./...", "a.go:3:1: undefined: x", "go test ./...", "ok  \tshop\t0.1s"),
    ],
)
def test_a_later_run_that_covers_it_ends_a_failure(project, failing, error, later, output):
    chat = working(project)
    chat.shell(failing, error=error)
    assert still_failing(project) == [failing]
    chat.shell(later, output=output)
    assert still_failing(project) == in_doubt(project) == []


@pytest.mark.parametrize(
    ("failing", "error", "later", "output"),
    [
        ("npm test", FAILED_TEST, "git commit -am WIP", "[main 1a2b3c4] WIP"),
        ("npm test", FAILED_TEST, "npm test -- src/tax.test.js", "Tests: 3 passed, 3 total"),
        ("pytest test_a.py", "1 failed in 0.1s", "pytest test_b.py", "3 passed in 0.1s"),
        ("go test ./...", "--- FAIL: TestPay (0.00s)\nFAIL", "go test ./... -run TestTax", "ok  \tshop\t0.1s"),
    ],
)
def test_a_commit_or_a_narrower_run_leaves_a_failure_in_doubt(project, failing, error, later, output):
    chat = working(project)
    chat.shell(failing, error=error)
    chat.shell(later, output=output)
    chat.end()
    assert (still_failing(project), in_doubt(project)) == ([], [failing])
    assert f"`{failing}` failed when last run" in project.progress()
    working(project).shell(failing)
    assert in_doubt(project) == []


def test_a_failing_test_that_is_rerun_alone_is_named_once(project):
    chat = working(project)
    for command in ("pytest", "pytest test_a.py"):
        chat.shell(command, error="FAILED test_a.py::test_tax\n1 failed in 0.1s")
    assert (still_failing(project), in_doubt(project)) == (["pytest test_a.py"], [])


def test_a_doubt_is_dropped_once_a_later_chat_has_done_work(project):
    working(project).shell("npm test", error=FAILED_TEST)
    project.commit()
    working(project, "What does the footer say?").answer("MIT.")
    assert in_doubt(project) == ["npm test"]
    project.chat().work("Restyle the footer")
    assert in_doubt(project) == []


def test_a_check_that_never_started_ends_no_failure(project):
    chat = working(project)
    chat.shell("npm test", error=FAILED_TEST)
    chat.shell("pnpm test", error="bash: pnpm: command not found")
    assert still_failing(project) == ["npm test"]


def test_a_commit_made_outside_any_chat_leaves_a_failure_in_doubt(project):
    working(project).shell("npm test", error=FAILED_TEST)
    assert still_failing(project) == ["npm test"]
    project.commit()
    assert (still_failing(project), in_doubt(project)) == ([], ["npm test"])


def test_looks_and_actions_are_never_still_failing(project):
    chat = working(project)
    chat.shell("cat -A x", error="cat: illegal option -- A")
    chat.shell("curl -f localhost/test", error="curl: (22) The requested URL returned error: 404")
    chat.shell("pytest tests/tset.py", error="ERROR: file or directory not found: tests/tset.py")
    chat.shell("git push", error=" ! [rejected] main -> main (fetch first)")
    assert still_failing(project) == []


def test_a_check_behind_a_look_is_still_failing_and_another_kind_does_not_clear_it(project):
    chat = working(project)
    chat.shell("git diff --check && npm test", error=FAILED_TEST)
    chat.shell("npm run lint")
    assert still_failing(project) == ["git diff --check && npm test"]


def test_a_pass_in_another_folder_clears_nothing(project):
    chat = working(project)
    chat.shell("cd packages/api && pnpm test", error=FAILED_TEST)
    chat.shell("cd packages/web && pnpm test")
    in_web = {"command": "pnpm test", "cwd": str(project.path / "packages/web")}
    chat.tool("Shell", in_web, output='{"output": "ok", "exitCode": 0}')
    assert still_failing(project) == ["cd packages/api && pnpm test"]


@pytest.mark.parametrize("result", ['{"output":"","exitCode":0}', '{"shell_id": 4, "pid": 77}'])
def test_cursors_empty_success_proves_nothing(project, result):
    chat = working(project)
    chat.shell("npm test", error=FAILED_TEST)
    chat.edit("cart.js")
    chat.tool("Shell", {"command": "npm test"}, output=result)
    chat.stop()
    assert still_failing(project) == ["npm test"]
    assert "Passed" not in project.records()[chat.id]
    assert "met this same error" not in working(project).shell("npm test", error=FAILED_TEST)


def test_the_log_the_page_and_show_share_the_verdict(project):
    def verdicts():
        project.mb("view", "--output", page := project.machine.root / "page.html")
        is_failing_on_page = '"state":"still failing"' in page.read_text()
        return "Still failing" in project.mb("show", chat.id).stdout, is_failing_on_page

    chat = working(project)
    chat.shell("cat -A x", error="cat: illegal option -- A")
    chat.shell("npm test", error=FAILED_TEST)
    chat.end()
    assert re.findall(r"`([^`]+)` still fails", project.progress()) == ["npm test"]
    assert verdicts() == (True, True)
    working(project).shell("npm test")
    assert verdicts() == (False, False)


def test_an_earlier_releases_record_is_judged_anew_and_not_rewritten(project):
    record = (
        '---\nsession_id: old\nbranch: main\nstarted: "2026-01-05 10:00"\n---\n\n'
        "## Prompt · 2026-01-05 10:00\n\n> <task-notification>A job has ended</task-notification>\n\n"
        "## Prompt · 2026-01-05 10:01\n\n> /fix the cart total\n\n### Work · 2026-01-05 10:02\n\n"
        "- Edited `cart.js`\n- Failed `bun test | tail`\n  > error: logged on purpose\n  > 0 fail\n- Passed `npx tsc`\n"
    )
    path = write(project.private / "sessions" / "old.md", record)
    (project.private / "state.sqlite").unlink(missing_ok=True)
    told, shown = handover(project), project.mb("show", "old").stdout
    assert "Goal: the cart total" in told and "passed" not in told and "failing" not in told
    assert "Failed" not in shown and "- Ran `npx tsc`" in shown
    assert path.read_text() == record


def fix_by_editing(project, command, error, file):
    chat = working(project)
    chat.shell(command, error=error)
    chat.edit(file)
    chat.shell(command)
    chat.stop()


def test_errors_that_share_only_a_closing_line_are_different(project):
    fix_by_editing(project, "mise run build", "a.go:3:1: x is unused\n[build] ERROR task failed", "a.go")
    chat = working(project)
    assert chat.shell("mise run build", error="b.go:9:2: index out of range\n[build] ERROR task failed") == ""
    assert "edited a.go" in chat.shell("mise run build", error="a.go:7:1: x is unused\n[build] ERROR task failed")


def test_the_file_that_a_linter_names_is_no_cure(project):
    fix_by_editing(project, "mise run lint", "a.go:3:1: x is unused", "a.go")
    assert "edited" not in working(project).shell("mise run lint", error="a.go:7:1: x is unused")


def test_a_rust_panic_on_another_thread_is_the_same_error(project):
    panic = "thread 'tests::total' ({}) panicked at src/lib.rs:9:5:\nattempt to add with overflow\ntest result: FAILED."
    fix_by_editing(project, "cargo test", panic.format(4312), "src/lib.rs")
    assert "edited src/lib.rs" in working(project).shell("cargo test", error=panic.format(90211))


def work_around(project):
    chat = working(project)
    hint = chat.shell("wrap bun test", error=REFUSED)
    chat.shell("ls")
    chat.shell("bun test", output=" 0 fail")
    chat.stop()
    return chat, hint


def test_a_workaround_is_a_hint_and_then_one_line_of_the_brief_until_it_is_needless(project):
    assert work_around(project)[1] == ""
    assert "wrap" not in project.chat().start()
    for _ in range(2):
        hint = work_around(project)[1]
        assert "ran `bun test` instead" in hint and "`ls`" not in hint
    (line,) = [line for line in project.chat().start().split("\n") if "wrap" in line]
    assert "`bun test`" in line and "3 chats" in line
    chat = working(project)
    chat.shell("wrap bun test", output=" 0 fail")
    chat.stop()
    assert "Seen in earlier chats" not in project.chat().start()


def test_a_correction_that_the_error_itself_suggests_is_not_repeated(project):
    error = 'error: unknown command "lsit" for "shipit"\n\nDid you mean this?\n\tlist'
    chat = working(project)
    chat.shell("shipit lsit --all", error=error)
    chat.shell("shipit list --all")
    chat.stop()
    assert "met this same error" not in working(project).shell("shipit lsit --all", error=error)


def test_forgetting_a_chat_takes_its_workaround_out_of_the_brief(project):
    chats = [work_around(project)[0] for _ in range(2)]
    assert "Seen in earlier chats" in project.chat().start()
    project.mb("forget", chats[0].id)
    assert "Seen in earlier chats" not in project.chat().start()


@pytest.mark.parametrize(
    ("failing", "error", "later"),
    [
        ("git push", " ! [rejected] main -> main (fetch first)", ["git push --force"]),
        ("git push", " ! [rejected] main -> main (fetch first)", ["git status"]),
        ("pytest", "E  KeyError: 'tax'\n1 failed", ["pytest -k other"]),
        ("pytest", "E  KeyError: 'tax'\n1 failed", ["git stash", "pytest"]),
        ("cat a.txt", "cat: a.txt: No such file or directory", ["cat b.txt"]),
    ],
)
def test_forcing_narrowing_and_looking_elsewhere_are_no_cures(project, failing, error, later):
    chat = working(project)
    chat.shell(failing, error=error)
    for command in later:
        chat.shell(command)
    chat.stop()
    assert "met this same error" not in working(project).shell(failing, error=error)


@pytest.mark.parametrize(
    ("prompts", "goal"),
    [
        (["/fix the export drops a row"], "the export drops a row"),
        (["Implement the following plan:\n\n# Plan: Split billing\n\n## Context\nIt grew."], "Split billing"),
        (["q", "Page the export"], "Page the export"),
        (["<task-notification>The build has ended</task-notification>", "Page the export"], "Page the export"),
    ],
)
def test_the_goal(project, prompts, goal):
    chat = project.chat()
    for prompt in prompts:
        chat.prompt(prompt)
    chat.edit("export.py")
    chat.stop()
    assert f"\nGoal: {goal}\n" in handover(project)
    assert "task-notification" not in project.records()[chat.id]


def test_the_handover_is_the_work_before_a_commit_or_a_nudge(project):
    chat = project.chat().work("Page the export", answer="It pages by cursor; sorting is left.")
    chat.prompt("commit and push")
    chat.shell("git commit -am Page && git push")
    chat.answer("Pushed.")
    for prompt in ("続けてください", "seguir", "commit and push"):
        later = project.chat()
        later.prompt(prompt)
        later.shell("git status")
        later.answer("Nothing to do.")
    told = handover(project)
    assert "Goal: Page the export" in told and "sorting is left" in told and "it made a commit" in told
    assert "Pushed" not in told and "Nothing to do" not in told


def test_a_new_branch_is_not_told_the_work_of_another(project):
    project.chat().work("Page the invoice export", "export.py", "Sorting is left.")
    project.git("switch", "--quiet", "-c", "invoice-export")
    assert "Sorting is left" not in project.chat().start()


def test_continue_carries_on_the_last_work_and_not_the_last_question(project):
    project.chat().work("Page the invoice export", "export.py", "Sorting is left.")
    question = working(project, "Which licence does the footer name?")
    question.answer("MIT.")
    project.chat().work("continue", "export.py", "Sorting is done too.")
    assert "carried on from an earlier chat: Page the invoice export" in handover(project)


def test_a_bare_slash_command_can_be_the_last_request(project):
    chat = project.chat().work("Page the export", answer="It pages by cursor.")
    chat.work("Sort it by date", answer="Sorted.")
    chat.prompt("/review")
    chat.answer("**One fault:** `src/**/*.py` is not linted.")
    assert "Last request: /review\nLast answer: One fault: `src/**/*.py` is not linted." in handover(project)


def test_a_doubt_and_its_answer_are_not_skipped(project):
    chat = project.chat().work("Page the export", answer="It pages by cursor.")
    chat.prompt("you sure?")
    chat.answer("No, it still loads every row.")
    assert "Last answer: No, it still loads every row." in handover(project)


def test_a_chat_cut_off_after_a_go_ahead_says_so(project):
    chat = working(project, "How could the export be faster?")
    chat.answer("Either 1, an index, or 2, paging.")
    chat.prompt("1+2")
    chat.edit("export.py")
    assert "The user replied “1+2”, and the work that followed has no answer recorded." in handover(project)


def test_a_question_is_told_that_the_same_work_was_reverted(project):
    chat = project.chat().work("Cache the exchange rates in Redis", "rates.py", "Rates are now cached in Redis.")
    chat.shell("redis-cli ping")
    chat.work("Revert that, the rates go stale", "rates.py", "Reverted: rates are fetched live.")
    chat.work("Tidy the imports", "rates.py", "Tidied.")
    project.chat().work("Restyle the footer", "footer.css")
    later = project.chat()
    later.start()
    told = later.prompt("Why did we cache exchange rates in Redis?")
    assert f"id {chat.id})" in told and "Reverted: rates are fetched live" in told and "redis-cli" not in told
    assert later.prompt("Put the Redis cache for exchange rates behind a flag") == ""


def test_every_printed_id_works_in_show(project):
    for key in ("019b5a3c-1111-7000-8000-000000000001", "019b5a3c-2222-7000-8000-000000000002"):
        project.chat(key).work("Page the export").end()
    printed = re.findall(r"(?:chat|session) (019b[\w-]*)", project.chat().start() + project.progress())
    assert len(printed) == 3
    for identifier in printed:
        assert project.json("show", identifier)["id"].startswith(identifier)


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("Sửa lỗi trang đăng ký", "dang ky"),
        ("แก้ไขระบบชำระเงินให้เร็วขึ้น", "ชำระเงิน"),
        ("Verify the webhook signature", "webhok signture"),
        ("Le modèle de données", "modele donnees"),
        ("It is what it is, he wrote", '"what it is"'),
    ],
)
def test_search_finds(project, said, query):
    chat = project.chat().work(said)
    project.chat().work("Restyle the footer")
    assert [hit["id"] for hit in project.json("recall", query)["results"]] == [chat.id]


def test_a_quoted_phrase_rises_among_many_chats_and_filters_none(project):
    texts = ["The retry budget of the queue is shared, " + "as was said before, " * 9]
    texts += [f"Queue budget {number}: retry, budget, retry the queue" for number in range(3000)]
    rows = ({"id": f"c{at}", "messages": [{"role": "user", "text": text}]} for at, text in enumerate(texts))
    project.mb("import", write(project.machine.root / "chats.jsonl", "\n".join(map(json.dumps, rows))))
    found = [hit["id"] for hit in project.json("recall", '"retry budget of the queue"')["results"]]
    assert found[0] == "c0" and len(found) == 5


def test_a_snippet_is_never_a_list_of_tool_calls(project):
    chat = working(project)
    for command in ("ls zeppelin", "cat one.txt", "cat two.txt"):
        chat.shell(command)
    (hit,) = project.json("recall", "zeppelin")["results"]
    assert hit["snippet"] == "`ls zeppelin`"
