"""What every subcommand's flags share: how a message spells one, and how argparse calls a parser."""

import argparse
from collections.abc import Callable
from typing import Any

from streambin.errors import Spelling
from streambin.job import parsers
from streambin.schema import names


def flag(name: str, value: Any = ...) -> str:
    """Return the flag of an option, with its `value` as the user would type it."""
    if name.endswith("_options"):  # Each flag gives one setting.
        name = name.removesuffix("s")
    spelled = "--" + name.replace("_", "-")
    if value is ... or value is True:
        return spelled
    # A list is text from the data, which the user will paste into a shell.
    if name == "missing" and isinstance(value, list):
        text = names.typed(*value)
    elif name in ("ignore", "categorical") and isinstance(value, list):
        text = ",".join(names.typed(_as_list_item(str(one))) for one in value)
    else:
        text = names.plainly(value)
    if name == "missing":  # A spelling such as -9 or -- would be taken for a flag.
        return f"{spelled}={text}"
    return f"{spelled} {text}"


def _as_list_item(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if "," in name or name.startswith('"') else name


SPELLING = Spelling("flag", flag, flag)


def typed(parse: parsers.Parser) -> Callable[[str], Any]:
    """Return `parse` as the `type` of a flag."""

    def parse_flag(text: str) -> Any:
        try:
            return parse(text)
        except parsers.UnfitValue as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse_flag


NAME_LIST: dict[str, Any] = {"metavar": "A,B", "type": typed(parsers.split), "action": "extend"}
"""The arguments of `add_argument` for a flag that lists names."""
