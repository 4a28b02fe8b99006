"""The picture of two samples on the same bins: their shares above, and their outcomes below."""

import math
from typing import Any

import numpy as np

from streambin.errors import needs_extra
from streambin.reports.layout import printable
from streambin.reports.shift import Overlay, Pair

with needs_extra("plot"):
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from streambin.reports import plot
    from streambin.reports.panel import FAINT, SMALL, name_bars

_COLORS = ["#9a9a9a", "#0072b2", "#d55e00"]
# In inches, as in `plot`.
_ALONE = [(0.6, 1.0, 4.3, 1.6)]
_BOTH = [(0.6, 2.0, 4.3, 1.2), (0.6, 0.95, 4.3, 0.9)]


def draw(overlay: Overlay) -> plot.Picture:
    pairs = overlay.features[: plot.MAX_PANELS]
    names = [printable(pair.name, plot.NAME_WIDTH) for pair in pairs]
    font = plot.font("".join(names + [label for pair in pairs for label in pair.labels]))
    keys = [(Patch(color=color), label) for color, label in zip(_COLORS, overlay.legend, strict=False)]
    parts, height = (_BOTH, 3.75) if overlay.outcome else (_ALONE, 3.15)
    with plot.page(overlay.title, keys, len(overlay.features), parts, height, font) as (figure, panels):
        for pair, name, axes in zip(pairs, names, panels, strict=True):
            _panel(axes, pair, overlay.outcome, font)
            plot.heading(axes[0], name, pair.measures, font)
    return figure


def _panel(panel: list[Any], pair: Pair, outcome: str | None, font: dict[str, Any]) -> None:
    shares = np.array([sample.shares for sample in pair.samples])
    used = np.flatnonzero(shares.any(axis=0) | (np.arange(len(pair.labels)) < pair.ordered))
    centres, width = (np.arange(len(used)) + 0.5) / len(used), 0.8 / max(len(used), 3) / len(shares)
    for k, (sample, color) in enumerate(zip(pair.samples, _COLORS, strict=False)):
        panel[0].bar(centres + (k + 0.5 - len(shares) / 2) * width, shares[k, used], width, color=color)
        if outcome and sample.outcomes:
            line = [math.nan if sample.outcomes[b] is None else sample.outcomes[b] for b in used]
            panel[1].plot(centres[: pair.ordered], line[: pair.ordered], color=color, linewidth=1.2)
            panel[1].plot(centres, line, "o", color=color, markersize=3.5, clip_on=False)
    for axes, label in zip(panel, ("share", outcome), strict=False):
        axes.set(xlim=(0, 1), xticks=[], axisbelow=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=SMALL, length=2, pad=1.5)
        axes.grid(axis="y", color="#e6e6e6", linewidth=0.6)
        axes.set_ylabel(label, size=SMALL, color=FAINT, labelpad=2)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
        axes.yaxis.get_offset_text().set_size(SMALL)
        if label != "mean target":
            axes.set_ylim(0, None)
            axes.yaxis.set_major_formatter(PercentFormatter(1, None if axes.get_ylim()[1] < 0.05 else 0))
    name_bars(panel[-1], centres, [pair.labels[b] for b in used], font)
