"""Installing and uninstalling, with our entries in each host's hooks file. A refusal of any step changes nothing."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from memory_bank import files, hosts, places, user_handlers
from memory_bank.config_edits.documents import Document
from memory_bank.config_edits.steps import (
    Edit,
    EditRecord,
    Ledger,
    MoveAside,
    Step,
    StepResult,
    combine_if_same_file,
    ledger_path,
    load_ledger,
)
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import hook_files, installers
from memory_bank.hosts.hook_files import Hook
from memory_bank.install import bundle, mcp_entries
from memory_bank.user_handlers import launch

_LOCK_SECONDS = 120
_HOST_FOLDER = re.compile(r"'([^']*)[/\\]skills[/\\]memory-bank[/\\]hooks[/\\]")  # in a hook's command

# The text of Codex's commands must never change, since Codex ties its trust to it.
# Python exits 2 on a missing script, and 2 blocks the user. This runs the script if it is there, and else answers {}.
_IF_PRESENT = (
    "import os,sys;__file__=sys.argv.pop(1);exec(open(__file__).read()) if os.path.isfile(__file__) else print({})"
)
# Without the bundle or its Python the shell exits 127. Gemini CLI then refuses the prompt, and Claude Code shows an
# error at each event. Cursor passes over it, and Copilot CLI's entries have an ending of their own.
_WITH_QUIET_ENDING = ("claude-code", "gemini")


def present_agents() -> list[str]:
    """Return the hosts that have a folder or a variable that names one, or else the default host."""
    found = [agent for agent in places.HOOKED_AGENTS if _is_moved(agent) or os.path.isdir(places.agent_dir(agent))]
    return found or [places.DEFAULT_AGENT]


def installed_agents() -> list[str]:
    """Return the hosts that we are installed in."""
    recorded = load_ledger().agents
    return [agent for agent in places.HOOKED_AGENTS if agent in recorded or hosts.is_installed(agent)]


def advice(agent: str) -> list[str]:
    """Return what the user must still do by hand, for `mb install` and `mb doctor` to print."""
    return installers.get(agent).advice() + mcp_entries.advice(agent)


def lock_file() -> str:
    """Return the file to lock while changing the ledger or the hosts' settings."""
    return os.path.join(places.state_dir(), "install.lock")


def install(
    agents: Sequence[str] = (), *, guard: bool = False, project: str = "", dry_run: bool = False
) -> list[StepResult]:
    """Install or upgrade, and return what changed or would. An upgrade keeps the guard if it was on.

    A `project` also gets files to commit: for the agents named, or else for the default one.
    """
    is_for_all = not agents
    project_agents = []
    if project:
        project_agents = list(dict.fromkeys(agents or [places.DEFAULT_AGENT]))
    agents = agents or [*present_agents(), *project_agents]
    guard_is_on = guard or load_ledger().guard
    extra_events = _extra_events(guard=guard_is_on)
    project_steps = project_hook_steps(project, project_agents, guard=guard) if project else []
    planned = _apply(_user_steps(agents, extra_events), load_ledger(), dry_run=True)
    planned += _apply(project_steps, load_ledger(project), dry_run=True)
    if dry_run:
        return planned + _takeover_notices(agents)
    agents, refusals = _split_by_writable(agents)
    notes = [*_takeover_notices(agents), *refusals]
    with files.locked(lock_file(), timeout=_LOCK_SECONDS):
        record = load_ledger()
        record.agents = sorted({*record.agents, *(agent for agent in agents if not _is_moved(agent))})
        if (variables := _folder_variables()) and variables not in record.moved_hosts:
            record.moved_hosts.append(variables)
        record.guard = guard or record.guard
        record.save()
        done = _apply(_user_steps(agents, extra_events), record, dry_run=False)
        if is_for_all:
            done += _upgrade_other_profiles(record, extra_events, done)
        return done + _apply(project_steps, load_ledger(project), dry_run=False) + notes


def uninstall(*, project: str = "", dry_run: bool = False) -> list[StepResult]:
    """Undo the installation, or with a `project` only its committed files. Return what changed or would."""
    planned = _revert_all(load_ledger(project), dry_run=True)
    if dry_run:
        return planned
    with files.locked(lock_file(), timeout=_LOCK_SECONDS):
        record = load_ledger(project)
        done = _revert_all(record, dry_run=False)
        record.remove_empty_folders()
        files.remove(ledger_path(project))
    return done


