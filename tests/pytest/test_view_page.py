"""`mb view` on disk. `test_view_page_browser.py` opens the page."""

from support.machine import write
from support.systems import posix_only


def view(project):
    path = project.machine.root / "page.html"
    project.mb("view", "--output", path)
    return path


def test_the_page_holds_no_private_text_or_secret(project):
    project.chat().work("Open part <private>hush</private>")
    project.write(".memory-bank/notes/n.md", "# N\n\n<private>hush</private> password=otter-91")
    project.write(".memory-bank/status.md", "# Status\n\n<private>hush</private> password=otter-92")
    project.write(".memory-bank/backlog.md", "### ADR-001 — Keys\n\n<private>hush</private> password=otter-93")
    project.write(".memory-bank/progress.md", "## 2026-01-05 Work\n\n- <private>hush</private> password=otter-94")
    page = view(project).read_text()
    assert "Open part" in page and "hush" not in page and "otter" not in page


def test_the_lists_of_chats_and_files_follow_a_hand_edit_and_a_forget(project):
    project.chat("one").work("Round the totals", "src/totals.py").end()
    project.chat("two").work("Paint the zeppelin", "src/zeppelin.py").end()
    page = view(project).read_text()
    assert '"title":"src/totals.py"' in page and '"title":"src/zeppelin.py"' in page
    record = project.private / "sessions/one.md"
    record.write_text(record.read_text().replace("totals", "invoices").replace("> Done.", "> password=otter-95"))
    project.mb("forget", "two", "--progress")
    page = view(project).read_text()
    assert '"title":"Round the invoices"' in page and '"title":"src/invoices.py"' in page and "zeppelin" not in page
    assert "password=[REDACTED]" in page and "otter" not in page
    assert not any(b"zeppelin" in each.read_bytes() for each in project.private.glob("index-*"))


@posix_only("a POSIX shell")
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
