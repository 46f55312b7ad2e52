"""The commands that serve facts beside standing instructions."""

from test_facts import TRAP, learn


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
