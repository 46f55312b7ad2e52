"""The page in Chromium, for a bank that the pinned Claude Code and Codex recorded, and for one too big to fit."""

import json
import re
import shlex
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from memory_bank.bank import resolver
from memory_bank.chats import injected
from support.browser import needs_browser, offline_tab, opened
from support.clients import ClaudeCode, Codex
from support.machine import Machine, write
from support.mock_model import Call, MockModel, Say, Shell, Write

pytestmark = [pytest.mark.clients, needs_browser]

VIEWS = (
    "home",
    "brief",
    "chats",
    "failures",
    "files",
    "log",
    "notes",
    "instructions",
    "pages",
    "adrs",
    "tasks",
    "ideas",
    "guard",
)
MARKUP = "</script><img src=x onerror=document.title='HACKED'> $style ![i](i.png) [l](javascript:alert(1))"
PROMPT = "Fix pkg/__init__.py so that *args and `x` survive\n\n    # indented   twice\n1. <b>one</b>"
LONG = "VeryLongName" * 12
ODD_FILE = f"odd #1 100%?/{LONG}.py"
CHECK = "sh run_tests.sh"
ANSWER = f"""The webhook **retries** were stopped in pkg/__init__.py; half to
even is the rule.
See [the manual](https://docs.example.test/a), [the module](pkg/__init__.py:3) and [more](../gone.html).

| {" | ".join(f"Heading{n}" for n in range(12))} |
|{"---|" * 12}
| {" | ".join(f"measurement{n}" for n in range(12))} |

```python
result = {"some_function(argument) + " * 12}1
```

{LONG} повторные платежи 支付失败
"""
MINUTE = re.compile(r"^\d{4}-\d\d-\d\d \d\d:\d\d$")
FACT = "The `ledger` can't be opened twice; it costs $5."
FILLER = "\n\n".join(f"Paragraph {n}." for n in range(60))
KEPT_WHOLE = ("src/**/*.ts", "**/*.py and **/*.js", "**/tests/**", "*.c,*.h", "2*3*4", "__init__")
MARKDOWN = "\n\n".join(
    ["| Form | Means |\n|---|---|\n| `a|b` | either |\n| one | two | three |", "**web/** is *new*", *KEPT_WHOLE]
)


def written(project):
    path = project.machine.root / f"{project.path.name}.html"
    project.mb("view", "--output", path)
    return path


def keep_by_hand(project):
    project.write("run_tests.sh", "test -f mended.py && echo '1 passed' || { echo 'FAILED test_refund'; exit 3; }\n")
    for name in ("totals.py", "steady.py", "old.py"):
        project.write(name, f"name = '{name}'\n")
    project.commit()
    project.mb("note", "About totals", "--body", "Rounded for the auditors.", "--file", "totals.py")
    project.mb("note", "About steady", "--body", "Beware the walrus.", "--file", "steady.py", "--kind", "lesson")
    project.mb("note", MARKUP, "--body", MARKUP)
    project.mb("task", "add", f"Feed the tapir {MARKUP} {LONG}")
    project.mb("idea", f"Ship by {MARKUP}", "--body", "A zeppelin would do.")
    project.mb("adr", "Use Postgres", "--decision", "For the narwhal.")
    project.mb("remember", f"Never wake the badger {MARKUP}")
    project.mb("log", f"Met the okapi {MARKUP}")
    project.write(".memory-bank/lessons.md", f"# Lessons\n\n- Mind the quokka {MARKUP}\n")
    project.write(".memory-bank/roadmap.md", "# Roadmap\n\nThe ibex lives in `old.py`.\n")


