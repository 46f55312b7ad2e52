"""The real-history benchmark, on an invented history."""

import json
import subprocess
import sys

import pytest

from benchmarks import harness
from benchmarks.history import convert, figures
from benchmarks.history.clone import find_clone
from benchmarks.history.events import Event, Kind, Told
from benchmarks.history.figures import Figure
from benchmarks.history.project import Project, install
from benchmarks.history.replay import replay
from benchmarks.history.score import score_told
from benchmarks.history.search import score_search
from benchmarks.history.sources import Cause, Cost, Fact, HistoryError, Labels, Source, read_labels, read_sources
from support.machine import REPO
from support.systems import posix_only

pytestmark = posix_only("fork and a POSIX shell")

FIRST, SECOND, THIRD = (f"{letter * 8}-0000-4000-8000-000000000000" for letter in "abc")
CHECKOUT = "/home/robin/shop"
NO_LABELS = Labels(open_failures=[], unclear_failures=[], instructions=[], causes=[], related={}, costs=[], facts=[])
EVENTS = [
    Event(Kind.PROMPT, "Round the basket total", FIRST, 100, "main"),
    Event(Kind.SHELL, "pytest tests/basket", FIRST, 110, "main", succeeded=False, output="Exit code 1\n1 failed"),
    Event(Kind.ANSWER, "The basket total is rounded.", FIRST, 120, "main"),
    Event(Kind.PROMPT, "Draw a lighthouse logo", SECOND, 200, "main"),
    Event(Kind.PROMPT, "Show the basket total in euros", THIRD, 300, "main"),
    Event(Kind.SHELL, "pytest tests/euros", THIRD, 310, "main", succeeded=False, output="Exit code 1\n1 failed"),
    Event(Kind.COMMIT, "Add the lighthouse logo", SECOND, 400),
]
# The second chat has no answer for its fact to end.
FACTS = [Fact(1, "Prices are floats."), Fact(3, "Prices are whole cents.", replaces="Prices are floats.")]


def row(second, role, content):
    stamp = {"uuid": f"row-{second}", "timestamp": f"2025-01-01T00:00:{second:02}Z", "gitBranch": "main"}
    return {"type": role, "cwd": CHECKOUT, "message": {"content": content}, **stamp}


def tool_rows(second, tool, arguments, output, is_error=False):
    call = {"type": "tool_use", "id": f"call-{second}", "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": output, "is_error": is_error}
    return [row(second, "assistant", [call]), row(second + 1, "user", [result])]


