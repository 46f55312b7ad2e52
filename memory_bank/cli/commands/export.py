import click

from memory_bank.bank import layouts
from memory_bank.cli.common import current_bank, json_option, report
from memory_bank.ops.archive import exporting, parts
from memory_bank.text import count


@click.command("export")
@click.argument("file", type=click.Path(dir_okay=False))
@json_option
def command(file: str, as_json: bool) -> None:
    """Write the private memory to one zip, which `mb import` merges into any clone."""
    if file == "-":
        raise click.UsageError("an archive cannot go to standard output; name a file, such as memory.zip")
    exported = exporting.run(current_bank(), file)
    data = {
        "path": exported.path,
        "chats": exported.counts[parts.CHATS],
        "forgotten": exported.counts[parts.FORGOTTEN],
        "log": bool(exported.counts[parts.LOG]),
        "instructions": bool(exported.counts[parts.INSTRUCTIONS]),
        "told": exported.counts[parts.TOLD],
        "left_out": exported.left_out,
        "seen_by_git": exported.is_seen_by_git,
    }
    report(data, _summary(exported), as_json=as_json)
    if exported.is_seen_by_git:
        click.echo("Warning: git sees this file, which holds your private chats; move it, or ignore it.", err=True)
    if exported.left_out:
        raise SystemExit(1)


def _summary(exported: exporting.Exported) -> str:
    contents = [count(exported.counts[parts.CHATS], "chat")]
    if exported.counts[parts.LOG]:
        contents.append("the log")
    if exported.counts[parts.INSTRUCTIONS]:
        contents.append("your instructions and facts for this project")
    if forgotten := exported.counts[parts.FORGOTTEN]:
        contents.append(f"{count(forgotten, 'id')} of forgotten chats")
    lines = [f"Wrote {exported.path}: {', '.join(contents)}."]
    lines.append(f"Instructions saved with --user are not in it; to move those, copy {layouts.user_instructions()}.")
    lines += [f"Left out: {cause}" for cause in exported.left_out]
    return "\n".join(lines)
