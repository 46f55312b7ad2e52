"""Gemini CLI and OpenCode carry out a plan over ACP, with a scripted model behind them."""

import json
import re
from collections import Counter

import pytest

from support import acp_agents
from support.machine import write
from support.mock_model import Mcp, MockModel, Say, Shell, Write
from support.plans import Workshop, stage, statuses

pytestmark = pytest.mark.clients


@pytest.mark.parametrize("agent", [acp_agents.gemini, acp_agents.gemini_with_our_hooks, acp_agents.opencode])
def test_real_agent_finishes_three_stages(bare_machine, agent):
    shop = Workshop(bare_machine)
    write(shop.bank / "status.md", "# Status\n\n**Focus:** the winter sale\n")
    write(shop.machine.config / "policy.json", json.dumps({"permissions": {"deny": ["Write(denied.txt)"]}}))
    shop.plan(stage(1), stage(2, verify="test -f 2.txt && test ! -e denied.txt"), stage(3, after="1, 2"))
    taken = Counter()

    def respond(request):
        folder, number = re.search(r"Work only in (\S+/stage-(\d)),", request.text).groups()
        steps = {
            "1": [Mcp("memory-bank", "note", {"title": "Till", "body": "The till opens at nine."})],
            "2": [Write(f"{folder}/denied.txt", "no\n"), Shell("touch unasked.txt")],
            "3": [],
        }[number] + [Write(f"{folder}/{number}.txt", "yes\n")]
        steps += [Shell("test -f 3.txt")] if number == "3" else []
        taken[number] += 1
        ending = f"Finished part {number}.\nOpen boxes: none"
        return steps[taken[number] - 1] if taken[number] <= len(steps) else Say(ending)

    with MockModel(respond=respond) as model:
        options, shop.env = agent(bare_machine, model)
        report = shop.run("--unattended", "--timeout", "120", *options)

    assert statuses(report) == ["done"] * 3
    assert shop.merged() == ["1.txt", "2.txt", "3.txt"]
    assert all("[MEMORY BANK: ACTIVE]" in each.text and "the winter sale" in each.text for each in model.requests)
    assert all(each.text.count("[MEMORY BANK: ACTIVE] ") == 1 for each in model.requests)
    assert len(shop.project.records()) == 3 and shop.machine.hook_errors() == []
    assert "The till opens at nine." in model.requests[-1].text
    assert agent is not acp_agents.opencode or {each.body["model"] for each in model.requests} == {"chosen"}
    log = (shop.machine.state / "audit" / "current.jsonl").read_text()
    decisions = {(row["action"].rpartition("/")[2], row["decision"]) for row in map(json.loads, log.split("\n")[1:])}
    assert decisions >= {("denied.txt)", "deny"), ("Shell(touch unasked.txt)", "deny"), ("1.txt)", "allow")}
    assert decisions >= {("Mcp(memory-bank:note)", "allow"), ("Shell(test -f 3.txt)", "allow")}
    assert "Finished part 3." in "".join(shop.project.records().values())
    assert shop.worktrees() == []
    assert str(shop.machine.root) not in shop.machine.run("ps", "-eww", "-o", "args").stdout