@pytest.fixture(scope="module")
def bank(module_machine):
    module_machine.install()
    module_machine.mb("install", "--agent", "claude-code", "--agent", "codex")
    project = module_machine.project()
    keep_by_hand(project)
    folder = project.path
    with MockModel() as model:
        claude, codex = ClaudeCode(module_machine, model), Codex(module_machine, model)
        first = claude.run(folder, PROMPT, Write(folder / "pkg/__init__.py", "x = 1\n"), Shell(CHECK), Say(ANSWER))
        deletion = Call("apply_patch", "*** Begin Patch\n*** Delete File: old.py\n*** End Patch\n")
        second = codex.run(folder, "Mend the refund", Write("mended.py", "y\n"), deletion, Say("Mended."))
        steps = (Shell("git push -f origin main"), Shell(CHECK), Say("It passes."))
        third = claude.run(folder, "Run the checks and publish", *steps)
        project.git("switch", "--quiet", "-c", f"<b>{LONG}</b>")
        claude.run(folder, MARKUP, Write(folder / ODD_FILE, "z\n"), Say(MARKUP))
    project.write("totals.py", "name = 'changed'\n")
    assert module_machine.hook_errors() == []
    return SimpleNamespace(project=project, path=written(project), first=first, second=second, third=third)


@pytest.fixture(scope="module")
def big(tmp_path_factory, templates):
    """400 chats, of which the newest has too many steps; and too much of most other things."""
    project = Machine(tmp_path_factory.mktemp("big"), templates=templates).project("big")
    chats = [[f"Errand n{n}x", f"Answered with w{n}z"] for n in range(400)]
    chats[-1] = ["Tell it all", "Here it is", *(f"Turn t{n}y" for n in range(1100))]
    roles = ("user", "assistant")
    rows = (
        {
            "id": f"c{n}",
            "started": 1.7e9 + n * 3600,
            "messages": [{"role": roles[i % 2], "text": each} for i, each in enumerate(said)],
        }
        for n, said in enumerate(chats)
    )
    project.mb("import", write(project.machine.root / "chats.jsonl", "\n".join(map(json.dumps, rows))))
    project.write(".memory-bank/progress.md", "".join(f"## 2026-01-05 Entry\n\n- Did d{n}q\n\n" for n in range(1200)))
    project.write(".memory-bank/long.md", "# Long\n\n" + "Some words here.\n\n" * 12_000 + "pageend\n")
    hint = {"chat": "c398", "time": time.time(), "host": "cursor", "event": "postToolUse", "source": "fix", "size": 9}
    hints = (json.dumps(hint | {"text": f"Hint h{n}k"}) + "\n" for n in range(120))
    injected.append(resolver.resolve(str(project.path)), "c398", injected.parse("".join(hints), "c398"))
    for number in range(11):
        failed = "".join(f"- Failed `pytest t{number}_{n}.py`\n" for n in range(97))
        project.write(f".memory-bank/session/2023-01-{number + 10}_0000_f{number}.md", failed)
    return SimpleNamespace(project=project, path=written(project))


@pytest.fixture(scope="module")
def learnt(tmp_path_factory, templates):
    """Two Cursor chats. The first learns a fact and fails often; the second is told the fact, and says it too."""
    machine = Machine(tmp_path_factory.mktemp("learnt"), templates=templates)
    machine.install()
    project = machine.project()
    project.commit()
    links = "[x](../status.md) [y](other.md#top) [z](../../late.py)"
    project.write(".memory-bank/plans/move.md", f"# Move\n\n{links}\n")
    project.write(".memory-bank/plans/other.md", "# Other\n")
    project.write(".memory-bank/status.md", "# Where we are\n")
    first = project.chat("first")
    first.start()
    first.work("Always keep the amounts in whole cents", answer=FILLER)
    first.prompt("Now check it")
    for number in range(3):
        first.shell("pytest tests/test_tax.py", error=f"Exit code 1\nFAILED tests/test_tax.py::test_{number}")
        first.shell(f"ls missing{number}", error="Exit code 2\nls: cannot access")
    first.edit("late.py")
    first.answer(f"{MARKDOWN}\n\nFor later chats: {FACT}\nLeft to do: mend the tax test")
    first.stop()
    rule = ("Keep amounts in cents", "--said", "keep the amounts in whole cents", "--deny", "Shell(bc)")
    project.mb("remember", *rule)
    second = project.chat("second")
    second.start()
    second.prompt("Describe the project")
    second.answer(f"{FILLER}\n\nA zebra keeps the ledger. Счёт, елка, café.")
    second.stop()
    project.mb("remember", "Nobody has heard this", "--fact")
    return SimpleNamespace(project=project, path=written(project))


