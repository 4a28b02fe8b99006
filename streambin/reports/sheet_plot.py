"""The picture of a sheet: a line for each bin, with its share, its outcome and its points side by side."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streambin.errors import needs_extra
from streambin.reports import wording
from streambin.reports.layout import printable
from streambin.reports.sheets import Sheet

with needs_extra("plot"):
    import matplotlib
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from streambin.reports import plot
    from streambin.reports.panel import FAINT, INK

COLORS = {"then": "#9a9a9a", "now": "#0072b2"}
WIDTH, TEXT = 7.6, 8  # inches, and points
_POINTS = "#e69f00"
# In inches: the room for the bins' names, between two parts, for one bin, for the headings and for a name.
_NAMES, _GAP, _LINE, _MARGIN, _TITLE = 1.7, 0.3, 0.19, 0.25, 0.35
_NAME_WIDTH = 26
_MOST_LINES = 40


def draw(sheets: Sequence[Sheet], *, titled: bool = True) -> plot.Picture:
    sheets = sheets[: plot.MAX_PANELS]
    heights = [_LINE * min(len(one.used) + 0.5, _MOST_LINES) for one in sheets]
    above = _MARGIN + (_TITLE if titled else 0.0)
    whole = sum(heights) + len(sheets) * (above + _MARGIN) or 1.0
    with matplotlib.rc_context(plot.OWN_LAYOUT):
        figure, top = plot.Picture(figsize=(WIDTH, whole), dpi=110, facecolor="white"), whole
        for sheet, height in zip(sheets, heights, strict=True):
            if titled:
                name = printable(sheet.feature.name, plot.NAME_WIDTH)
                figure.text(0.01, (top - _TITLE) / whole, name, size=10.5, color=INK, **plot.font(name))
            top -= above + height
            _parts(figure, sheet, top / whole, height / whole)
            top -= _MARGIN
    return figure


def _parts(figure: plot.Picture, sheet: Sheet, bottom: float, height: float) -> None:
    drawers = [_shares]
    if sheet.outcome:
        drawers.append(_outcomes)
    if sheet.points is not None and sheet.points.shape[1] == 1:
        drawers.append(_points)
    width, used = (WIDTH - _NAMES) / len(drawers), sheet.used
    for k, drawer in enumerate(drawers):
        axes = figure.add_axes(((_NAMES + k * width) / WIDTH, bottom, (width - _GAP) / WIDTH, height))
        axes.set(ylim=(len(used) - 0.4, -0.6), yticks=[])
        style(axes, "x")
        axes.set_title(drawer(axes, sheet), loc="left", size=TEXT, color=FAINT, pad=4)
        if not k:
            labels, step = wording.labels(sheet.feature, _NAME_WIDTH, 4), math.ceil(len(used) / _MOST_LINES)
            names = [printable(labels[b], _NAME_WIDTH) for b in used[::step]]
            axes.set_yticks(range(0, len(used), step), names, **plot.font("".join(names)))


def style(axes: Any, grid: str) -> None:
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(labelsize=TEXT, length=2, pad=2, color=FAINT, labelcolor=INK)
    axes.grid(axis=grid, color="#e6e6e6", linewidth=0.6)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    axes.xaxis.get_offset_text().set_size(TEXT)


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(PercentFormatter(1, None if max(axis.get_view_interval()) < 0.05 else 0))


def _color(sheet: Sheet, side: str) -> str:
    return COLORS[side if len(sheet.samples) > 1 else "now"]


def _shares(axes: Any, sheet: Sheet) -> str:
    used, thickness = sheet.used, 0.76 / len(sheet.samples)
    for k, (side, sample) in enumerate(sheet.samples.items()):
        places = np.arange(len(used)) + (k + 0.5 - len(sheet.samples) / 2) * thickness
        axes.barh(places, [sample.shares[b] for b in used], thickness, color=_color(sheet, side))
    axes.set_xlim(0, None)
    in_percent(axes.xaxis)
    return "share (grey then, blue now)" if len(sheet.samples) > 1 else "share"


def _outcomes(axes: Any, sheet: Sheet) -> str:
    used, n = sheet.used, len(sheet.feature.bins)
    for side, sample in sheet.samples.items():
        values, color = np.array([sample.outcomes[b] for b in used], dtype=float), _color(sheet, side)
        axes.plot(values[:n], range(n), color=color, linewidth=1.2)
        axes.plot(values, range(len(used)), "o", color=color, markersize=3.5, clip_on=False)
    if not sheet.summary.numeric_target:
        axes.set_xlim(0, min(1.0, axes.get_xlim()[1]))
        in_percent(axes.xaxis)
    return sheet.outcome or ""


def _points(axes: Any, sheet: Sheet) -> str:
    values = sheet.points[sheet.used, 0]
    axes.barh(range(len(values)), values, 0.76, color=_POINTS)
    axes.axvline(0, color=FAINT, linewidth=0.8)
    axes.spines["left"].set_visible(False)
    return "points"
