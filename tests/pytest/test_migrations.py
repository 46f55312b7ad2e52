"""The numbered steps that bring a private folder up to date."""

from memory_bank import files, migrations
from support.machine import snapshot, write
from support.systems import posix_only


def from_before_the_steps(project):
    """Give a project a chat and an old index, in a private folder that has been through no step."""
    project.chat().work("Page the export")
    project.machine.wait_for_refresh()
    (project.private / migrations.VERSION_FILE).unlink()
    return write(project.private / "index-1.sqlite", "old")


def test_a_hook_runs_the_steps_once(project):
    old_index = from_before_the_steps(project)
    project.chat().shell("ls")
    assert not old_index.exists()
    write(old_index, "put back")
    project.chat().shell("ls")
    assert old_index.exists()


def test_a_new_private_folder_needs_no_step(project):
    assert project.private.is_dir() and not migrations.is_due(str(project.private))


def test_a_step_that_fails_is_where_the_next_run_begins(tmp_path, monkeypatch):
    calls = []

    def fails_once(_private):
        calls.append("second")
        if len(calls) == 2:
            raise PermissionError

    monkeypatch.setattr(migrations, "STEPS", [lambda _: calls.append("first"), fails_once])
    for _ in range(3):
        migrations.run(str(tmp_path))
    assert calls == ["first", "second", "second"]


def test_a_folder_that_cannot_be_locked_still_opens(project):
    old_index = from_before_the_steps(project)
    files.remove(str(project.private / "lock"))
    (project.private / "lock").mkdir()  # unlike a mode, this stops root too
    assert "Page the export" in project.mb("context").stdout
    assert old_index.exists()


def test_a_bank_of_a_later_format_is_left_alone(project):
    from_before_the_steps(project)
    write(project.bank / ".mb-config", "format=99\n")
    before = snapshot(project.private)
    project.mb("list", "tasks", code=None)
    assert snapshot(project.private) == before


@posix_only("links")
def test_a_link_in_place_of_the_version_is_not_written_through(project):
    from_before_the_steps(project)
    elsewhere = write(project.machine.home / "diary", "Mine")
    (project.private / migrations.VERSION_FILE).symlink_to(elsewhere)
    project.mb("status")
    assert elsewhere.read_text() == "Mine" and not migrations.is_due(str(project.private))