def _upgrade_other_profiles(
    record: Ledger, extra_events: Collection[str], done: Sequence[StepResult]
) -> list[StepResult]:
    """Upgrade the bundles that were installed while the hosts' variables had other values."""
    more: list[StepResult] = []
    for variables in [*record.moved_hosts, {}]:
        with _hosts_moved_by(variables):
            upgraded = {line.path for line in (*done, *more)}
            for agent in places.HOOKED_AGENTS:
                folder = places.bundle_dir(agent)
                if folder not in upgraded and bundle.is_ours(folder) and not _read_only_folder(agent):
                    more += _apply(_host_steps(agent, extra_events), record, dry_run=False)
    return more


def _revert_all(record: Ledger, *, dry_run: bool) -> list[StepResult]:
    if record.project:
        agents = [agent for agent in places.HOOKED_AGENTS if hosts.is_in_project(agent, [record.project])]
        return _revert(project_hook_steps(record.project, agents, guard=False), record, dry_run=dry_run)
    done = _revert(mcp_entries.recorded_gate_steps(record), record, dry_run=dry_run)
    for variables in [*record.moved_hosts, _folder_variables(), {}]:
        with _hosts_moved_by(variables):
            earlier = set(done)
            steps = _user_steps(places.HOOKED_AGENTS)
            done += [line for line in _revert(steps, record, dry_run=dry_run) if line not in earlier]
    return done


def _is_moved(agent: str) -> bool:
    """Return True if an environment variable puts a host's folder somewhere other than its usual place."""
    return places.agent_dir(agent) != places.usual_agent_dir(agent)


def _folder_variables() -> dict[str, str]:
    names = places.FOLDER_VARIABLES.values()
    return {name: os.path.abspath(os.environ[name]) for name in names if os.environ.get(name)}


@contextmanager
def _hosts_moved_by(variables: Mapping[str, str]) -> Iterator[None]:
    """Set the variables that move hosts' folders to just these, for the length of the block."""
    before = {name: os.environ.pop(name) for name in _folder_variables()}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _takeover_notices(agents: Collection[str]) -> list[StepResult]:
    """Return a line for each hooks file that runs another home's bundle, as one mounted into a container does."""
    lines = []
    for agent in dict.fromkeys(agents):
        path = hosts.user_hooks_file(agent)
        command = next(iter(hook_files.commands(path).values()), "")
        own = bundle.quoted(places.bundle_dir(agent)).removesuffix("'")
        if own not in command and (other := _HOST_FOLDER.search(command)) and _can_write(path):
            lines.append(StepResult(path, f"took over the entries of {other[1]}; `mb install` there takes them back"))
    return lines


def _can_write(path: str) -> bool:
    """Return True if a file can be made or replaced, which takes the right to write in its folder too."""
    path = os.path.realpath(path)
    folder = next(above for above in files.ancestors(os.path.dirname(path)) if os.path.exists(above))
    return os.access(folder, os.W_OK) and (os.access(path, os.W_OK) or not os.path.exists(path))


def _split_by_writable(agents: Sequence[str]) -> tuple[list[str], list[StepResult]]:
    """Return the hosts whose folders can take the bundle, and a line for each other one. Raise if none can."""
    refusals = {agent: line for agent in agents if (line := _read_only_folder(agent))}
    writable = [agent for agent in agents if agent not in refusals]
    if not writable:
        raise MemoryBankError("; ".join(map(str, refusals.values())))
    return writable, list(refusals.values())


def _read_only_folder(agent: str) -> StepResult | None:
    """Return a line that says so if the bundle cannot be put in a host's folder."""
    skills = os.path.dirname(places.bundle_dir(agent))
    if _can_write(os.path.join(skills, "new")):
        return None
    return StepResult(skills, f"read-only, so {agent} was not wired; make it writable and run `mb install`")


