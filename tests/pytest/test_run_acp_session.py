"""The headless executor's dealings with an agent in Cursor's dialect: login, choices, permissions and extensions."""

import json
import os
import time

import pytest

from memory_bank.run import acp_client, model
from support.machine import write
from support.plans import BRANCH, Workshop, eventually, stage, stages, statuses

QUESTION = {"id": "db", "prompt": "Which?", "options": [{"id": "pg", "label": "Postgres"}, {"id": "my"}]}


@pytest.fixture
def shop(bare_machine):
    return Workshop(bare_machine)


def mcp(title, **given):
    return ["tool", {"kind": "other", "title": title, "rawInput": given}]


def audited(shop):
    lines = (shop.machine.state / "audit" / "current.jsonl").read_text().split("\n")
    return [json.loads(line) for line in lines if line]


@pytest.fixture(scope="module")
def dialect_run(module_machine):
    """The workshop and the report after a run whose agent used each of Cursor's extensions."""
    shop = Workshop(module_machine)
    shop.plan(stage(1, verify=""))
    requests = {
        "cursor/ask_question": {"questions": [QUESTION]},
        "cursor/create_plan": {"plan": "First the till."},
        "cursor/update_todos": {"todos": [{"id": "1"}]},
        "cursor/task": {"description": "Look around"},
        "cursor/generate_image": {"description": "A logo"},
        "cursor/not_yet_invented": None,
    }
    steps = [[way, method, params] for way in ("notify", "request") for method, params in requests.items()]
    shop.script({"1": [steps]})
    write(shop.machine.config / "config", "run_model=Swift-2\n")
    return shop, shop.run("--unattended", "--mode", "plan", "--sandbox", "enabled")


def test_unattended_warns_that_it_ignores_the_mode(dialect_run):
    _, report = dialect_run
    assert report["warnings"] == ["--unattended runs in agent mode, so --mode plan is ignored"]


def test_the_agent_starts_with_the_sandbox_and_the_bank_and_without_capture(dialect_run):
    shop, _ = dialect_run
    (start,) = shop.heard("argv")
    assert start["argv"] == ["--sandbox", "enabled", "acp"]
    assert (start["env"]["MB_PATH"], start["env"]["MB_SESSION_CAPTURE"]) == (str(shop.bank), "off")


def test_a_session_logs_in_and_chooses_its_mode_and_model(dialect_run):
    shop, _ = dialect_run
    assert [row["method"] for row in shop.heard("method")][:3] == ["initialize", "authenticate", "session/new"]
    chosen = [(each["configId"], each["value"]) for each in shop.sent("session/set_config_option")]
    assert chosen == [("mode", "agent"), ("model", "swift-2[effort=high]")]


def test_every_extension_is_answered(dialect_run):
    shop, _ = dialect_run
    *answers, unknown = [row["reply"] for row in shop.heard("asked")]
    outcomes = [answer["outcome"]["outcome"] for answer in answers]
    assert outcomes == ["skipped", "accepted", "accepted", "completed", "rejected"]
    assert unknown["code"] == -32601


def test_the_agents_plan_is_recorded(dialect_run):
    shop, _ = dialect_run
    assert "First the till." in "".join(shop.project.records().values())


def test_a_stage_with_no_check_is_logged_as_not_verified(dialect_run):
    shop, _ = dialect_run
    assert "not verified" in shop.project.progress()


def refusal(shop, *options, env):
    """The error of a run that cannot start, which must leave nothing behind."""
    shop.plan(stage(1), stage(2))
    message = shop.project.mb("run", "shop", *options, env=env, code=1).stderr
    assert shop.worktrees() == shop.survivors() == []
    return message


def test_a_missing_agent_says_what_to_run(shop):
    message = refusal(shop, "--agent-command", shop.folder / "none" / "agent", env={})
    assert "was not found" in message and "`agent login`" in message