@pytest.fixture(scope="module")
def tab():
    with offline_tab() as page:
        yield page


@pytest.fixture
def visit(tab):
    with ExitStack() as pages:
        yield lambda bank, address="", **options: pages.enter_context(opened(tab, bank.path, address, **options))


def row(page, words):
    return page.locator("a.row", has=page.locator(".title", has_text=words)).first


def search(page, query):
    page.fill("#search", query)
    expect(page.locator("hgroup p")).to_contain_text(f"for {query}")


def run_shown(bank, holder):
    """What the first command in this element prints."""
    program, *arguments = shlex.split(holder.locator(".command").first.text_content())
    assert program == "mb"
    return bank.project.mb(*arguments).stdout


def every_address(page):
    for view in VIEWS:
        page.evaluate("view => go(`#${view}`)", view)
        yield view
        for address in page.locator("a.row").evaluate_all("rows => rows.map(row => row.hash)"):
            page.evaluate("address => go(address)", address)
            page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
            yield address


def test_the_brief_leads_to_the_chats_that_it_names(bank, visit):
    page = visit(bank, "#brief")
    page.locator(".brief b", has_text="Where work stopped").locator("a").click()
    expect(page.locator("article > h2")).to_contain_text("HACKED")


def test_the_brief_is_exact_and_the_page_says_that_it_is_a_snapshot(bank, visit):
    page = visit(bank, "#brief")
    assert page.locator("pre.brief").text_content() == bank.project.mb("context").stdout
    expect(page.locator("#snapshot")).to_have_text(re.compile(r"A snapshot from \d{4}-\d\d-\d\d \d\d:\d\d. mb view"))


@pytest.mark.parametrize(
    ("view", "words"),
    [("chats", "Mend the refund"), ("notes", "About totals"), ("failures", CHECK), ("files", ODD_FILE)],
)
def test_an_address_survives_reload_and_back(bank, visit, view, words):
    page = visit(bank, f"#{view}")
    row(page, words).click()
    page.reload()
    expect(page.locator("article > h2")).to_have_text(words)
    page.go_back()
    expect(row(page, words)).to_be_focused()
    page.go_forward()
    expect(page.locator("article > h2")).to_have_text(words)


def test_a_search_is_one_step_of_the_history_and_survives_reload(bank, visit):
    page = visit(bank, "#tasks")
    search(page, "audit")
    search(page, "auditors")
    row(page, "About totals").click()
    expect(page.locator("article mark")).to_have_text("auditors")
    page.go_back()
    page.reload()
    expect(page.locator("#search")).to_have_value("auditors")
    expect(row(page, "About totals")).to_be_visible()
    page.go_back()
    expect(page.locator("h2")).to_have_text("Tasks")


@pytest.mark.parametrize("address", ["#chats/nothing", "#files/%zz", "#notes/__proto__"])
def test_an_address_that_the_page_lacks_says_so(bank, visit, address):
    expect(visit(bank, address).locator(".empty")).to_contain_text("This page has no such")


def test_a_file_leads_to_its_chats_and_a_chat_to_its_files(bank, visit):
    page = visit(bank, "#files")
    row(page, "pkg/__init__.py").click()
    row(page, "Fix pkg").click()
    assert f"#chats/{bank.first.chat_id}?step=" in page.url
    page.locator(".run a").click()
    expect(page.locator("article > h2")).to_have_text("pkg/__init__.py")


