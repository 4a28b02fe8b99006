"""The commands that a run suggests when it ends. Each works as it is pasted, and none holds an address."""

import itertools
import os
import shlex
from collections.abc import Collection, Iterator, Sequence

from streambin.cli import flags
from streambin.job.job import Job
from streambin.job.options import COLUMNS, ENDS, OPERATING, OPTIONS, READING, in_groups

_OPTION_OF_FLAG = {flags.flag(prefix + name): name for name in OPTIONS for prefix in ("", "no_")}
# The options that a suggested run repeats. To learn again, it needs all but the outputs and the operating
# ones. To bin with a state, which knows its target and its settings, it needs only how to read and write.
_TO_LEARN = (OPTIONS.keys() - in_groups(ENDS, OPERATING)) | {"start_at"}
_TO_BIN = {*in_groups(COLUMNS, READING), "escape_formulas"} - {"target"}
_READ_ONCE = ("/dev/fd", "/dev/stdin", "/proc/")  # These may lead to a file now, but not in the next command.


def command(program: Sequence[str], *words: str) -> str | None:
    """Return a line for a shell, or None if it may hold a password or could not be printed as it is."""
    line = shlex.join([*program, *words])
    return line if line.isprintable() and "://" not in line else None


def as_argument(path: object) -> str:
    """Keep a file's name from being taken for a flag."""
    return f"./{path}" if str(path).startswith("-") else str(path)


class NextSteps:
    """What to try after a run of `job`. Each method returns a line of advice, or None if it has none.

    `program` is the words that started streambin, and `typed` those that followed the subcommand.
    """

    def __init__(self, job: Job, program: Sequence[str], typed: Sequence[str]) -> None:
        self._job, self._program, self._typed = job, program, typed

    def to_see_the_bins(self) -> str | None:
        job = self._job
        if saved := job.state or job.publish:
            if not os.path.isfile(saved):
                return None
            return _advice("to see every bin", command(self._program, "show", as_argument(saved)))
        state = _unused("model", ".bin")
        if learn := self._run_again(_TO_LEARN, "--state", state, "--to", os.devnull):
            return f"to save the bins and see them all: {learn} && {command(self._program, 'show', state)}"
        return "to save the bins for streambin show, add --state FILE"

    def to_use_the_final_bins(self) -> str | None:
        job = self._job
        # A card would predict rows whose labels it has learned, and a file with late labels is not all rows.
        if job.state is None or job.model is not None or job.key is not None:
            return None
        more = "--state", as_argument(job.state), "--frozen", "--to", as_argument(self._final_output())
        return _advice("to bin every row with the final bins", self._run_again(_TO_BIN, *more))

    def _final_output(self) -> str:
        """Name a new file after the run's output or, if that was no plain file, in the source's format."""
        stem, suffix = os.path.splitext(os.path.basename(str(self._job.to)))
        if suffix.lower() in (".csv", ".tsv", ".jsonl", ".parquet"):
            return _unused(f"{stem}-final", suffix)
        suffix = os.path.splitext(str(self._job.source))[1].lower()
        return _unused("binned-final", suffix if suffix in (".jsonl", ".parquet") else ".csv")

    def _run_again(self, kept: Collection[str], *more: str) -> str | None:
        """Return a run on the same source with the `kept` options, or None if that cannot be read again."""
        job, source = self._job, str(self._job.source)
        is_file = os.path.isfile(source) and not source.startswith(_READ_ONCE)
        if job.follow or not (is_file or source.lower().startswith("river:")):
            return None
        if job.config:  # It may name other outputs, which a second run would add to.
            return None
        rejects = () if job.rejects is None else ("--rejects", os.devnull)  # The user has them already.
        return command(self._program, "run", as_argument(source), *self._typed_flags(kept), *rejects, *more)

    def _typed_flags(self, kept: Collection[str]) -> Iterator[str]:
        """Yield the flags of some options, and their values, as they were typed."""
        words = iter(self._typed)
        for word in words:
            flag, equals, _ = word.partition("=")
            if (name := _OPTION_OF_FLAG.get(flag)) is None:
                continue  # the source
            is_whole = equals or OPTIONS[name].kind.shape == "switch"
            flag_and_value = [word] if is_whole else [word, next(words)]
            if name in kept:
                yield from flag_and_value


def _advice(purpose: str, line: str | None) -> str | None:
    return None if line is None else f"{purpose}: {line}"


def _unused(stem: str, suffix: str) -> str:
    """Return the name of a file that does not exist."""
    names = itertools.chain([stem + suffix], (f"{stem}-{n}{suffix}" for n in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(name))
