"""Writes the table of commands in commands.md from the commands themselves."""

import re
from pathlib import Path

import click

from dkps_app.cli import COMMANDS, main
from dkps_app.commands.help import EMBEDDING, READING

PAGE = Path(__file__).with_name("commands.md")
SHARED = ("--json", "--figure", "--figure-size")  # the page names these once


def table() -> str:
    """A row for each command, with the flags that are its own."""
    rows = ["| Command | Does | Its other flags |", "|---|---|---|"]
    for name in COMMANDS:
        command = main.get_command(click.Context(main), name)
        assert command is not None
        arguments = " ".join(command.collect_usage_pieces(click.Context(command))[1:])
        flags = [
            f"`{option.opts[0]}`"
            for option in command.params
            if isinstance(option, click.Option)
            and getattr(option, "heading", "") not in (READING, EMBEDDING)
            and option.opts[0] not in SHARED
            and not option.hidden
        ]
        usage = f"{name} {arguments}".strip()
        rows.append(f"| `{usage}` | {command.get_short_help_str(200)} | {' '.join(flags)} |")
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    text = PAGE.read_text("utf-8")
    PAGE.write_text(re.sub(r"(?m)^\| Command \|.*\n(\|.*\n)+", lambda _: table(), text), "utf-8")