def test_a_failure_leads_to_its_chat_and_to_the_later_one_that_fixed_it(bank, visit):
    page = visit(bank, "#failures")
    expect(row(page, CHECK).locator(".marks")).to_contain_text("fixed by a later chat")
    row(page, CHECK).click()
    expect(page.locator("pre.output")).to_contain_text("FAILED test_refund")
    for heading, chat in (("Failed in", bank.first), ("Fixed by a later chat", bank.third)):
        link = page.locator("section", has_text=heading).locator("a")
        assert link.get_attribute("href").partition("?")[0] == f"#chats/{chat.chat_id}"


def test_links_in_answers_never_leave_the_page_by_surprise(bank, visit):
    page = visit(bank, f"#chats/{bank.first.chat_id}")
    outside, inside = page.locator(".prose a").all()
    expect(outside).to_have_attribute("target", "_blank")
    expect(outside).to_have_attribute("rel", "noopener noreferrer")
    expect(outside).to_have_text("the manual ↗ docs.example.test")
    expect(page.locator(".prose")).to_contain_text("more (../gone.html)")
    inside.click()
    expect(page.locator("article > h2")).to_have_text("pkg/__init__.py")


@pytest.mark.parametrize(
    ("word", "view"),
    [
        ("ibex", "Pages"),
        ("quokka", "Pages"),
        ("walrus", "Notes"),
        ("narwhal", "ADRs"),
        ("zeppelin", "Ideas"),
        ("okapi", "Log"),
        ("badger", "Instructions, facts"),
        ("tapir", "Tasks"),
        ("test_refund", "Failures"),
        ("mended.py", "Files"),
        ("origin", "Guard"),
    ],
)
def test_the_page_holds_and_searches_every_kind_of_memory(bank, visit, word, view):
    page = visit(bank, f"#search?q={word}")
    result = page.locator(f"section:has(> h3:text-is('{view}')) a.row").first
    expect(result.locator("mark").first).to_have_text(word)
    result.click()
    expect(page.locator("article mark").first).to_be_visible()


def test_what_a_chat_was_told_is_what_reached_the_model_and_is_searched(bank, visit):
    page = visit(bank, "#search?q=badger&in=chats")
    expect(row(page, "Fix pkg")).to_contain_text("It was told: ")
    row(page, "Fix pkg").click()
    brief = page.locator(".told pre", has_text="badger").first
    expect(brief).to_be_visible()
    assert brief.text_content().strip() in bank.first.requests[0].text


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("retry", ["retries"]),
        ("RETRIED stopping", ["retries", "stopped"]),
        ("webhooks", ["webhook"]),
        ('"half to even"', ["half to\neven"]),
        ('"webhook retries were"', ["webhook ", "retries", " were"]),
        ("платежей", ["платежи"]),
        ("失败", ["失败"]),
        ("some_function(argument)", ["some_function(argument)"] * 12),
    ],
)
def test_search_knows_word_forms_and_phrases(bank, visit, query, marked):
    page = visit(bank)
    search(page, query)
    result = page.locator(f"a.row[href^='#chats/{bank.first.chat_id}']")
    expect(result.locator(".excerpt mark").first).to_be_visible()
    result.click()
    assert "".join(page.locator(".answer mark").all_text_contents()) == "".join(marked)


@pytest.mark.parametrize("query", ['"even to half"', "retry unicorn", "([*"])
def test_a_phrase_keeps_its_order_and_every_word_must_match(bank, visit, query):
    page = visit(bank)
    search(page, query)
    expect(page.locator(".empty")).to_contain_text("Nothing in this page matches")


def test_no_filter_hides_a_result(bank, visit):
    page = visit(bank, "#chats")
    page.select_option("#host", "codex")
    page.reload()
    expect(page.locator("a.row")).to_have_count(1)
    expect(page.locator("#host")).to_have_value("codex")
    search(page, "survive")
    expect(page.locator(f"a.row[href^='#chats/{bank.first.chat_id}']")).to_be_visible()


