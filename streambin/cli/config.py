"""`--config`: the flags of a job, from a file. It takes whatever flags the parser has."""

import argparse
import csv
import io
from collections.abc import Sequence

from streambin.cli import options
from streambin.errors import StreambinError
from streambin.job.job_file import JobFile


def allow(parser: argparse.ArgumentParser) -> None:
    """Once `parser` has all its flags, let a file hold any of them, and the source."""
    for action in list(parser._actions):
        action.required = False
        if isinstance(action, argparse._StoreTrueAction):
            # Nothing else on a command line can override a file's "true".
            undo = action.option_strings[0].replace("--", "--no-", 1)
            parser.add_argument(
                undo, dest=action.dest, action="store_false", default=False, help=argparse.SUPPRESS
            )
    parser.set_defaults(parser=parser)


def fill(args: argparse.Namespace, argv: Sequence[str]) -> None:
    """Add to `args` what its file holds, and the command's own arguments, `argv`, do not."""
    parser: argparse.ArgumentParser = args.parser
    try:
        if args.config is not None:
            _fill(parser, args, argv)
    except StreambinError as error:
        parser.error(str(error))
    except argparse.ArgumentError as error:
        parser.error(f"{args.config}: {error}")
    if args.source is None:
        parser.error(
            "the following arguments are required: SOURCE"
            + ", here or as source in the file" * bool(args.config)
        )


def _fill(parser: argparse.ArgumentParser, args: argparse.Namespace, argv: Sequence[str]) -> None:
    shown = [
        action for action in parser._actions if action.dest != "help" and action.help != argparse.SUPPRESS
    ]
    actions = {
        (action.option_strings or [action.dest])[-1].lstrip("-").replace("-", "_"): action for action in shown
    }

    def parsed(words: Sequence[str]) -> dict[str, object]:
        blank = argparse.Namespace(**{action.dest: None for action in shown})
        return {
            key: value for key, value in vars(parser.parse_args(words, blank)).items() if value is not None
        }

    typed = parsed(argv)
    job = JobFile(args.config, actions, lambda name: (actions[name].option_strings or [name])[-1])
    parser.exit_on_error = False
    # The source comes last, as it does after a "--".
    names = sorted(job.values, key=lambda name: not actions[name].option_strings)
    for key, value in parsed([word for name in names for word in _words(job, name, actions[name])]).items():
        if key not in typed:
            setattr(args, key, value)
        elif key.endswith("_option") and isinstance(value, list):
            setattr(args, key, value + getattr(args, key))  # Each setting of a client is overridden alone.
    if "rules" not in typed:
        args.own_rules = job.rules(overridden=typed)


def _words(job: JobFile, name: str, action: argparse.Action) -> list[str]:
    """Return what a user would type for one of the file's values."""
    if not action.option_strings:
        return ["--", *(job.texts(name) if action.nargs else [job.text(name)])]
    flag = action.option_strings[-1]
    if action.nargs == 0:
        return [flag] * job.truth(name)
    if action.type is options.NAME_LIST["type"] and isinstance(job.values[name], list):
        line = io.StringIO()
        csv.writer(line).writerow(job.texts(name))
        return [f"{flag}={line.getvalue()}"] if job.values[name] else []
    repeats = isinstance(action, argparse._AppendAction)
    return [f"{flag}={text}" for text in (job.texts(name) if repeats else [job.text(name)])]
