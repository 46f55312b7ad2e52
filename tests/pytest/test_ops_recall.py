"""Search, asked and unasked."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from support import faults
from support.machine import write


def note(project, title, body, *options):
    return project.json("note", title, "--body", body, *options)["id"]


def found(project, query, *options):
    return [hit["id"] for hit in project.json("recall", query, *options)["results"]]


def import_chats(project, **chats):
    rows = (
        {"id": key, "started": started, "messages": [{"role": "user", "text": text}]}
        for key, (started, text) in chats.items()
    )
    project.mb("import", write(project.machine.root / "chats.jsonl", "\n".join(map(json.dumps, rows))))


@pytest.fixture
def bank(bare_machine):
    return bare_machine.project()


@pytest.fixture
def varied_notes(bank):
    """The ids of notes in Chinese, in Russian and about code."""
    chinese = note(bank, "修复redis缓存过期问题", "正文")
    russian = note(bank, "Очереди", "Исправили обработку платежей")
    code = note(bank, "Limits", "We raised maxRetryCount in http_client")
    return chinese, russian, code


def test_other_scripts_inflections_and_identifiers_are_found(bank, varied_notes):
    chinese, russian, code = varied_notes
    for query, expected in (
        ("缓存", chinese),
        ("redis", chinese),
        ("платёж обработка", russian),
        ("max_retry_count", code),
        ("retries", code),
        ("HttpClient", code),
    ):
        assert found(bank, query) == [expected]


def test_search_syntax_and_empty_or_huge_queries_find_nothing(bank, varied_notes):
    for query in ('a/b.py "c++ AND', "", "*", "NEAR(", "the", "x" * 50_000):
        assert found(bank, query) == []


def test_one_cited_result_a_record(project):
    chat = project.chat().work("Tune the zeppelin engine", answer="The zeppelin flies.").work("More zeppelin")
    chat.end()
    (hit,) = project.json("recall", "zeppelin")["results"]
    assert hit["session_id"] == chat.id and "zeppelin" in hit["snippet"] and hit["score"] > 0
    assert "zeppelin" in (project.path / hit["path"]).read_text()
    assert "The zeppelin flies." in project.mb("show", hit["id"][:8]).stdout


def test_a_query_a_line(bank):
    first, second = note(bank, "Apples", "Crisp"), note(bank, "Pears", "Soft")
    lines = bank.mb("recall", "-", stdin="apples\n\npears\n").stdout.splitlines()
    assert [[hit["id"] for hit in json.loads(line)["results"]] for line in lines] == [[first], [], [second]]


@pytest.mark.parametrize("when", ["on 2026-03-05", "on 5 March 2026", "in March", "March 5th"])
def test_a_named_date_is_boosted(bank, when):
    import_chats(
        bank,
        march=("2026-03-05T10:00:00Z", "We deployed the long awaited billing service"),
        june=("2026-06-05T10:00:00Z", "Deployed, deployed"),
    )
    assert found(bank, "what was deployed")[0] == "june"
    assert found(bank, f"what was deployed {when}")[0] == "march"


def test_index_follows_hand_edits_and_branch_switches(bank):
    path = bank.write(".memory-bank/notes/hand.md", "# Hand\n\nwalrus")
    bank.commit()
    assert found(bank, "walrus") == ["hand"]
    bank.git("switch", "--quiet", "-c", "other")
    times = path.stat()
    path.write_text("# Hand\n\nmarmot")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert (found(bank, "walrus"), found(bank, "marmot")) == ([], ["hand"])
    path.unlink()
    bank.commit()
    assert found(bank, "marmot") == []
    bank.git("switch", "--quiet", "main")
    assert found(bank, "walrus") == ["hand"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: b"junk" * 999,
        lambda data: data[:9000],
        lambda data: data[:8192] + b"\xff" * (len(data) - 8192),
    ],
)
def test_a_corrupt_index_is_rebuilt(bank, spoil):
    expected = [note(bank, "Walrus", "Tusks")]
    assert found(bank, "walrus") == expected
    (index,) = bank.private.glob("index*.sqlite")
    index.write_bytes(spoil(index.read_bytes()))
    assert found(bank, "walrus") == expected


def test_the_prompt_hook_rebuilds_an_index_whose_rows_are_garbled(project):
    note(project, "Walrus tusks", "Walrus tusks keep growing.")
    found(project, "walrus")
    (index,) = project.private.glob("index*.sqlite")
    with closing(sqlite3.connect(index)) as database, database:
        database.execute("UPDATE sources SET stamp = x'65ebcc'")
    project.chat().prompt("Do walrus tusks keep growing?")
    assert project.machine.hook_errors() == []
    with closing(sqlite3.connect(index)) as database:
        assert database.execute("SELECT DISTINCT typeof(stamp) FROM sources").fetchall() == [("integer",)]


@faults.needs_mounts
@pytest.mark.parametrize("has_index", [True, False])
def test_search_with_a_read_only_private_folder(project, has_index):
    project.chat().prompt("An unfolded walrus")
    if has_index:
        found(project, "walrus")
    else:
        for index in project.private.glob("index*"):
            index.unlink()
    project.write(".memory-bank/notes/new.md", "walrus")
    result = project.machine.run(
        *faults.read_only(project.private), *project.machine.mb_command, "recall", "walrus", "--json", cwd=project.path
    )
    assert len(json.loads(result.stdout)["results"]) == 2


def test_a_superseded_note_leaves_the_brief_and_ranks_below_its_successor(project):
    old = note(project, "Queue is RabbitMQ", "RabbitMQ queue for jobs", "--kind", "decision")
    new = note(project, "Moved to Kafka", "Throughput", "--kind", "decision", "--supersedes", old)
    assert found(project, "RabbitMQ queue") == [new, old]
    assert "superseded" in project.mb("recall", "RabbitMQ").stdout
    told = project.chat().prompt("Which RabbitMQ queue takes the jobs?")
    assert "Kafka" in told and "RabbitMQ" not in told


def test_unasked_recall_speaks_once_and_only_to_the_point(project):
    note(project, "Redis cache TTL", "The product cache expires after 300 seconds because prices change.")
    project.chat().work(
        "Stripe webhook signatures fail behind the proxy", answer="Verify the raw body, not the parsed JSON."
    )
    chat = project.chat()
    chat.start()
    chat.prompt("ok")
    for prompt in (
        "continue",
        "Write a haiku about autumn leaves",
        "Can you change the code to use tabs?",
        "Set up Datadog alerts on the Kafka cluster's proxy",
    ):
        assert chat.prompt(prompt) == ""
    told = chat.prompt("Can you raise the redis cache TTL for the listing page? It seems too short to me.")
    assert "300 seconds" in told and "raw body" not in told and len(told.encode()) <= 1500
    assert chat.prompt("What is the redis cache TTL?") == ""
    assert "raw body" in chat.prompt("How did we fix the Stripe webhook signatures?")
    chat.answer("Noted the autumn haiku leaves.")
    assert chat.prompt("Another haiku about autumn leaves") == ""


def test_unasked_recall_gives_three_at_most_and_nothing_deleted(project):
    for number in range(5):
        project.write(f".memory-bank/notes/n{number}.md", f"# Walrus tusks {number}\n\n" + "Ж walrus tusks grow. " * 40)
    chat = project.chat()
    chat.start()
    chat.prompt("ok")
    told = chat.prompt("How do walrus tusks grow?")
    assert told.count("\n- ") == 3 and len(told.encode()) <= 1500
    for path in (project.bank / "notes").iterdir():
        path.unlink()
    assert "alrus" not in project.chat().prompt("How do walrus tusks grow?").replace("How do walrus", "")


def test_stops_rebuild_a_missing_index_in_slices(project):
    import_chats(
        project,
        **{f"c{number}": ("2026-01-01", f"quokka{number} habitat{number} " + "filler " * 500) for number in range(60)},
    )
    (index,) = project.private.glob("index*.sqlite")
    index.unlink()

    question = "What did we decide about quokka{0} habitat{0}?"

    def known():
        chats = {number: project.chat(env={"MB_SESSION_CAPTURE": "off"}) for number in range(0, 60, 6)}
        return sum(f"id c{number})" in chat.prompt(question.format(number)) for number, chat in chats.items())

    assert known() < 10
    for _ in range(4):
        project.chat().stop()
    assert known() == 10


@pytest.mark.network
def test_semantic_search_finds_a_paraphrase(bank):
    expected = note(bank, "Login", "Users sign in with a one-time code sent by email.")
    note(bank, "Charts", "The dashboard draws revenue by month.")
    hub = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
    assert found(bank, "authentication method") == []
    assert bank.json("recall", "authentication method", "--semantic", env=hub)["results"][0]["id"] == expected
    (folder,) = bank.machine.home.glob(".cache/huggingface/hub/*/snapshots/*")
    assert (
        bank.json("recall", "authentication", "--semantic", env={"MB_SEMANTIC_MODEL": str(folder)})["results"][0]["id"]
        == expected
    )


def test_the_log_is_searched_rightly_as_it_grows_and_is_edited(project):
    def lines(word):
        return [hit["line"] for hit in project.json("recall", word)["results"]]

    log = project.bank / "progress.md"
    for word in ("zeppelin", "gondola", "ballast"):
        project.mb("log", f"Checked the {word}")
        assert lines(word) == [log.read_text().count("\n", 0, log.read_text().rindex("\n## ")) + 2]
    assert len(lines("checked")) == 3
    log.write_text(log.read_text().replace("gondola", "cockpit") + "\n## 2027-01-01\n- Open <private>\n")
    assert lines("gondola") == [] and lines("cockpit")
    log.write_text(log.read_text() + "\n## 2027-01-02\n- Hidden hangar\n")
    assert lines("hangar") == []
