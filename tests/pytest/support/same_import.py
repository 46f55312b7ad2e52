"""Whether importing a real client's transcript gives the record that its hooks made."""

import re
import shutil


def turns_of(record):
    """Without times, and without the marks of the client's exits, which no transcript shows."""
    return re.sub(r"\d\d:\d\d(:\d\d)?|\nClosed\.\n", "", record.partition("\n---\n")[2])


def assert_import_gives_the_same(project, chat_id, host):
    from_hooks = project.records()[chat_id]
    project.machine.wait_for_refresh()
    project.mb("import")
    assert project.records()[chat_id] == from_hooks
    shutil.rmtree(project.private / "sessions")
    project.mb("import", "--from", host)
    assert turns_of(project.records()[chat_id]) == turns_of(from_hooks)