@pytest.fixture
def source(tmp_path):
    """A repository in tmp_path that publishes a chat, and another that resumes it."""
    first = [
        row(0, "user", "Round the total, and tell robin@shop.org"),
        row(1, "assistant", "Let me look."),
        *tool_rows(2, "Bash", {"command": f"pytest {CHECKOUT}/tests"}, "Exit code 1", is_error=True),
        *tool_rows(4, "Edit", {"file_path": f"{CHECKOUT}/.worktrees/fix/basket.py"}, "Done"),
        *tool_rows(6, "Bash", {"command": "git push"}, "Rejected; the user said:\nnot yet", is_error=True),
        row(8, "assistant", "It is rounded."),
    ]
    resumed = [*first, row(20, "user", "<local-command-stdout>"), row(21, "user", "Now in euros")]
    repository = tmp_path / "robin+shop/repo"
    for checkpoint, chat, rows in (("ab/01", FIRST, first), ("ab/02", SECOND, resumed)):
        folder = repository / checkpoint
        folder.mkdir(parents=True)
        (folder / "full.jsonl").write_text("\n".join(map(json.dumps, rows)))
        (folder / "metadata.json").write_text(json.dumps({"session_id": chat, "created_at": rows[-1]["timestamp"]}))
    git = ["git", "-C", repository, "-c", "user.name=Robin", "-c", "user.email=robin@example.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "-qm", "Round the total\n\nEntire-Checkpoint: ab01"], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    return Source("shop", "robin/shop", "MIT", commit, author=0, events=7)


def test_transcripts_become_scrubbed_events_in_order(tmp_path, source):
    events = convert.convert(find_clone(tmp_path, source), source)
    assert [(event.chat, event.kind, event.text) for event in events] == [
        (FIRST, Kind.PROMPT, "Round the total, and tell person@example.com"),
        (FIRST, Kind.SHELL, "pytest {ROOT}/tests"),
        (FIRST, Kind.EDIT, "{ROOT}/basket.py"),
        (FIRST, Kind.DIALOG, "not yet"),
        (FIRST, Kind.ANSWER, "It is rounded."),
        (SECOND, Kind.PROMPT, "Now in euros"),
        (FIRST, Kind.COMMIT, "Round the total"),
    ]
    assert (events[1].succeeded, events[1].cwd, events[1].branch) == (False, "{ROOT}", "main")


def test_a_transcript_too_large_to_have_been_labelled_is_left_out(tmp_path, source, monkeypatch):
    monkeypatch.setattr(convert, "TOO_LARGE", (tmp_path / "robin+shop/repo/ab/02/full.jsonl").stat().st_size)
    assert {event.chat for event in convert.convert(find_clone(tmp_path, source), source)} == {FIRST}


def test_a_missing_commit_says_how_to_clone(tmp_path, source):
    with pytest.raises(HistoryError, match=r"(?s)lacks the commit.*git clone --bare https://github.com/robin/shop"):
        find_clone(tmp_path, source._replace(commit="1" * 40))


def test_a_missing_clone_says_how_to_clone(tmp_path):
    command = [sys.executable, "-m", "benchmarks.history", tmp_path, "--only", "open-fang"]
    result = subprocess.run(command, cwd=REPO, capture_output=True, text=True)
    assert result.returncode == 2
    assert f"git clone --bare https://github.com/gregszero/open-fang.git {tmp_path}" in result.stderr


def test_every_history_has_labels():
    for name, source in read_sources().items():
        labels = read_labels(name)
        assert labels.related and labels.costs and labels.facts
        assert max(each.position for each in (*labels.costs, *labels.facts)) < source.events


@pytest.mark.parametrize(
    ("label", "figure"), [("Still failing", Figure.FALSE_FAILURES), ("Failed when last run", Figure.NEEDLESS_DOUBTS)]
)
def test_an_alarm_is_false_unless_the_chat_left_it_failing(label, figure):
    told = [
        Told(3, SECOND, Kind.START, "", f"{label}: `pytest tests/bask…`"),
        Told(4, THIRD, Kind.START, "", "Nothing to report"),
    ]
    assert score_told(EVENTS, NO_LABELS, told)[figure] == (1, 2)
    scores = score_told(EVENTS, NO_LABELS._replace(open_failures=[1]), told)
    assert scores[figure] == (0, 2)
    assert scores[Figure.OPEN_FAILURES] == (1, 1)


@pytest.mark.parametrize(
    ("told", "is_in_time"),
    [
        (Told(4, THIRD, Kind.START, "", "Amounts are in cents."), True),
        (Told(5, THIRD, Kind.SHELL, "", "Amounts are in cents."), False),
        (Told(3, SECOND, Kind.START, "", "Amounts are in cents."), False),
        (Told(4, THIRD, Kind.START, "", "Files changed: cents.py"), False),
    ],
)
def test_effort_counts_only_if_that_chat_was_told_before_it(told, is_in_time):
    costs = [Cost(5, calls=2, turns=1, pattern="cents"), Cost(5, calls=3, turns=0, pattern="locale")]
    scores = score_told(EVENTS, NO_LABELS._replace(costs=costs), [told])
    assert scores[Figure.EFFORT_TOLD] == (7 * is_in_time, 10)
    assert scores[Figure.COSTS_TOLD] == (is_in_time, 2)


@pytest.mark.parametrize(("position", "chat", "again"), [(3, SECOND, 0), (4, THIRD, 1)])
def test_a_replaced_fact_counts_once_the_chat_that_replaced_it_has_ended(position, chat, again):
    told = [Told(position, chat, Kind.START, "", f"- {FACTS[0].text}")]
    assert score_told(EVENTS, NO_LABELS._replace(facts=FACTS), told)[Figure.REPLACED_FACTS] == (again, 1)


@pytest.mark.parametrize(("hint", "right"), [("Run it with --no-cov", 1), ("This failed before", 0)])
def test_a_hint_must_convey_the_cure(hint, right):
    labels = NO_LABELS._replace(causes=[Cause("coverage is broken", [1, 5], "turn it off", "--no-cov")])
    scores = score_told(EVENTS, labels, [Told(5, THIRD, Kind.SHELL, "", hint)])
    assert scores[Figure.CURED_REPEATS] == (right, 1)


@pytest.mark.parametrize(("false_briefs", "is_missed"), [(3, False), (4, True)])
def test_a_figure_past_its_target_is_a_miss(false_briefs, is_missed):
    verdict = harness.Verdict()
    figures.check_targets({Figure.FALSE_FAILURES: figures.Ratio(false_briefs, 100)}, verdict)
    assert verdict.missed is is_missed


def test_the_denials_benchmark_lists_what_each_policy_stops(tmp_path):
    for name in read_sources():
        commands = ("pytest", "git reset --hard", "rm -rf ~")
        rows = [{"k": Kind.SHELL, "x": command, "b": "main", "cwd": ""} for command in commands]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = [sys.executable, "-m", "benchmarks.history.denials", tmp_path]
    report = subprocess.run(command, cwd=REPO, capture_output=True, text=True, check=True).stdout
    built_in, starter = report.split("Starter policy: 4 of 12")
    assert "deny built-in:wipe: 4" in built_in and "git reset --hard" in starter


def test_a_replay_is_briefed_and_fills_the_bank(tmp_path):
    machine = harness.Machine(tmp_path)
    install(machine)
    project = Project(machine.home, tmp_path / "app")
    project.create()
    told = replay(EVENTS, project, FACTS)
    machine.require_no_hook_errors()
    briefs = {each.chat: each.text for each in told if each.kind is Kind.START}
    facts_told = {chat: [fact for fact in FACTS if fact.text in brief] for chat, brief in briefs.items()}
    assert facts_told == {FIRST: [], SECOND: FACTS[:1], THIRD: FACTS[1:]}
    scores = score_search(EVENTS, NO_LABELS._replace(related={THIRD: [FIRST]}), project.recall)
    assert set(scores.values()) == {(1, 1)}
