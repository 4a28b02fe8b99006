"""How people write numbers, and missing values, in a cell."""

import dataclasses
import re
from collections.abc import Iterable

from streambin.errors import option

MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
TOO_LONG = 40
"""A cell of this many characters is not tried as a category's number, nor as a number with a unit."""
_TIE_BREAK = 1e-9  # a vote so small that any number of them loses to a real one

_GAP = "[ '\u2019\u00a0\u2009\u202f]"  # between thousands: an apostrophe or some kind of space
_WHOLE = re.compile(r"[+-]?(\d+(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_DIGIT_OR_INFINITY = re.compile(r"\d|inf", re.IGNORECASE)
_CODE = re.compile(r"0\d+")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 or 1,234
# Such as $5, EUR 5, (5), <5, 5% or 5 kg. The group is the number.
_DECORATED = re.compile(
    r"[-+(<>~]?\s*(?:[$€£¥]|[A-Z]{3} )?\s*(-?[\d.,' ]*\d)\s*(?:[-)%$€£¥]|°?[^\W\d_]{0,4})"
)
_LOOKALIKES = str.maketrans("\u2212\uff0d\uff0b\uff0e\uff0c", "--+.,")  # Unicode's minus, and wide forms
_OTHER = {".": ",", ",": "."}
# For each decimal mark. With the point, these are 1234.5, 1 234.5 and 1,234.5.
_PLAIN = {mark: re.compile(rf"[+-]?(\d+[{mark}]\d*|[{mark}]\d+)([eE][+-]?\d+)?") for mark in _OTHER}
_SPACED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}({_GAP}\d{{3}})+([{mark}]\d+)?") for mark in _OTHER}
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d+)?")
    for mark, other in _OTHER.items()
}
_ANY = re.compile(
    "|".join(
        [_WHOLE.pattern, *(form[mark].pattern for form in (_PLAIN, _SPACED, _GROUPED) for mark in _OTHER)]
    ),
    re.IGNORECASE,
)
_NAMES = {".": "point", ",": "comma"}


@dataclasses.dataclass(frozen=True)
class Notation:
    """The decimal mark of one source, as far as it is known."""

    mark: str | None = None
    grouped: bool = False
    """Whether the other mark is known to separate thousands."""
    wary: bool = False
    """Whether 1.234 may well be a whole number, as it may between semicolons."""

    @classmethod
    def given(cls, decimal: str | None) -> "Notation":
        if decimal not in (None, *MARKS):
            raise ValueError(f"{option('decimal')} must be 'point' or 'comma', not {decimal!r}")
        return cls() if decimal is None else cls(MARKS[decimal], grouped=True)

    def after(self, cells: Iterable[str]) -> "Notation":
        """Return what is known once these cells are seen too. A mark that is known stays."""
        votes = dict.fromkeys(_OTHER, 0.0)
        grouped = set()
        for cell in map(_tidy, cells):
            if _AMBIGUOUS.fullmatch(cell):
                # 1.234 is what most files mean by it, unless a single cell says otherwise.
                if "." in cell and not self.wary:
                    votes["."] += _TIE_BREAK
                continue
            for mark in _OTHER:
                if _GROUPED[mark].fullmatch(cell):
                    grouped.add(mark)
                    votes[mark] += 1
                elif mark in cell and (_PLAIN[mark].fullmatch(cell) or _SPACED[mark].fullmatch(cell)):
                    votes[mark] += 1
        best = self.mark
        if best is None and any(votes.values()):
            best = max(votes, key=votes.__getitem__)
        return Notation(best, self.grouped or best in grouped, self.wary)

    def read(self, cell: str) -> float:
        """Return the value of a cell that `is_number`, or raise ValueError with the doubt about it."""
        cell = _tidy(cell)
        mark = self.mark or "."
        if _AMBIGUOUS.fullmatch(cell) and (self.mark is None or not (self.grouped or mark in cell)):
            mark = "," if "," in cell else "."
            whole = f"{option('decimal', _NAMES[_OTHER[mark]])} if it is {cell.replace(mark, '')}"
            decimals = f"{option('decimal', _NAMES[mark])} if it has decimals"
            raise ValueError(f"which is ambiguous: pass {whole}, or {decimals}")
        if _WHOLE.fullmatch(cell) or _PLAIN[mark].fullmatch(cell) or _SPACED[mark].fullmatch(cell):
            return float(re.sub(_GAP, "", cell).replace(",", "."))
        if _GROUPED[mark].fullmatch(cell):
            return float(cell.replace(_OTHER[mark], "").replace(",", "."))
        advice = f"fix it, or pass {option('decimal', _NAMES[_OTHER[mark]])} or {option('ignore')}"
        raise ValueError(f"but numbers here have a decimal {_NAMES[mark]}: {advice}")


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number with either decimal mark."""
    return bool(_ANY.fullmatch(_tidy(cell)))


def is_code(cell: str) -> bool:
    """Tell whether a cell is digits with a leading zero, which reading as a number would lose."""
    return bool(_CODE.fullmatch(cell.strip()))


def resembles_number(cell: str) -> bool:
    """Tell whether a cell is a number, or one with a unit, a currency or an accountant's sign."""
    if not _DIGIT_OR_INFINITY.search(cell):
        return False
    found = _DECORATED.fullmatch(cell.strip()) if len(cell) < TOO_LONG else None
    return bool(found and is_number(found[1])) or is_number(cell)


def _tidy(cell: str) -> str:
    return cell.strip() if cell.isascii() else cell.strip().translate(_LOOKALIKES)
