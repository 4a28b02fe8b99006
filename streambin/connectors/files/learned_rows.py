"""Stopping a run whose file has rows that the state has learned already."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streambin.connectors.files.overlap import Overlap, overlaps
from streambin.connectors.files.position import Mark, samples_of
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, option


def refuse(
    path: str,
    batches: Iterable[Sequence[Message]],
    positions: Mapping[str, Any],
    replaced: Mark | None,
    *,
    if_unsure: bool,
) -> None:
    """Raise StreambinError if a file's `batches` have rows from before any of a state's `positions`.

    `replaced` is the mark of what the file's name held last. The file may be an edit of that, so with
    `if_unsure` a doubt about those rows is enough.
    """
    latest_first = reversed(list(positions.items()))
    known = {mark: (name, sample) for name, one in latest_first for mark, sample in samples_of(one).items()}
    if if_unsure and replaced is not None and replaced not in known:
        raise _doubt(f"{path} has changed, and an earlier release kept too little of it to tell how")
    if not known:
        return
    found = overlaps(batches, [(sample, mark.lines) for mark, (_, sample) in known.items()])
    for (mark, (name, _)), overlap in zip(known.items(), found, strict=True):
        whence = "before it was changed" if mark == replaced else f"from {name}"
        if overlap is Overlap.SURE:
            problem = f"{path} holds rows that were learned {whence}"
            raise _refusal(problem, "start a new state, give a file of only the new rows")
        if if_unsure and overlap is Overlap.UNSURE and mark == replaced:
            raise _doubt(f"{path} may hold rows that were learned {whence}, but they are too alike to tell")


def copy_refusal(same_start: str) -> StreambinError:
    return _refusal(f"{same_start}, and is a copy", "move it into that file's place to read only later rows")


def _refusal(problem: str, cure: str) -> StreambinError:
    return StreambinError(f"{problem}: {cure}, or pass {option('relearn', True)} to learn such rows twice")


def _doubt(problem: str) -> StreambinError:
    return StreambinError(f"{problem}: if its rows are all new, pass {option('relearn', True)}")
