"""`mb view`, on disk and in a browser."""

import json

import pytest

from support.browser import needs_browser, opened
from support.machine import write

MARKUP = "</script><img src=x onerror=document.title='HACKED'> $style"
MARKUP += " ![i](http://localhost:9/i.png) [l](javascript:alert(1))"


def view(project):
    path = project.machine.root / "page.html"
    project.mb("view", "--output", path)
    return path


def test_the_page_holds_no_private_text_or_secret(project):
    project.chat().work("Open part <private>hush</private>")
    project.write(".memory-bank/notes/n.md", "# N\n\n<private>hush</private> password=otter-91")
    page = view(project).read_text()
    assert "Open part" in page and "hush" not in page and "otter" not in page


def test_the_page_is_opened_from_the_private_folder(project):
    project.commit()
    opener = write(project.machine.root / "browser", '#!/bin/sh\necho "$1" > "$HOME/opened"\n')
    opener.chmod(0o755)
    project.mb("view", env={"BROWSER": str(opener)})
    page = project.private / "view.html"
    assert (project.machine.home / "opened").read_text().strip() == page.as_uri()
    assert project.git("status", "--porcelain") == "" and page.stat().st_mode & 0o077 == 0


def test_the_page_never_overwrites_a_tracked_file(project):
    project.write("app.py", "changed\n")
    project.commit()
    assert "git tracks" in project.mb("view", "--output", "app.py", code=1).stderr


@pytest.mark.clients
@needs_browser
def test_search_navigation_and_inert_markup(project):
    project.chat().work("Tune the zeppelin", "air/ship.py", "It **flies**.")
    project.git("switch", "--quiet", "-c", "<b>spike</b>")
    project.chat().work(MARKUP, "<i>odd.py", MARKUP)
    project.mb("task", "add", MARKUP)
    project.mb("note", MARKUP, "--body", MARKUP)
    with opened(path := view(project)) as page:
        assert page.locator("pre.brief").text_content() == project.mb("context").stdout
        for key in "234567":
            page.keyboard.press(key)
            page.wait_for_selector(f"nav a:nth-child({key})[aria-current]")
            for summary in page.locator("summary").all():
                summary.click()
            assert page.locator("main img, main script, main a[href^=javascript]").count() == 0
        page.get_by_role("link", name="Chats").click()
        page.select_option("#branch", "main")
        assert page.locator("summary").count() == 1
        page.select_option("#branch", "")
        page.locator("h2").click()
        page.keyboard.press("/")
        page.keyboard.type("FLIES zeppelin")
        assert page.locator("summary").count() == 1
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        assert page.locator(".inside strong").text_content() == "flies"
        page.keyboard.press("Escape")
        assert "onerror" in page.locator("summary").first.text_content()
        page.keyboard.press("t")
        assert page.locator("html").get_attribute("data-theme") == "dark"
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth")
        assert "HACKED" not in page.title() and page.errors == []
        assert {url.partition("#")[0] for url in page.requested} == {path.as_uri()}


@pytest.mark.clients
@needs_browser
def test_an_empty_bank_says_what_to_do(project):
    with opened(view(project)) as page:
        assert "mb import" in page.locator(".empty").text_content() and page.errors == []


@pytest.mark.clients
@needs_browser
def test_old_chats_are_in_outline_and_still_found(bare_machine):
    project = bare_machine.project()
    rows = (
        {"id": f"c{n}", "started": 1.7e9 + n * 3600, "messages": [{"role": "user", "text": f"Errand n{n}x"}]}
        for n in range(400)
    )
    project.mb("import", write(bare_machine.root / "chats.jsonl", "\n".join(map(json.dumps, rows))))
    with opened(view(project)) as page:
        page.keyboard.press("2")
        page.get_by_role("button", name="Show more (300 left)").click()
        assert page.locator("summary").count() == 200
        page.fill("#search", "n7x")
        page.locator("summary").click()
        assert "mb show c7" in page.locator(".inside").text_content()


@pytest.mark.clients
@needs_browser
def test_freshness_fixes_and_the_guards_decisions_are_shown(project):
    project.write("a.py", "x = 1\n")
    project.mb("note", "About a", "--body", "It is one.", "--file", "a.py")
    chat = project.chat()
    chat.shell("make db", error="error: refused")
    chat.edit("a.py", "x = 2\n")
    chat.shell("make db")
    chat.fire("preToolUse", tool_name="Shell", tool_input={"command": "git push -f origin main"})
    with opened(view(project)) as page:
        for name, expected in (("Notes", "a.py has changed"), ("Failures", "edited a.py"), ("Guard", "force-push")):
            page.get_by_role("link", name=name).click()
            page.wait_for_selector(f"h2:has-text('{name}')")
            for summary in page.locator("summary").all():
                summary.click()
            page.wait_for_selector(f"main >> text={expected}")
        assert page.errors == []
