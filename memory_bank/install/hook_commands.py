"""What a host runs for each of our hooks. Codex's text must never change: it ties its trust to it."""

import os

from memory_bank import hosts, places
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


def installed(agent: str, event: str) -> Hook:
    """Return the entry for the user's own hooks file. It does not block the user if the bundle is deleted."""
    folder = places.bundle_dir(agent)
    python = bundle.interpreter(folder)
    script = os.path.join(folder, "hooks", f"{event}.py")
    if os.name == "nt":
        return on_windows(agent, python, script)
    ending = hosts.QUIET_ENDING if agent in _WITH_QUIET_ENDING else ""
    return {"command": f"MB_AGENT={agent} {bundle.quoted(python)} -I -S {bundle.quoted(script)}{ending}"}


def on_windows(agent: str, python: str, script: str) -> Hook:
    """Return a hook's entry for Windows. The host's name is an argument, since PowerShell has no `VAR=x command`."""
    return installers.get(agent).windows_entry([python, "-I", "-S", "-c", _IF_PRESENT, script, agent])


def committed(agent: str, event: str) -> Hook:
    """Return the entry for a project's hooks file. It is the same everywhere, and answers {} if we are not installed.

    On Windows it never finds the link to Python, and the user's own hooks do the work.
    """
    python = f'"$s{hosts.COMMAND_MARK}"'
    script = f'"$s/memory-bank/hooks/{event}.py"'
    call = f"MB_AGENT={agent} exec {python} -I -S {script} {hosts.PROJECT_ARGUMENT}"
    skills = f"$HOME/{places.AGENT_FOLDERS[agent]}/skills"
    return {"command": f"""sh -c 's="{skills}"; test -x {python} && {call}; echo "{{}}"'"""}
