"""The commands that a run suggests when it ends. Each works as it is pasted, and none holds an address."""

import itertools
import os
import shlex
from collections.abc import Collection, Iterator, Sequence

from streambin.cli import flags
from streambin.job.job import Job
from streambin.job.options import COLUMNS, ENDS, OPERATING, OPTIONS, READING, in_groups

_OPTION_OF_FLAG = {flags.flag(prefix + name): name for name in OPTIONS for prefix in ("", "no_")}


def command(start: Sequence[str], *words: str) -> str | None:
    """Return a line for a shell, or None if it may hold a password or could not be printed as it is."""
    line = shlex.join([*start, *words])
    return line if line.isprintable() and "://" not in line else None


def as_argument(path: object) -> str:
    """Keep a file's name from being taken for a flag."""
    return f"./{path}" if str(path).startswith("-") else str(path)


class NextSteps:
    """What to try after a run of `job`, whose subcommand was followed by the `typed` words."""

    def __init__(self, job: Job, start: Sequence[str], typed: Sequence[str]) -> None:
        self._job, self._start, self._typed = job, start, typed

    def to_see_the_bins(self) -> str | None:
        job = self._job
        if job.subscribe is not None:
            return None
        if saved := job.state or job.publish:
            show = command(self._start, "show", as_argument(saved)) if os.path.isfile(saved) else None
            return show and f"to see every bin: {show}"
        state = _unused("model", ".bin")
        kept = OPTIONS.keys() - in_groups(ENDS, OPERATING) | {"start_at"}
        if again := self._again(kept, "--state", state, "--to", os.devnull):
            return f"to save the bins and see them all: {again} && {command(self._start, 'show', state)}"
        return "to save the bins for streambin show, add --state FILE"

    def to_use_the_final_bins(self) -> str | None:
        job = self._job
        if job.state is None or job.model is not None or job.key is not None:
            return None
        stem, suffix = os.path.splitext(os.path.basename(str(job.to)))
        if suffix.lower() not in (".csv", ".tsv", ".jsonl", ".parquet"):
            stem, suffix = "binned", os.path.splitext(str(job.source))[1].lower()
            suffix = suffix if suffix in (".jsonl", ".parquet") else ".csv"
        kept = [*in_groups(COLUMNS, READING), "escape_formulas"]
        kept.remove("target")  # The state knows it.
        final = as_argument(_unused(f"{stem}-final", suffix))
        again = self._again(kept, "--state", as_argument(job.state), "--frozen", "--to", final)
        return again and f"to bin every row with the final bins: {again}"

    def _again(self, kept: Collection[str], *more: str) -> str | None:
        """Return a run on the same source with the `kept` options, or None if that cannot be read again."""
        job, source = self._job, str(self._job.source)
        is_file = os.path.isfile(source) and not source.startswith(("/dev/fd", "/dev/stdin", "/proc/"))
        # A job's file may name other outputs, which a second run would add to.
        if job.config or job.follow or not (is_file or source.lower().startswith("river:")):
            return None
        rejects = () if job.rejects is None else ("--rejects", os.devnull)
        return command(self._start, "run", as_argument(source), *self._flags(kept), *rejects, *more)

    def _flags(self, kept: Collection[str]) -> Iterator[str]:
        """Yield the flags of some options, and their values, as they were typed."""
        words = iter(self._typed)
        for word in words:
            flag, equals, _ = word.partition("=")
            if (name := _OPTION_OF_FLAG.get(flag)) is None:
                continue
            value = [] if equals or OPTIONS[name].kind.shape == "switch" else [next(words)]
            if name in kept:
                yield from (word, *value)


def _unused(stem: str, suffix: str) -> str:
    names = itertools.chain([stem + suffix], (f"{stem}-{n}{suffix}" for n in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(name))
