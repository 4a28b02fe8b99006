"""The picture of a model: a panel for each feature, under one legend."""

import contextlib
import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len

from streambin.core.method import Floats
from streambin.errors import log, needs_extra
from streambin.reports.binning_table import headline
from streambin.reports.layout import percent, plural, printable
from streambin.reports.summary import FeatureSummary, Summary

with needs_extra("plot"):
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    from streambin.reports import fonts, panel

MAX_PANELS = 60
# In inches: a panel, and within it the left, bottom, width and height of its two parts.
_WIDTH, _HEIGHT = 5.2, 3.75
_TOP, _BOTTOM = (0.5, 2.0, 4.15, 1.3), (0.5, 0.6, 4.15, 0.85)
_LINE = 0.2
NAME_WIDTH = 44
OWN_LAYOUT: Any = dict.fromkeys(["text.usetex", "figure.autolayout", "figure.constrained_layout.use"], False)
_GREY = "#b0b0b0"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_FEW = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#d55e00", "#f0e442"]


class Picture(Figure):
    """A figure that a notebook shows though pyplot, and so a window, knows nothing of it."""

    def _repr_png_(self) -> bytes:
        return self.render("png")

    def render(self, format: str) -> bytes:
        data = io.BytesIO()
        # Text in an SVG stays text, and the same model gives the same file.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "streambin"}):
            self.savefig(data, format=format, metadata={"Date": None} if format == "svg" else None)
        return data.getvalue()


def plot(summary: Summary) -> Picture:
    features = summary.features[:MAX_PANELS]
    names = [printable(feature.name, NAME_WIDTH) for feature in features]
    values = [str(value) for feature in features for one in feature.every_bin for value in one.values]
    values += [one.name or "" for feature in features for one in feature.bins]
    palette = _palette(summary, [*names, *values, headline(summary)])
    keys: list[tuple[Any, str]] = [
        *((Patch(color=color), label) for color, label in zip(palette.colors, palette.labels, strict=False)),
        (Line2D([], [], color=panel.INK, marker="|", linestyle=""), "centroid"),
        (Line2D([], [], color=panel.INK, dashes=(3, 2), linewidth=0.7), "cut point"),
    ]
    if summary.numeric_target:
        keys.append((Line2D([], [], **panel.DOT), "mean target ± std"))
    blank = page(headline(summary), keys, len(summary.features), (_TOP, _BOTTOM), _HEIGHT, palette.font)
    with blank as (figure, panels):
        for feature, name, (top, bottom) in zip(features, names, panels, strict=True):
            panel.draw(top, bottom, feature, _counts(feature, summary), palette)
            pooled = "pooled over all groups: " if summary.is_pooled(feature.name) else ""
            heading(top, name, pooled + _measures(feature), palette.font)
    return figure


