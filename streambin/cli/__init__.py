"""The `streambin` command. A subcommand is a module with its help texts, `add_arguments` and `execute`."""

import argparse
import contextlib
import itertools
import os
import sys
import traceback
from collections.abc import Sequence
from typing import Any, NoReturn

import streambin
from streambin import core
from streambin.cli import check, compare, config, edit, export, merge, options, recount, run, show
from streambin.connectors.brokers.address import redact
from streambin.errors import StreambinError, log
from streambin.worker import logs

_COMMANDS = {
    "run": run,
    "show": show,
    "compare": compare,
    "merge": merge,
    "edit": edit,
    "recount": recount,
    "check": check,
    "export": export,
}
_EXAMPLES = """\
examples:
  streambin run river:ImageSegments --to binned.csv
  streambin run data.csv --target class --state model.bin --to binned.csv
  streambin show model.bin --plot bins.png
  streambin compare data.csv --target class
  streambin run --help
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def error(self, message: str) -> NoReturn:
        log.error("%s (see %s --help)", redact(message), self.prog)
        self.exit(2)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    argv = list(sys.argv[1:] if argv is None else argv)
    # A wrong flag is an error of the log too, so its format is needed before the flags are parsed.
    words = [*itertools.chain.from_iterable(word.lower().split("=", 1) for word in argv)]
    style = "json" if ("--log-format", "json") in itertools.pairwise(words) else "text"
    with options.as_flags(), contextlib.ExitStack() as stack:
        stack.enter_context(logs.shown(style))
        return _execute(argv, stack)


def _execute(argv: list[str], stack: contextlib.ExitStack) -> int:
    args = argparse.Namespace(status=0)  # which a command may set, and a closed pipe must not lose
    try:
        _parser().parse_args(argv, args)
        if "config" in args:
            config.fill(args, argv[1:])
            stack.enter_context(logs.shown(args.log_format))
        args.command(args)
        print(end="", flush=True)
    except BrokenPipeError:
        # The reader has all it wants. Python flushes once more at exit, and must not complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except KeyboardInterrupt:
        return 130
    except (StreambinError, ModuleNotFoundError, OSError) as error:
        log.error("%s", redact(_describe(error)))
        return 1
    except Exception as error:
        if not logs.is_json():
            raise
        log.critical(
            "%s",
            redact(repr(error)),
            extra=logs.facts("crash", trace=traceback.format_tb(error.__traceback__)),
        )
        return 1
    return int(args.status)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="streambin", description="Turn numeric streams into categories as they arrive.", epilog=_EXAMPLES
    )
    slow = "" if core.COMPILED else " (not compiled, so slow: reinstall with a C compiler)"
    parser.add_argument("--version", action="version", version=f"streambin {streambin.__version__}{slow}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = subparsers.add_parser(
            name, help=module.SUMMARY, description=module.DESCRIPTION, epilog=module.EXAMPLES
        )
        command.set_defaults(command=module.execute)
        module.add_arguments(command)
        if module is run:
            config.allow(command)
    return parser


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
