"""Takes commands from the manual, and runs them."""

import re
import shlex
from pathlib import Path

from tests.rigs.monitoring import edge_osr_command

ROOT = Path(__file__).parents[2]


def opening_commands(page, addresses):
    """The arguments of each `edge-osr` command above the page's first section."""
    opening = (ROOT / page).read_text().split("\n## ")[0].replace("make demo", "edge-osr demo")
    commands = []
    for line in re.findall(r"^edge-osr (.*)", "".join(opening.split("```")[1::2]), re.MULTILINE):
        words = shlex.split(line, comments=True)
        commands.append([str(addresses.get(word, word)) for word in words])
    return commands


def run(arguments, *more, **options):
    result = edge_osr_command(*arguments, *more, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