def test_a_prompt_is_shown_as_typed(bank, visit):
    page = visit(bank, f"#chats/{bank.first.chat_id}")
    assert page.locator(".prompt .typed").inner_text() == PROMPT
    expect(page.locator(".answer")).to_contain_text("stopped in pkg/__init__.py")


@pytest.mark.parametrize("width", [390, 1280])
def test_tables_and_code_scroll_and_keep_their_lines(bank, visit, width):
    page = visit(bank, f"#chats/{bank.first.chat_id}", width=width)
    for box in (".prose .scroller", ".prose pre"):
        assert page.locator(box).evaluate("box => (box.scrollLeft = 50, box.scrollLeft)") == 50
    for one_line in (".prose td", ".prose pre"):
        assert page.locator(one_line).first.bounding_box()["height"] < 60


def test_nothing_widens_the_page_and_no_text_is_markup(bank, visit):
    page = visit(bank, width=390)
    visited = 0
    for address in every_address(page):
        visited += 1
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, address
        assert page.locator("main :is(img, script, a:not([href^='#'], [target]))").count() == 0, address
    assert visited > 2 * len(VIEWS) and page.title() != "HACKED"


def test_stale_notes_are_counted_and_filtered_and_say_what_to_do(bank, visit):
    page = visit(bank)
    expect(page.locator("nav a[href='#notes']")).to_contain_text("1 stale")
    page.locator(".tile", has_text="stale note").click()
    expect(page.locator(".chip[aria-current]")).to_have_text("stale1")
    expect(page.locator("a.row .title")).to_have_text(["About totals"])
    expect(row(page, "About totals")).to_contain_text("totals.py has changed")
    row(page, "About totals").click()
    expect(page.locator(".callout")).to_contain_text("--supersedes")
    assert "Confirmed" in run_shown(bank, page.locator(".callout"))


def test_a_stale_page_names_its_line(bank, visit):
    page = visit(bank, "#pages?state=stale")
    row(page, "Roadmap").click()
    expect(page.locator(".callout")).to_contain_text("roadmap.md:3: old.py is gone")


def test_a_deleted_file_is_not_edited(bank, visit):
    page = visit(bank, f"#chats/{bank.second.chat_id}")
    expect(page.locator(".step", has_text="old.py").locator("b")).to_have_text(["Deleted", "Deleted"])
    page.locator(".run a", has_text="old.py").click()
    expect(page.locator("article > .marks .tag")).to_have_text("deleted")
    expect(row(page, "Mend the refund")).to_contain_text("Deleted it")


@pytest.mark.parametrize(
    ("address", "says", "left_out"),
    [
        ("#chats", "the text of 300 of 411 chats", "w99z"),
        ("#chats/c7", "in outline", "w7z"),
        ("#chats/c399", "102 of 1,102 steps", "t550y"),
        ("#chats/c398", "100 of 120", "h110k"),
        ("#pages/long.md", "of 216,007 bytes", "pageend"),
        ("#log", "1,000 of 1,200 log items", "d0q"),
        ("#failures", "1,000 of 1,067 failures", "pytest t0_0.py"),
        ("#search?q=w7z", "the text of 300 of 411 chats", "Errand n7x"),
        ("#search?q=-w7z'$HOME", "1,000 of 1,200 log items", "Errand n7x"),
    ],
)
def test_whatever_is_cut_says_so_with_the_total_and_a_command_that_works(big, visit, address, says, left_out):
    page = visit(big, address)
    assert left_out not in page.locator("main").text_content()
    assert left_out in run_shown(big, page.locator(".notice", has_text=says))


def test_the_menu_gives_true_totals_and_old_chats_are_found_by_title(big, visit):
    page = visit(big, "#search?q=n7x")
    expect(page.locator("nav a[href='#failures'] .size")).to_have_text("1,067")
    expect(page.locator("a.row .title")).to_have_text(["Errand n7x"])


