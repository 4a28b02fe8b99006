"""Writes the page of flags from the commands' parsers: `python docs/site/flags.py`."""

import argparse
import collections
import re
from pathlib import Path

from streambin import cli

PAGE = Path(__file__).parents[1] / "reference" / "flags.md"
OPENING = """\
# Flags

This page is generated from `--help`, and [the command line](command-line.md) explains the commands.
A flag of `run` is also a key of a job's file and an argument of `streambin.run`, where `--max-bins` is
`max_bins`. A switch is turned off as in `--no-frozen`.
"""
# Text that Markdown would take for markup, or that is easier to read as code.
CODE = re.compile(r"(?<![\w`-])(--[a-z][a-z-]*|\[\[\w+\]\]|\w+://|\w+_\w+)")


def commands():
    (subcommands,) = (one for one in cli.parser()._actions if isinstance(one, argparse._SubParsersAction))
    return subcommands.choices


def is_shown(action):
    return action.help != argparse.SUPPRESS and not action.dest.startswith("help")


def entry(action):
    """Return the line of a flag or an argument."""
    words = action.option_strings[:1]
    if action.nargs != 0:
        words.append(action.metavar or "|".join(action.choices))
    meaning = CODE.sub(r"`\1`", action.help % vars(action))
    return f"- `{' '.join(words)}`: {meaning}"


def section_of_run(parser):
    blocks = []
    for group in parser._action_groups:
        if lines := [entry(action) for action in group._group_actions if is_shown(action)]:
            if group is not parser._positionals:
                blocks.append(f"### {group.title.capitalize()}")
            blocks.append("\n".join(lines))
    return blocks


def section(parser, first_seen):
    """Describe the flags that mean something new here, and point to the command that describes each other."""
    new, known = [], collections.defaultdict(list)
    for action in filter(is_shown, parser._get_optional_actions()):
        if command := first_seen.get(entry(action)):
            known[command].append(f"`{action.option_strings[0]}`")
        else:
            new.append(entry(action))
    pointers = [f"As in [{command}](#{command}): {', '.join(flags)}." for command, flags in known.items()]
    return ["\n".join(new), *pointers]


def page():
    blocks, first_seen = [OPENING.rstrip()], {}
    for name, parser in commands().items():
        arguments = " ".join(action.metavar for action in parser._get_positional_actions())
        blocks += [f"## {name}", f"`streambin {name} {arguments}`: {cli.COMMANDS[name]}."]
        blocks += section_of_run(parser) if name == "run" else section(parser, first_seen)
        for action in filter(is_shown, parser._actions):
            first_seen.setdefault(entry(action), name)
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