def test_a_refused_login_says_what_to_run(shop):
    shop.script({"refuses": ["authenticate"]})
    assert "not logged in (Refused); run `agent login`" in refusal(shop, env=shop.env)


def test_an_agent_that_exits_for_want_of_a_login_says_what_to_run(shop):
    write(shop.folder / "agent", "#!/bin/sh\necho 'Error: Authentication required' >&2\nexit 1\n")
    assert "run `agent login`" in refusal(shop, env=shop.env)


@pytest.mark.parametrize(
    "options",
    [("--agent-command", "other acp", "--sandbox", "enabled"), ("--agent-command", "'"), ("--in-chat", "--model", "m")],
)
def test_options_that_could_not_take_effect_are_refused(shop, options):
    shop.plan(stage(1))
    shop.project.mb("run", "shop", *options, env=shop.env, code=2)


def test_read_only_mode_answers_and_a_later_run_does_the_work(shop):
    plan = shop.plan(stage(1))
    before = plan.read_text()

    report = shop.run("--mode", "plan", "--model", "unheard-of", stdin="y\n")

    assert (statuses(report), stages(report)["1"]["summary"]) == (["answered"], "Wrote 1.txt.")
    assert "does not offer the model unheard-of" in report["warnings"][0]
    assert [each["value"] for each in shop.sent("session/set_config_option")] == ["plan"]
    assert shop.permissions() == [False]
    assert (shop.merged(), shop.worktrees(), plan.read_text()) == ([], [], before)

    shop.script({"refuses": ["session/load"]})
    report = shop.run("--unattended")
    assert statuses(report) == ["done"]
    assert "could not be loaded" in report["warnings"][-1]


def test_unattended_allows_the_routine_and_the_policy_has_the_first_word(shop):
    rules = {"allow": ["Shell(echo)"], "ask": ["Write(asked.txt)"], "deny": ["Write(keys/**)"]}
    write(shop.machine.config / "policy.json", json.dumps({"permissions": rules}))
    outside = shop.machine.root / "outside"
    outside.mkdir()
    shop.plan(stage(1), introduction=f"**Setup:** `ln -s {outside} link`")
    cases = [
        (["write", "1.txt", "x"], True),
        (["shell", "test -f 1.txt"], True),
        (["shell", "echo API_TOKEN=otter-91-fake"], True),
        (mcp("memory-bank-recall: recall"), True),
        (["shell", "test -f 1.txt; touch extra"], False),
        (["write", str(outside / "a.txt"), "x"], False),
        (["write", "link/b.txt", "x"], False),
        (["write", ".git", "x"], False),
        (["write", "keys/c.txt", "x"], False),
        (["write", "asked.txt", "x"], False),
        (["tool", {"kind": "edit", "title": "Edit something"}], False),
        (["tool", {"kind": "fetch", "title": "Fetch https://example.invalid/"}], False),
        (mcp("mail-note: note", server="memory-bank"), False),
    ]
    shop.script({"1": [[step for step, _ in cases]]})

    shop.run("--unattended")

    assert shop.permissions() == [is_allowed for _, is_allowed in cases]
    assert [entry["decision"] == "allow" for entry in audited(shop)] == shop.permissions()
    assert "otter-91-fake" not in str(audited(shop))
    assert (shop.merged(), list(outside.iterdir())) == (["1.txt"], [])
    (record,) = shop.project.records().values()
    assert record.count("echo API_TOKEN") == 1 and "touch extra" not in record


def test_broken_policy_stops_the_run_before_it_starts(shop):
    shop.plan(stage(1))
    write(shop.bank / "policy.json", '{"permissions": ')
    assert "policy is broken" in shop.project.mb("run", "shop", env=shop.env, code=1).stderr
    assert shop.heard("pid") == []


