"""Our entries in a host's hooks file, for the user and for a project: which events are wired, and what each runs.

The text of Codex's commands must never change, since Codex ties its trust to it.
"""

import json
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from memory_bank import files, hosts, places
from memory_bank.config_edits.documents import Document
from memory_bank.config_edits.steps import Edit, EditRecord, Step
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import installers
from memory_bank.hosts.hook_files import Hook
from memory_bank.install import bundle

# Python exits 2 on a missing script, and 2 blocks the user. This runs the script if it is there, and else answers {}.
_IF_PRESENT = (
    "import os,sys;__file__=sys.argv.pop(1);exec(open(__file__).read()) if os.path.isfile(__file__) else print({})"
)
# Without the bundle or its Python the shell exits 127. Gemini CLI then refuses the prompt, and Claude Code shows an
# error at each event. Cursor passes over it, and Copilot CLI's entries have an ending of their own.
_WITH_QUIET_ENDING = ("claude-code", "gemini")

_EMPTY_FILES: tuple[object, ...] = ({}, {"version": 1, "hooks": {}})


def guard_events(agent: str) -> list[str]:
    """Return the events that are wired only when the guard is on."""
    return list(_event_table(agent).get("guard", ()))


def hooks_step(agent: str, path: str, entry: Callable[[str, str], Hook], extra: Collection[str]) -> Edit:
    """Return the step that wires the events that memory needs, and those of `extra` that this host has."""
    hooks = {}
    for group, events in _event_table(agent).items():
        for event, options in events.items():
            if group == "always" or event in extra:
                hooks[event] = entry(agent, event) | options
    return installers.get(agent).hooks_step(path, hooks)


def user_entry(agent: str, event: str) -> Hook:
    """Return the entry for the user's own hooks file. It does not block the user if the bundle is deleted."""
    folder = places.bundle_dir(agent)
    python = bundle.interpreter(folder)
    script = os.path.join(folder, "hooks", f"{event}.py")
    if os.name == "nt":
        return windows_entry(agent, python, script)
    ending = hosts.QUIET_ENDING if agent in _WITH_QUIET_ENDING else ""
    return {"command": f"MB_AGENT={agent} {bundle.quoted(python)} -I -S {bundle.quoted(script)}{ending}"}


def windows_entry(agent: str, python: str, script: str) -> Hook:
    """Return a hook's entry for Windows. The host's name is an argument, since PowerShell has no `VAR=x command`."""
    return installers.get(agent).windows_entry([python, "-I", "-S", "-c", _IF_PRESENT, script, agent])


def project_steps(project: str, agents: Sequence[str], *, guard: bool) -> list[Step]:
    """Return the steps of `mb install --project`, which writes the files that a team commits."""
    if project == os.path.realpath(places.home()):
        raise MemoryBankError("your home folder is not a project; run this in the project's folder")
    found: list[Step] = [_project_hooks_step(project, agent, guard=guard) for agent in agents]
    for agent in agents:
        found += installers.get(agent).project_steps(project)
    return found


def _event_table(agent: str) -> dict[str, dict[str, Hook]]:
    """Return a host's events from `adapters/HOST/hooks.json`, in three groups: "always", "guard" and "on_demand"."""
    path = os.path.join(places.shipped_dir(), "adapters", agent, "hooks.json")
    return dict(json.loads(files.read_text(path)))


def _project_entry(agent: str, event: str) -> Hook:
    """Return the entry for a project's hooks file. It is the same everywhere, and answers {} if we are not installed.

    On Windows it never finds the link to Python, and the user's own hooks do the work.
    """
    python = f'"$s{hosts.COMMAND_MARK}"'
    script = f'"$s/memory-bank/hooks/{event}.py"'
    call = f"MB_AGENT={agent} exec {python} -I -S {script} {hosts.PROJECT_ARGUMENT}"
    skills = f"$HOME/{places.AGENT_FOLDERS[agent]}/skills"
    return {"command": f"""sh -c 's="{skills}"; test -x {python} && {call}; echo "{{}}"'"""}


def _project_hooks_step(project: str, agent: str, *, guard: bool) -> Edit:
    """Return the step for a project's hooks file. Undoing it removes a file that is left empty."""
    path = files.unlinked(hosts.project_hooks_file(agent, project))
    gates = guard_events(agent)
    if gates and not guard:  # a teammate who runs this without --guard does not take the guard away from the team
        wired = installers.get(agent).wired(path)
        gates = [event for event in gates if event in wired]
    edit = hooks_step(agent, path, _project_entry, gates)

    def take_out(path: str, text: str, record: EditRecord) -> str | None:
        rest = edit.take_out(path, text, record)
        if rest is None or rest == text or record.found:
            return rest
        if Document(rest, path).data in _EMPTY_FILES:
            return None
        return rest

    return replace(edit, take_out=take_out)
