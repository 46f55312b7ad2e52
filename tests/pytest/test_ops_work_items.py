"""Notes, tasks, ideas, decision records and the log."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml


@pytest.fixture
def bank(bare_machine):
    return bare_machine.project()


@pytest.mark.slow
def test_sixteen_ideas_and_tasks_at_once(bank):
    commands = [(*verb, f"Thing {number}.") for number in range(16) for verb in (["idea"], ["task", "add"])]
    with ThreadPoolExecutor(32) as pool:
        identifiers = list(pool.map(lambda command: bank.json(*command)["id"], commands))
    assert len(set(identifiers)) == 32
    for name in ("backlog.md", "checklist.md"):
        assert all((bank.bank / name).read_text().count(f"Thing {number}.") == 1 for number in range(16))


def test_tasks_keep_every_other_byte(bank):
    original = "\ufeff# List\r\n\r\n* ⬜ Feed the cat  \r\n* ⬜ Feed the dog\r\n\r\n## See also\r\n\r\nelsewhere"
    path = bank.write(".memory-bank/checklist.md", original)
    assert "2 open tasks match" in bank.mb("task", "done", "feed", code=1).stderr
    bank.mb("task", "done", "cat")
    bank.mb("task", "add", "Walk\nthe dog")
    assert (
        path.read_bytes().decode()
        == original.replace("⬜", "✅", 1) + "\r\n\r\n## Tasks\r\n\r\n- ⬜ T-001 Walk the dog\r\n"
    )
    bank.mb("task", "done", "T-001")
    assert bank.json("task", "list")["tasks"] == [{"id": "checklist.md:4", "state": "open", "text": "Feed the dog"}]


def test_ideas_and_decision_records_go_under_their_headings(bank):
    path = bank.write(
        ".memory-bank/backlog.md", "# B\n\n## Ideas\n\n### I-041 — Old [LOW, NEW, 2026-01-01]\n\n## ADR\n"
    )
    assert bank.json("idea", "Dark mode", "--priority", "high")["id"] == "I-042"
    assert bank.json("adr", "Use SQLite", "--decision", "One file")["id"] == "ADR-001"
    ideas, records = path.read_text().split("\n## ADR\n")
    assert "### I-042 — Dark mode [HIGH, NEW, " in ideas and "**Decision:** One file" in records
    assert "One file" in bank.mb("show", "adr-001").stdout and "Use SQLite" in bank.mb("context").stdout


def test_log_text_cannot_start_an_entry_of_its_own(bank):
    bank.mb("log", "Deployed\n## 2099-01-01\n<!-- hidden")
    assert bank.progress().count("\n## ") == 1
    assert "Deployed" in bank.mb("log").stdout


@pytest.mark.parametrize("opening", ["", "\ufeff", "\n"])
def test_a_note_never_gets_a_second_front_matter_block(bank, opening):
    path = bank.write(".memory-bank/notes/hand.md", opening + "---\r\ntags: [a, b]  # mine\r\n---\r\n# Hand\r\n")
    new = bank.json("note", "New: one", "--body", "---\ntags: [c]\n---\nText", "--supersedes", "hand")
    old_text, new_text = path.read_bytes().decode(), (bank.path / new["path"]).read_text()
    assert old_text.count("---") == new_text.count("---\n") == 2 and "tags: [a, b]  # mine\r\n" in old_text
    assert yaml.safe_load(old_text.split("---")[1])["superseded_by"] == new["id"]
    assert yaml.safe_load(new_text.split("---\n")[1])["tags"] == ["c"]


def test_a_command_outside_any_bank_says_to_run_init(bare_machine):
    assert bare_machine.mb("task", "list", code=1).stderr.endswith("run `mb init` in the project\n")


def test_a_note_with_an_empty_title_is_refused(bank):
    assert "empty" in bank.mb("note", " ", "--body", "x", code=1).stderr


def test_a_note_over_the_size_limit_is_refused(bank):
    assert "over the limit" in bank.mb("note", "x", "--body", "-", stdin="x" * 200_001, code=1).stderr


def test_a_note_without_a_body_is_a_usage_error(bank):
    bank.mb("note", "No body", code=2)


def test_show_takes_no_path_out_of_the_bank(bank):
    assert "nothing has the id" in bank.mb("show", "../../outside.md", code=1).stderr


def test_shell_completion(bank):
    assert "complete -o nosort" in bank.mb("completion", "bash").stdout
    request = {"_MB_COMPLETE": "bash_complete", "COMP_WORDS": "mb rec", "COMP_CWORD": "1"}
    assert bank.mb(env=request).stdout == "plain,recall\n"