@contextlib.contextmanager
def page(
    title: str,
    keys: list[tuple[Any, str]],
    n_features: int,
    parts: Sequence[tuple[float, float, float, float]],
    panel_height: float,
    font: dict[str, Any],
) -> Iterator[tuple[Picture, list[list[Axes]]]]:
    """Yield a figure with its title and legend, and the axes of each panel's `parts`."""
    n = min(n_features, MAX_PANELS)
    across = min(4, math.ceil(math.sqrt(n))) or 1
    down, width = math.ceil(n / across), across * _WIDTH
    longest = max(cell_len(label) for _, label in keys)
    per_line = max(1, int((width - 0.6) / (0.45 + 0.085 * longest)))
    height = 0.5 + _LINE * math.ceil(len(keys) / per_line) + down * panel_height
    if n_features > n:
        title += f"; the first {MAX_PANELS}"
    with matplotlib.rc_context(OWN_LAYOUT):
        figure = Picture(figsize=(width, height), dpi=110, facecolor="white")
        left = _TOP[0] / width
        figure.text(left, 1 - 0.3 / height, printable(title, 70 * across), size=9, **font)
        _legend(figure, keys, (left - 0.1 / width, 1 - 0.33 / height), per_line, font)
        corners = [(i % across * _WIDTH, (down - 1 - i // across) * panel_height) for i in range(n)]
        panels = [
            [
                figure.add_axes(((a + x) / width, (b + y) / height, w / width, h / height))
                for x, y, w, h in parts
            ]
            for a, b in corners
        ]
        yield figure, panels


def heading(axes: Axes, name: str, measures: str, font: dict[str, Any]) -> None:
    axes.set_title(name, loc="left", size=10.5, y=1, pad=16, color=panel.INK, **font)
    axes.annotate(
        measures, (0, 1), (0, 5.5), "axes fraction", "offset points", size=panel.SMALL, color=panel.FAINT
    )


def font(text: str) -> dict[str, Any]:
    """Return the settings that draw a user's text as it was typed."""
    return {"parse_math": False, "family": fonts.covering(printable(text))}


def render(report: Any, format: str, draw: Callable[[Any], Picture] = plot) -> bytes:
    """Return the picture as a file's bytes, with one note in place of a warning for each missing glyph."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing from")
        data = draw(report).render(format)
    if format != "svg" and any("Glyph" in str(warning.message) for warning in caught):
        log.warning("no installed font has every letter of the names: install one, or plot to an .svg file")
    return data


def _legend(
    figure: Figure, keys: list[tuple[Any, str]], corner: tuple[float, float], per_line: int, font: Any
) -> None:
    style: dict[str, Any] = {"frameon": False, "fontsize": 8.5, "handlelength": 1.2, "columnspacing": 1.2}
    # The labels come afterwards, since a legend drops those that start with an underscore.
    legend = figure.legend(
        [key for key, _ in keys],
        ["-"] * len(keys),
        loc="upper left",
        bbox_to_anchor=corner,
        ncols=per_line,
        **style,
    )
    for text, (_, label) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=label, **font)


def _palette(summary: Summary, names: list[str]) -> panel.Palette:
    """Give the commonest classes a colour each, and choose fonts for their labels and for `names`."""
    tab20, tab20b = (matplotlib.colormaps[name](range(20)).tolist() for name in ("tab20", "tab20b"))
    del tab20[14:16]  # grey is for the rest
    colors: list[Any] = [*tab20[::2], *tab20[1::2], *tab20b[::4], *tab20b[2::4]]
    if len(summary.classes) <= len(_FEW):
        colors = _FEW
    commonest = np.argsort(np.negative(summary.class_counts), kind="stable")[: len(colors)].tolist()
    shown = sorted(commonest)
    # Two classes keep their colours from one model to the next.
    order = shown if len(shown) == 2 else commonest
    colors = [*(colors[order.index(c)] for c in shown), _GREY if shown else _FEW[0]]
    labels = [printable(summary.classes[c], 24) for c in shown]
    bins = [one for feature in summary.features for one in feature.every_bin]
    if len(shown) < len(summary.classes):
        labels.append("other")
    elif shown and any(one.weight > sum(one.class_counts) * (1 + 1e-9) for one in bins):
        labels.append("no label")
    columns, classes = [summary.columns[c] for c in shown], [summary.classes[c] for c in shown]
    return panel.Palette(columns, colors, labels, font("".join(names + labels)), classes)


def _counts(feature: FeatureSummary, summary: Summary) -> Floats:
    """Return the counts of the bins in use, in the columns that the model and its centroids have."""
    bins = panel.in_use(feature)
    counts = np.zeros((len(bins), len(summary.classes) + 1))
    counts[:, [0, *summary.columns]] = [[one.weight, *one.class_counts] for one in bins]
    return counts


def _measures(feature: FeatureSummary) -> str:
    facts = [plural(len(feature.bins), "bin")]
    if feature.information is not None:
        facts.append(f"{feature.information:.3f} bits")
    if feature.iv is not None:
        facts.append(f"IV {feature.iv:.3f}")
    if feature.variance_explained is not None:
        facts.append(f"explains {percent(feature.variance_explained)}")
    facts.append("exact" if feature.exact else "estimated")
    if feature.unmet:
        facts.append("RULE NOT MET")
    return ", ".join(facts)
