"""The one check that a command writes over nothing which it was not asked to change.

Files are compared by what they are and not by their names, so a link, or a stream that the shell has
redirected, is the file that it leads to.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from streambin.errors import StreambinError

Files = Mapping[str, Any]
"""Paths by their roles, such as "output". Whatever is no path, such as None or a function, is passed over."""

_STDIN, _STDOUT = 0, 1
_SIDE_FILES = (".lock", ".pending")
"""What is added to the name of a written file, for those that may be made beside it."""


def check_apart(*, written: Files, read: Files) -> None:
    """Refuse to give a file that is written a second role, or to put it in a folder that is read."""
    taken = {role: _place(path, _STDIN) for role, path in _paths(read).items()}
    for role, path in _paths(written).items():
        place = _place(path, _STDOUT)
        shown = "standard output" if place == _STDOUT else path
        for other_role, other in taken.items():
            if _is_same(place, other):
                raise StreambinError(f"will not overwrite {shown}, which is already the {other_role} file")
            if _is_inside(place, other):
                raise StreambinError(f"{path} is in the folder that is the {other_role}: write it elsewhere")
            if _is_side_file(other, place) or _is_side_file(place, other):
                raise StreambinError(
                    f"the {role} and the {other_role} need names that differ by more than "
                    f"{' or '.join(_SIDE_FILES)}, since streambin makes such files of its own"
                )
        taken[role] = place


def check_not_learned(written: Files, state_path: str, sources: Iterable[str]) -> None:
    """Refuse to write to one of a state's earlier `sources`, which are named from its folder."""
    folder = os.path.dirname(os.path.realpath(state_path))
    learned = list(filter(os.path.exists, (os.path.join(folder, name) for name in sources)))
    for path in _paths(written).values():
        place = _place(path, _STDOUT)
        if any(_is_same(place, one) or _is_inside(place, one) for one in learned):
            raise StreambinError(f"will not write to {path}, from which {state_path} has learned")


def check_replaceable(path: str | os.PathLike[str], kind: str, is_of_kind: Callable[[str], bool]) -> None:
    """Refuse to replace a file that holds anything but the `kind` of thing that is to be written."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    with contextlib.suppress(StreambinError):  # What cannot be read as that kind is not of it.
        if is_of_kind(os.fspath(path)):
            return
    raise StreambinError(f"will not overwrite {path}, which is not {kind}: remove it, or name another file")


def _paths(files: Files) -> dict[str, str]:
    paths = {role: os.fspath(path) for role, path in files.items() if isinstance(path, str | os.PathLike)}
    return {role: path for role, path in paths.items() if "://" not in path}


def _place(path: str, stream: int) -> str | int:
    return stream if path == "-" else path


def _is_same(one: str | int, other: str | int) -> bool:
    """A device or a pipe holds nothing to lose, so it may be shared."""
    try:
        status = os.stat(one)
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(other))
    except OSError:
        if isinstance(one, int) or isinstance(other, int):
            return False
        return os.path.realpath(one) == os.path.realpath(other)


def _is_inside(path: str | int, folder: str | int) -> bool:
    """The reader of a folder passes over the names that start with _ or a dot."""
    if isinstance(path, int) or isinstance(folder, int) or not os.path.isdir(folder):
        return False
    inside, start = os.path.realpath(path), os.path.realpath(folder) + os.sep
    return inside.startswith(start) and not inside.removeprefix(start).startswith(("_", "."))


def _is_side_file(path: str | int, owner: str | int) -> bool:
    if isinstance(owner, int):
        return False
    return any(_is_same(path, os.path.realpath(owner) + suffix) for suffix in _SIDE_FILES)