def test_the_keyboard_keeps_its_place(big, visit):
    page = visit(big)
    page.keyboard.press("7")
    page.get_by_role("button", name="Show more").press("Enter")
    rows = page.locator("a.row")
    expect(rows.nth(100)).to_be_focused()
    for key in "jjtk":
        page.keyboard.press(key)
    page.click("#theme")
    page.keyboard.press("j")
    expect(rows.nth(102)).to_be_focused()
    for leave in (page.go_back, lambda: page.keyboard.press("Escape")):
        page.keyboard.press("Enter")
        expect(page.locator("article")).to_be_visible()
        leave()
        expect(rows.nth(102)).to_be_focused()
    page.reload()
    expect(rows.nth(102)).to_be_focused()
    expect(rows.nth(102)).to_be_in_viewport()
    page.keyboard.type("/n390x\n")
    expect(row(page, "n390x")).to_be_focused()
    page.keyboard.press("Escape")
    expect(rows.nth(102)).to_be_focused()


@pytest.mark.parametrize(("systems", "other"), [("light", "dark"), ("dark", "light")])
def test_the_theme_is_the_systems_until_chosen_and_then_remembered(bank, visit, systems, other):
    page = visit(bank, color_scheme=systems)
    expect(page.locator("html")).to_have_attribute("data-theme", systems)
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", other)


def test_an_empty_bank_says_what_to_do(project, visit):
    page = visit(SimpleNamespace(path=written(project)))
    expect(page.locator(".empty")).to_contain_text("mb import")
    for view in set(VIEWS) - {"home", "brief", "pages"}:
        page.click(f"nav a[href='#{view}']")
        expect(page.locator(".empty")).to_contain_text(" yet")


def test_the_page_opens_on_instructions_and_facts_and_then_what_is_left(learnt, visit):
    page = visit(learnt)
    expect(page.locator("section > h3")).to_have_text(["Instructions", "Facts", "Left to do"])
    expect(row(page, "mend the tax test")).to_have_attribute("href", "#chats/first")
    expect(page.locator(".rule", has_text="Nobody has heard")).to_contain_text("No record that it was told")
    for words, source in (("opened twice", "opened twice"), ("Keep amounts in cents", "Always keep the amounts")):
        rule = page.locator(".rule", has=page.locator(".title", has_text=words))
        expect(rule.locator("a[href='#chats/second']")).to_have_text(MINUTE)
        rule.locator(".origin").click()
        expect(page.locator(".chosen")).to_contain_text(source)
        page.go_back()


@pytest.mark.parametrize("flags", [("--fact",), ("--deny", "Shell(pip install)", "--file", "a b.py")])
def test_the_commands_beside_a_rule_correct_and_share_it(project, visit, flags):
    project.write("a b.py", "")
    project.mb("remember", FACT, *flags)
    kind = "facts" if "--fact" in flags else "instructions"
    (before,) = project.json("list", kind)[kind]
    bank = SimpleNamespace(project=project, path=written(project))
    page = visit(bank)
    _, *edit = shlex.split(page.locator(".rule .command").first.text_content())
    assert "instructions.md:" in project.mb(*edit, "--print").stdout
    run_shown(bank, page.locator(".share"))
    (after,) = project.json("list", kind)[kind]
    assert after["scope"] == "team"
    assert all(after[key] == before[key] for key in ("text", "kind", "files", "deny"))


def test_a_bank_with_only_an_instruction_shows_it_and_what_it_denies(project, visit):
    project.mb("remember", "Use uv", "--deny", "Shell(pip)")
    page = visit(SimpleNamespace(path=written(project)))
    expect(page.locator(".rule")).to_contain_text("denies Shell(pip)")
    expect(page.locator("main")).not_to_contain_text("Nothing is remembered")
    page.click(".rule .title")
    expect(page.locator("section", has_text="Denies")).to_contain_text("Shell(pip)")