def _apply(steps: Sequence[Step], record: Ledger, *, dry_run: bool) -> list[StepResult]:
    """Take the steps. A read-only file is left alone, and what it should get is returned for the user to add."""
    done = []
    for step in steps:
        if not isinstance(step, Edit) or _can_write(step.path):
            done += step.apply(record, dry_run=dry_run)
        elif step.apply(record, dry_run=True):
            entries = step.put_in(step.path, "").text.rstrip()
            advice = f"add this where it comes from:\n{entries}" if entries else f"take out its {step.name} yourself"
            done.append(StepResult(step.path, f"read-only, so it was left alone; {advice}"))
    return done


def _revert(steps: Sequence[Step], record: Ledger, *, dry_run: bool) -> list[StepResult]:
    """Undo the steps, last first. A read-only file is left alone, and named in the result."""
    done = []
    for step in reversed(steps):
        if not isinstance(step, Edit) or _can_write(step.path):
            done += step.revert(record, dry_run=dry_run)
        elif step.revert(record, dry_run=True):
            done.append(
                StepResult(step.path, "read-only, so it was left alone; take out the memory-bank entries yourself")
            )
    return done


def _user_steps(agents: Collection[str], extra_events: Collection[str] = ()) -> list[Step]:
    """Return the steps for these hosts. A step that two hosts share is listed once."""
    by_key: dict[str, Step] = {}
    for agent in places.HOOKED_AGENTS:
        if agent in agents:
            by_key |= {step.key: step for step in _host_steps(agent, extra_events)}
    return list(by_key.values())


def _host_steps(agent: str, extra_events: Collection[str]) -> list[Step]:
    """Return one host's steps, with the bundle before the hooks that run it."""
    skill = bundle.CommandSkill(agent)
    hooks = hooks_step(agent, hosts.user_hooks_file(agent), user_hook_entry, extra_events)
    return [
        MoveAside(places.bundle_dir(agent), "the earlier bundle", lambda path: not bundle.is_ours(path)),
        bundle.Bundle(agent),
        MoveAside(skill.key, "another skill called mb", lambda path: not bundle.is_our_skill(path)),
        skill,
        *installers.get(agent).takeover_steps(),
        *combine_if_same_file(hooks, mcp_entries.server_step(agent)),
    ]


def _extra_events(*, guard: bool) -> set[str]:
    """Return the optional events that the user's handlers or the guard need."""
    events: set[str] = set()
    for result in launch.run(user_handlers.paths()):
        events.update(result.events or ())
    if guard:
        for agent in places.HOOKED_AGENTS:
            events.update(guard_events(agent))
    return events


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


def user_hook_entry(agent: str, event: str) -> Hook:
    """Return the entry for the user's own hooks file. It does not block the user if the bundle is deleted."""
    folder = places.bundle_dir(agent)
    python = bundle.interpreter(folder)
    script = os.path.join(folder, "hooks", f"{event}.py")
    if os.name == "nt":
        return windows_hook_entry(agent, python, script)
    ending = hosts.QUIET_ENDING if agent in _WITH_QUIET_ENDING else ""
    return {"command": f"MB_AGENT={agent} {bundle.quoted(python)} -I -S {bundle.quoted(script)}{ending}"}


def windows_hook_entry(agent: str, python: str, script: str) -> Hook:
    """Return a hook's entry for Windows. The host's name is an argument, since PowerShell has no `VAR=x command`."""
    return installers.get(agent).windows_entry([python, "-I", "-S", "-c", _IF_PRESENT, script, agent])


def project_hook_steps(project: str, agents: Sequence[str], *, guard: bool) -> list[Step]:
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
    path = files.require_no_link(hosts.project_hooks_file(agent, project))
    gates = guard_events(agent)
    if gates and not guard:  # a teammate who runs this without --guard does not take the guard away from the team
        wired = hook_files.commands(path)
        gates = [event for event in gates if event in wired]
    edit = hooks_step(agent, path, _project_entry, gates)

    def take_out(path: str, text: str, record: EditRecord) -> str | None:
        rest = edit.take_out(path, text, record)
        if rest is None or rest == text or record.found:
            return rest
        if Document(rest, path).data in installers.EMPTY_FILES:
            return None
        return rest

    return replace(edit, take_out=take_out)
