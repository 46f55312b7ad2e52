import os

import click

from memory_bank import places
from memory_bank.bank import registration, resolver
from memory_bank.cli.common import json_option, report
from memory_bank.diagnose import doctor


@click.command("doctor")
@click.option("--fix", is_flag=True, help="Fix what is safe to fix.")
@click.option(
    "--relink", "former", metavar="OLD_PATH", help="Give this project the global bank that it had at OLD_PATH."
)
@json_option
def command(fix: bool, former: str | None, as_json: bool) -> None:
    """Check the hooks and this project's bank. Exits 1 on a problem."""
    if former:
        registration.relink(resolver.project_root(os.getcwd()), former, places.current_agent())
    findings = doctor.fix(os.getcwd()) if fix else doctor.examine(os.getcwd())
    rows = [{"level": finding.level, "topic": finding.topic, "message": finding.message} for finding in findings]
    lines = [f"{each.level:7} {each.topic:9} {each.message}" for each in findings]
    is_healthy = all(finding.level != "problem" for finding in findings)
    report({"ok": is_healthy, "findings": rows}, "\n".join(lines), as_json=as_json)
    raise SystemExit(0 if is_healthy else 1)