def test_what_the_policy_leaves_open_is_asked_at_the_terminal(shop):
    shop.plan(stage(1))
    once, remembered = ["write", "1.txt", "x"], ["shell", "touch twice"]
    question = ["request", "cursor/ask_question", {"questions": [QUESTION]}]
    shop.script({"1": [[once, once, remembered, remembered, question, ["shell", "touch never"]]]})

    report = shop.run(stdin="y\nn\ns\n2\n")

    assert shop.permissions() == [True, False, True, True, False]
    assert shop.heard("asked")[4]["reply"]["outcome"]["answers"] == [{"questionId": "db", "selectedOptionIds": ["my"]}]
    assert shop.merged() == ["1.txt", "twice"]
    assert audited(shop)[3]["rule"] == "remembered for the session"
    assert any("there is no input" in warning for warning in report["warnings"])


@pytest.mark.slow
def test_waiting_for_the_user_does_not_time_the_agent_out(shop):
    shop.plan(stage(1))
    with shop.start("--timeout", "2") as process:
        eventually(lambda: shop.heard("turn"))
        time.sleep(3)
        process.communicate("y\n")
    assert shop.merged() == ["1.txt"]


def test_limits_bind_requests_and_are_checked_again_on_the_diff(shop):
    shop.project.write("src/vendor/lib.py", "old\n")
    shop.plan(stage(1, verify="true"), stage(2, verify="true"))
    write(shop.machine.config / "policy.json", '{"permissions": {"allow": ["Shell(cat)", "Write(**)"]}}')
    asked = [["write", name, "x"] for name in ("src/a.py", "docs/b.md", "src/vendor/lib.py", "src/c.pem")]
    shop.script(
        {
            "1": [[*asked, ["shell", "cat src/'k.pem'"], ["put", "src/d.pem", "x"]], [["quietly", "rm src/d.pem"]]],
            "2": [[["quietly", "git mv src/vendor/lib.py src/lib.py"]], []],
        }
    )
    vendor = shop.project.path / "src" / "vendor"

    report = shop.run(
        "--unattended", "--allow-paths", "src,lib", "--readonly-paths", vendor, "--blocked-patterns", "*.pem", code=1
    )

    assert shop.permissions() == [True, False, False, False, False]
    assert statuses(report) == ["done", "failed"]
    assert "src/vendor/lib.py is under --readonly-paths" in stages(report)["2"]["problem"]
    assert shop.project.git("log", "--format=", "--name-only", f"main..{BRANCH}").split() == ["src/a.py"]


@pytest.mark.parametrize(
    ("pattern", "path", "is_blocked"),
    [
        (".env*", "deep/.env.local", True),
        ("secrets/", "a/secrets/key", True),
        ("./ci/*.yml", "ci/main.yml", True),
        ("**/*.key", "top.key", True),
        ("a/**/b", "a/b", True),
        ("app/[id]", "app/[id]/page.tsx", True),
        (os.path.abspath("/etc"), os.path.abspath("/etc/hosts"), True),
        ("src", "src2/a", False),
        ("ci/*.yml", "docs/ci/main.yml", False),
    ],
)
def test_patterns(tmp_path, pattern, path, is_blocked):
    chosen = model.PathLimits(blocked=model.parse_patterns([pattern], str(tmp_path)))
    assert bool(chosen.objection(path, str(tmp_path), is_change=False)) == is_blocked


@pytest.mark.parametrize(
    ("title", "given"),
    [
        ("recall (memory-bank MCP Server)", {}),
        ("memory-bank_recall", {}),
        ("mcp__memory-bank__recall", {}),
        ("memory-bank: recall", {}),
        ("MCP: tool", {"providerIdentifier": "memory-bank", "toolName": "recall"}),
    ],
)
def test_mcp_calls_are_known_in_each_spelling(title, given):
    call = acp_client.parse_tool_call({"title": title, "rawInput": given}, "/work")
    assert (call.kind, call.server, call.name) == ("mcp", "memory-bank", "recall")
