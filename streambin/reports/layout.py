"""Reports as text, JSON and HTML. Users' names and labels stay text in each."""

import html
import json
import math
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import rich.table
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

_GAP = 2
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in emoji
# These classes keep a notebook from typesetting a name such as $x$.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


class Column(NamedTuple):
    header: str
    cells: Sequence[str]
    left: bool = False
    spare: bool = False
    """Whether a narrow terminal may do without it."""


class Section(NamedTuple):
    """A titled table with notes below. Every report is a list of these, its cells already worded."""

    title: str
    columns: Sequence[Column] = ()
    notes: Sequence[str] = ()


class ReportRows(list[dict[str, Any]]):
    """Rows that any data frame takes, and that print, and show in a notebook, as a report."""

    def __init__(self, rows: Iterable[dict[str, Any]], sections: Sequence[Section]) -> None:
        super().__init__(rows)
        self._sections = sections

    def __repr__(self) -> str:
        return as_text(self._sections)

    def _repr_html_(self) -> str:
        return as_html(self._sections)


def printable(value: object, most: int | None = None) -> str:
    """Return `value` as one line without control codes, its middle left out if it is wider than `most`."""
    text = str(value)
    if not text.isprintable():
        text = "".join(char if _is_harmless(char) else ascii(char)[1:-1] for char in text)
    if most is None or cell_len(text) <= most:
        return text
    half = (most - 3) // 2
    return f"{set_cell_size(text, half).rstrip()}...{set_cell_size(text[::-1], half).rstrip()[::-1]}"


def _is_harmless(char: str) -> bool:
    return char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Zs"


def plural(number: int, noun: str) -> str:
    if number != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}"


def percent(share: float | None) -> str:
    """Never round a share to nothing or to everything, since a pure bin is news."""
    if share is None:
        return "-"
    text = f"{share:.1%}"
    if text == "0.0%" and share > 1e-12:
        return "<0.1%"
    if text == "100.0%" and share < 1 - 1e-12:
        return ">99.9%"
    return text


def fixed(value: float | None, decimals: int = 3) -> str:
    return "-" if value is None else f"{value:z,.{decimals}f}"


def number(value: float, digits: int = 5) -> str:
    """Round to significant digits, but keep every digit before the point, as of a price or a timestamp."""
    if 10 ** min(digits, 15) <= abs(value) < 1e15:
        return f"{value:.0f}"
    return repr(float(f"{value:z.{digits}g}")).removesuffix(".0")


def as_text(sections: Iterable[Section], width: int | None = None) -> str:
    """Lay the sections out. Columns that do not fit in `width` continue below, so no figure is cut."""
    blocks = []
    for title, columns, notes in sections:
        tables = "\n\n".join(map(_grid, _fold(columns, width or math.inf))) if columns else ""
        blocks.append("\n".join(filter(None, [printable(title), tables, *map(printable, notes)])))
    return "\n\n".join(blocks)


def _fold(columns: Sequence[Column], width: float) -> list[list[Column]]:
    """Return the columns in parts that fit, each starting with the first column."""
    if _width(columns) <= width:
        return [list(columns)]
    first, *rest = (column for column in columns if not column.spare)
    parts = [[first]]
    for column in rest:
        if len(parts[-1]) > 1 and _width([*parts[-1], column]) > width:
            parts.append([first])
        parts[-1].append(column)
    return parts


def _width(columns: Sequence[Column]) -> int:
    return sum(max(map(cell_len, [one.header, *one.cells])) + _GAP for one in columns) - _GAP


def _grid(columns: Sequence[Column]) -> str:
    grid = rich.table.Table.grid(padding=(0, _GAP, 0, 0))
    for one in columns:
        grid.add_column(justify="left" if one.left else "right")
    grid.add_row(*(Text("\n".join(map(printable, [one.header, *one.cells]))) for one in columns))
    lines = Console(width=sys.maxsize).render_lines(grid, pad=False)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)


def as_json(data: Any) -> str:
    """Return ASCII, which no name can use to steer a terminal, with null for NaN and the infinities."""
    return json.dumps(msgspec.json.decode(msgspec.json.encode(data)), indent=2)


def as_html(sections: Iterable[Section]) -> str:
    parts = []
    for title, columns, notes in sections:
        head = _row("th", columns, [column.header for column in columns])
        rows = zip(*(column.cells for column in columns), strict=True)
        body = "".join(_row("td", columns, cells) for cells in rows)
        table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>" if columns else ""
        below = "".join(f"<p>{_escaped(note)}</p>" for note in notes)
        parts.append(f"<details open><summary><b>{_escaped(title)}</b></summary>{table}{below}</details>")
    return f'<div class="{_NO_MATH}">{"".join(parts)}</div>'


def _row(tag: str, columns: Sequence[Column], cells: Sequence[str]) -> str:
    tags = (
        f'<{tag} style="text-align:{"left" if column.left else "right"}">{_escaped(cell)}</{tag}>'
        for column, cell in zip(columns, cells, strict=True)
    )
    return f"<tr>{''.join(tags)}</tr>"


def _escaped(text: str) -> str:
    return html.escape(printable(text))
