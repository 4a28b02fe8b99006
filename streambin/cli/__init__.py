"""The `streambin` command.

A subcommand is a module of this folder with a `DESCRIPTION`, `EXAMPLES`, `add_arguments` and `execute`. Only
the chosen one is imported, since start-up is much of the time of a short run.
"""

import argparse
import gc
import importlib
import itertools
import os
import re
import shutil
import sys
import traceback
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

import streambin
from streambin import core
from streambin.cli import flags
from streambin.errors import StreambinError, log, spelled
from streambin.schema import names
from streambin.worker import logs

COMMANDS = {
    "run": "bin a file, a pipe or a queue",
    "fit": "fit a scorecard to a file",
    "show": "show a state's bins, or how they changed",
    "compare": "try every method on your data",
    "merge": "join states that learned different rows",
    "edit": "drop features or classes from a state",
    "promote": "give a learning job another model",
    "recount": "count a state's bins again, exactly",
    "check": "test a state's bins on new rows",
    "export": "write a state's bins as SQL",
}
_EXAMPLES = """\
examples:
  streambin run river:ImageSegments --state model.bin --to /dev/null
  streambin show model.bin --plot bins.png
  streambin run data.csv --target class --to binned.csv
  streambin compare data.csv --target class
  streambin run --help
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Let a subcommand refuse an unknown flag itself, so that the message points at its own help."""
        parsed, unknown = super().parse_known_args(args, namespace)
        if unknown:
            known = re.findall(r"--[a-z][\w-]*", self.format_help())
            close = names.nearest(unknown[0].partition("=")[0], known, cutoff=0.75)
            hint = "" if close is None else f"; did you mean {close}?"
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        log.error("%s (see %s --help)", _redacted(message), self.prog)
        self.exit(2)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    is_main = argv is None
    if argv is None:
        argv = sys.argv[1:]
        _import_for_good(_chosen(argv))
    with spelled(flags.SPELLING), logs.shown(_log_format(argv)):
        return _execute(list(argv), is_main)


def _chosen(argv: Sequence[str]) -> list[str]:
    """Return the subcommand in a list, which is empty if there is none."""
    return [word for word in argv if word in COMMANDS][:1]


def _import_for_good(commands: list[str]) -> None:
    """Modules last as long as the process, so spare the garbage collector from walking them, also at exit."""
    gc.disable()
    try:
        for name in commands:
            importlib.import_module(f"streambin.cli.{name}")
        gc.freeze()
    finally:
        gc.enable()


def _log_format(argv: Sequence[str]) -> str:
    """Find the log's format before the flags are parsed, since a wrong flag is an error of the log too."""
    words = [word for argument in argv for word in argument.lower().split("=", 1)]
    return "json" if ("--log-format", "json") in itertools.pairwise(words) else "text"


def _execute(argv: list[str], is_main: bool) -> int:
    # A command may set the status, which a closed pipe must not lose.
    args = argparse.Namespace(status=0, program=_program(is_main), typed=argv[1:])
    try:
        parser(_chosen(argv)).parse_args(argv, args)
        args.command(args)
        print(end="", flush=True)
    except BrokenPipeError:
        # The reader has all it wants. Python flushes once more at exit, and must not complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except KeyboardInterrupt:
        return 130
    except (StreambinError, ModuleNotFoundError, OSError) as error:
        log.error("%s", _redacted(_describe(error)))
        return 1
    except Exception as error:
        if not logs.is_json():
            raise
        facts = logs.facts("crash", trace=traceback.format_tb(error.__traceback__))
        log.critical("%s", _redacted(repr(error)), extra=facts)
        return 1
    return int(args.status)


def _program(is_main: bool) -> list[str]:
    """Return the words that start this command, which may be in an environment that is not on the PATH."""
    if is_main and os.path.basename(sys.argv[0]) == "__main__.py":
        return [_shortest(sys.executable), "-m", "streambin"]
    if is_main and os.path.basename(sys.argv[0]) == "streambin":
        return [_shortest(sys.argv[0])]
    return ["streambin"]


def _shortest(path: str) -> str:
    name = os.path.basename(path)
    return name if os.path.abspath(shutil.which(name) or "") == os.path.abspath(path) else path


def parser(loaded: Collection[str] = COMMANDS) -> argparse.ArgumentParser:
    """Return the parser, with the flags of the `loaded` subcommands. The others are only listed."""
    top = _Parser(
        prog="streambin", description="Turn numeric streams into categories as they arrive.", epilog=_EXAMPLES
    )
    slow = "" if core.COMPILED else " (not compiled, so slow: reinstall with a C compiler)"
    top.add_argument("--version", action="version", version=f"streambin {streambin.__version__}{slow}")
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = subparsers.add_parser(name, help=summary, add_help=name != "run")  # It has two helps.
        if name in loaded:
            module = importlib.import_module(f"streambin.cli.{name}")
            command.description, command.epilog = module.DESCRIPTION, module.EXAMPLES
            command.set_defaults(command=module.execute)
            module.add_arguments(command)
    return top


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _redacted(message: str) -> str:
    from streambin.connectors.brokers.address import redact  # Only a failure should wait for this import.

    return redact(message)