def test_a_result_opens_at_the_chats_own_match_and_not_at_what_it_was_told(learnt, visit):
    page = visit(learnt, "#search?q=ledger&in=chats")
    row(page, "Describe the project").click()
    expect(page.locator(".answer mark")).to_be_in_viewport()
    expect(page.locator(".told mark").first).to_be_hidden()


@pytest.mark.parametrize(
    ("query", "marked"),
    [("счет", "Счёт"), ("ёлки", "елка"), ("cafe", "café"), ("zebra?", "zebra"), ("(zebras),", "zebra")],
)
def test_search_passes_over_accents_and_punctuation(learnt, visit, query, marked):
    page = visit(learnt)
    search(page, query)
    expect(row(page, "Describe the project").locator("mark")).to_have_text(marked)


@pytest.mark.parametrize(("view", "title", "step"), [("failures", "pytest", "test_2"), ("files", "late.py", "late.py")])
def test_a_failure_or_a_file_opens_its_chat_at_that_step(learnt, visit, view, title, step):
    page = visit(learnt, f"#{view}")
    row(page, title).click()
    row(page, "Always keep").click()
    expect(page.locator(".step.chosen")).to_contain_text(step)
    expect(page.locator(".step.chosen")).to_be_in_viewport()
    expect(page.locator(".message time")).to_have_text([MINUTE] * 4)


def test_counts_of_failures_agree_or_say_what_they_leave_out(learnt, visit):
    page = visit(learnt, "#chats/first")
    expect(page.locator(".step > b.bad")).to_have_count(6)
    expect(page.locator(".folds summary", has_text="failure")).to_have_text("1 failure from 6 failed runs")
    page.keyboard.press("1")
    page.locator(".tile", has_text="1still failing").click()
    expect(page.locator("a.row")).to_have_count(1)
    page.click("nav a[href='#chats']")
    expect(page.locator(".chip", has_text="still failing")).to_have_text("still failing1")


def test_a_note_whose_file_was_deleted_gets_remedies_that_work(project, visit):
    project.write("gone.py", "rate = 1\n")
    project.write("new.py", "other = 2\n")
    project.commit()
    for title in ("Dropped", "Moved on"):
        project.mb("note", title, "--body", "It is one.", "--file", "gone.py")
    project.git("rm", "--quiet", "gone.py")
    project.commit()
    page = visit(SimpleNamespace(path=written(project)), "#notes")
    for remedy, title in enumerate(("Dropped", "Moved on")):
        row(page, title).click()
        commands = page.locator(".callout .command")
        expect(commands).to_have_count(2)
        project.mb(*shlex.split(commands.nth(remedy).text_content().replace("PATH", "new.py"))[1:])
        page.go_back()
    project.mb("check")


def test_j_goes_on_from_where_the_reader_has_scrolled(big, visit):
    page = visit(big, "#chats")
    page.keyboard.press("j")
    page.evaluate("scrollTo(0, 2000)")
    page.keyboard.press("j")
    expect(page.locator("a.row:focus")).to_be_in_viewport()
    assert page.evaluate("scrollY") == 2000


def test_markdown_loses_no_text(learnt, visit):
    answer = visit(learnt, "#chats/first").locator(".answer").last
    expect(answer.locator("td")).to_have_text(["a|b", "either", "one", "two | three"])
    expect(answer.locator("strong, em")).to_have_text(["web/", "new"])
    assert set(KEPT_WHOLE) <= set(answer.locator("p").all_text_contents())


@pytest.mark.parametrize(("label", "title"), [("x", "Where we are"), ("y", "Other"), ("z", "late.py")])
def test_a_link_in_a_plan_is_read_from_the_plans_folder(learnt, visit, label, title):
    page = visit(learnt, "#pages/plans/move.md")
    page.locator(".prose a", has_text=label).click()
    expect(page.locator("article > h2")).to_have_text(title)
