"""One feature's part of the plot: its distribution above, and its bins side by side below."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from rich.cells import cell_len

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.reports import wording
from streambin.reports.axis import CELLS, Axis
from streambin.reports.distribution import Distribution
from streambin.reports.layout import number, printable
from streambin.reports.summary import BinSummary, FeatureSummary

INK, FAINT, BAND = "#222222", "#666666", "#ececec"
_PALE = "#c4e3f5"
SMALL = 7.5
DOT: dict[str, Any] = {
    "marker": "o",
    "color": INK,
    "markerfacecolor": "white",
    "markersize": 3.5,
    "linewidth": 0,
}
# A bar this many times as tall as the others is cut short, or it would flatten them.
_SPIKE = 3.0
_LABELLED_BINS = 18
_KNOWN_BY_COLOR = 7
_MOST_CATEGORIES = 96  # bars in a panel
_LETTERS = 60  # across a panel


class Palette(NamedTuple):
    """The layers of a bar: the columns of counts that get a colour of their own, then all other weight."""

    columns: list[int]
    colors: list[Any]
    labels: list[str]
    font: dict[str, Any]
    """The settings that draw a user's text as it was typed."""
    classes: list[Name]

    def layers(self, counts: Floats) -> Floats:
        own = counts[:, self.columns]
        return np.column_stack([own, counts[:, 0] - own.sum(axis=1)]).clip(min=0)


def in_use(feature: FeatureSummary) -> list[BinSummary]:
    return [one for one in feature.every_bin if one.id >= 0 or one.weight]


def name_bars(axes: Axes, places: Any, labels: list[str], font: dict[str, Any], most: int = 24) -> None:
    """Label bars, aslant where they are crowded, and leave some out where there are more than `most`."""
    step = math.ceil(len(labels) / most) or 1
    axes.set_xticks(list(places)[::step], labels[::step], **_slant(labels, len(labels), step), **font)


def _slant(labels: list[str], n_bars: int, step: int) -> dict[str, Any]:
    """Return the settings that tilt the labels, if with one at every `step` bars they would touch."""
    widest = max((cell_len(label) + 1 for label in labels), default=0)
    if n_bars * widest > _LETTERS * step:
        return {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    return {}


def draw(top: Axes, bottom: Axes, feature: FeatureSummary, counts: Floats, palette: Palette) -> None:
    """Draw a feature, whose bins in use hold `counts`."""
    for axes in (top, bottom):
        axes.set(xlim=(0, 1), ylim=(0, 1), facecolor="none")
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=SMALL, length=2, pad=1.5, colors=INK)
    slots = np.linspace(0, 1, len(counts) + 1)
    _bins(bottom, feature, slots, palette.layers(counts), palette)
    if feature.categorical:
        _categories(top, bottom, feature, slots, palette)
        return
    if not len(feature.distribution.means):
        top.set(xticks=[], yticks=[])
        top.text(0.5, 0.5, "no finite value", ha="center", color=FAINT)
        return
    axis = Axis(feature.distribution)
    edges = np.array([0, *axis.places(np.array(feature.cut_points)), 1])
    _bands(top, bottom, edges, slots)
    _histogram(top, feature, axis, palette)
    top.vlines(edges[1:-1], 0, 1, colors=INK, linewidths=0.7, linestyles=(0, (3, 2)))
    centroids = axis.places(feature.distribution.means)
    top.plot(centroids, 0 * centroids + 1, "|", color=INK, markersize=5, markeredgewidth=0.6, clip_on=False)
    top.set_xticks(*axis.ticks())
    if axis.compressed:
        top.text(1, 1.06, "compressed tails", ha="right", size=SMALL, color=FAINT, style="italic")


def _bands(top: Axes, bottom: Axes, edges: Floats, slots: Floats) -> None:
    """Shade every other bin, from its stretch of the distribution down to its bar."""
    above, below = top.get_position(), bottom.get_position()
    floor = (below.y1 - above.y0) / above.height
    bands = [
        [(a, 1), (b, 1), (b, 0), (d, floor), (c, floor), (a, 0)]
        for a, b, c, d in list(zip(edges, edges[1:], slots, slots[1:], strict=False))[::2]
    ]
    top.add_collection(PolyCollection(bands, facecolors=BAND, zorder=0, clip_on=False), autolim=False)


def _cells(distribution: Distribution, axis: Axis) -> tuple[Floats, float, Floats]:
    """Return the centres of the histogram's bars, their width and their counts."""
    places, width, start = axis.places(distribution.means), 1 / CELLS, 0.0
    points = places[distribution.points & (places > 0) & (places < 1)]
    step = float(np.diff(points).min(initial=1))
    if distribution.points.all() and step > width / 2:  # a bar for each value
        width = 0.8 * min(step, 0.08)
        centres, at = np.unique(places.clip(width / 2, 1 - width / 2), return_inverse=True)
        counts = np.zeros((len(centres), distribution.counts.shape[1]))
        np.add.at(counts, at, distribution.counts)
        return centres, width, counts
    if width / 8 < step < 2 * width and not axis.compressed:
        # Whole numbers would fall now one and now two to a bar, and draw a comb.
        width = step * max(1, round(width / step))
        start = (points[0] - step / 2) % width - width
    edges = np.arange(start, 1 + width, width, dtype=np.float64)
    edges = edges[(edges > -width / 2) & (edges < 1 + width / 2)]
    below = distribution.below(axis.values(edges[1:-1]))
    counts = np.diff(np.vstack([0 * below[0], below, distribution.counts.sum(axis=0)]), axis=0)
    return edges[1:] - width / 2, width, counts


def _categories(top: Axes, bottom: Axes, feature: FeatureSummary, slots: Floats, palette: Palette) -> None:
    """Draw a bar for each category that is in a group, in the order of the groups, the commonest first.

    Where they are too many to see, each group shows only its commonest.
    """
    group = {value: b for b, one in enumerate(feature.bins) for value in one.values}
    held = [(group[one.category], one) for one in feature.categories if one.category in group]
    held.sort(key=lambda pair: (pair[0], -pair[1].weight))
    if len(held) > _MOST_CATEGORIES:
        each = max(1, _MOST_CATEGORIES // len(feature.bins))
        groups = itertools.groupby(held, key=lambda pair: pair[0])
        held = [pair for _, members in groups for pair in itertools.islice(members, each)]
    if not held:
        top.set(xticks=[], yticks=[])
        top.text(0.5, 0.5, "no frequent category", ha="center", color=FAINT)
        return
    edges = np.searchsorted([b for b, _ in held], range(len(feature.bins) + 1)) / len(held)
    _bands(top, bottom, edges, slots)
    counts = np.array([[one.weight, *(one.class_counts[c] for c in palette.classes)] for _, one in held])
    layers = palette._replace(columns=list(range(1, counts.shape[1]))).layers(counts)
    centres = (np.arange(len(held)) + 0.5) / len(held)
    _bars(top, centres, 0.8 / max(len(held), 4), layers / _weight(feature), palette)
    top.vlines(edges[1:-1], 0, 1, colors=INK, linewidths=0.7, linestyles=(0, (3, 2)))
    room = max(13, _LETTERS // len(held) - 1)
    name_bars(top, centres, [printable(one.category, room) for _, one in held], palette.font)
    top.tick_params(axis="x", labelsize=SMALL if len(held) <= 8 else SMALL - 1)


def _weight(feature: FeatureSummary) -> float:
    return sum(one.weight for one in feature.every_bin) or 1.0


def _histogram(axes: Axes, feature: FeatureSummary, axis: Axis, palette: Palette) -> None:
    centres, width, counts = _cells(feature.distribution, axis)
    _bars(axes, centres, width, palette.layers(counts) / _weight(feature), palette)


def _bars(axes: Axes, centres: Floats, width: float, layers: Floats, palette: Palette) -> None:
    """Draw `layers`, of shape (bars, colours). A lone spike is cut short, and labelled with its share."""
    shares = layers.sum(axis=1)
    second, tallest = np.sort([0.0, *shares])[-2:]
    spike = np.count_nonzero(shares) > 3 and tallest > _SPIKE * second > 0
    ceiling = (1.5 * second if spike else tallest) or 1.0
    _stack(axes, centres, width, 0.92 * layers / np.maximum(shares, ceiling)[:, None], palette)
    if not spike:
        axes.set_yticks([0, 0.92], ["0", _whole(tallest)])
    else:
        axes.set_yticks([0, 0.92 * (second / ceiling)], ["0", _whole(second)])
        at = centres[shares.argmax()]
        width = min(width, width / 2 + 0.01)
        axes.plot([at - width, at + width], [0.76, 0.8], color="white", linewidth=2)
        side, shift = ("left", width) if at < 0.5 else ("right", -width)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(at + shift, 0.84, _whole(tallest), ha=side, size=SMALL, color=INK, bbox=box)


def _bins(axes: Axes, feature: FeatureSummary, slots: Floats, layers: Floats, palette: Palette) -> None:
    bins = in_use(feature)
    centres, width = (slots[:-1] + slots[1:]) / 2, slots[1]
    totals = layers.sum(axis=1, keepdims=True)
    # Without classes there is no mix to show, so a bar's height is its share.
    scale = totals if palette.columns else totals.max()
    faded = palette if feature.mean_target is None else palette._replace(colors=[_PALE])
    _stack(axes, centres, 0.92 * width, layers / np.where(scale > 0, scale, 1), faded)
    axes.set_yticks([])
    axes.set_ylabel("class mix" if palette.columns else "share", size=SMALL, color=FAINT)
    step, digits = math.ceil(len(bins) / _LABELLED_BINS), feature.digits(3)
    size = SMALL if len(bins) <= 12 else SMALL - 1.5
    for at, one in list(zip(centres, bins, strict=True))[::step]:
        axes.text(at, 1.03, _whole(one.share), ha="center", size=size, color=INK)
    ticks = [(at, number(cut, digits)) for at, cut in zip(slots[1:], feature.cut_points, strict=False)]
    room = max(14, _LETTERS // len(bins) - 1)
    labels = dict(zip((one.id for one in feature.every_bin), wording.labels(feature, room), strict=True))
    named = [(at, labels[one.id]) for at, one in zip(centres, bins, strict=True) if one.kind != "interval"]
    ticks = ticks[::step] + named
    texts = [label for _, label in ticks]
    axes.set_xticks([at for at, _ in ticks], texts, **_slant(texts, len(bins), step), **palette.font)
    if feature.iv and np.count_nonzero(totals) > 1:
        _evidence(axes, centres, np.array([one.woe for one in bins]), len(feature.bins))
    if feature.mean_target is not None:
        _targets(axes, centres, feature)
    if len(palette.columns) > _KNOWN_BY_COLOR:
        _majorities(axes, centres, layers, palette)


def _majorities(axes: Axes, centres: Floats, layers: Floats, palette: Palette) -> None:
    """Name each bin's leading class inside its bar, where there is room."""
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.75, "pad": 0.8}
    for at, row in zip(centres, layers, strict=True):
        k = int(row[:-1].argmax())
        if row[k] > row.sum() / 8 and (cell_len(palette.labels[k]) + 1) * len(centres) <= _LETTERS:
            middle = (row[:k].sum() + row[k] / 2) / row.sum()
            axes.text(
                at,
                middle,
                palette.labels[k],
                ha="center",
                va="center",
                size=SMALL - 1,
                bbox=box,
                **palette.font,
            )


def _evidence(axes: Axes, centres: Floats, woe: Floats, joined: int) -> None:
    """Draw the weight of evidence over the bars, the bins that have no order apart from the line."""
    reach = abs(woe).max()
    heights = 0.5 + 0.42 * woe / reach
    axes.plot(centres[:joined], heights[:joined], color=INK, linewidth=1.1)
    axes.plot(centres, heights, "o", color="white", markeredgecolor=INK, markersize=3.5)
    for height, label in ((0.08, f"{-reach:.2g}"), (0.5, "WoE 0"), (0.92, f"+{reach:.2g}")):
        axes.text(1.01, height, label, va="center", size=SMALL, color=INK)


def _targets(axes: Axes, centres: Floats, feature: FeatureSummary) -> None:
    """Draw each bin's mean target over the bars, with a standard deviation either way."""
    means, stds = np.array([(one.mean_target, one.std_target) for one in in_use(feature)], dtype=float).T
    low, high, joined = np.nanmin(means - stds), np.nanmax(means + stds), len(feature.bins)
    scale = 0.84 / (high - low) if high > low else 0.0
    heights = 0.5 + (means - (low + high) / 2) * scale
    axes.vlines(centres, heights - stds * scale, heights + stds * scale, colors=FAINT, linewidths=0.7)
    axes.plot(centres[:joined], heights[:joined], color=INK, linewidth=1.1)
    axes.plot(centres, heights, **DOT)
    marks = {0.08: low, 0.5: (low + high) / 2, 0.92: high} if scale else {0.5: low}
    for height, value in marks.items():
        text = wording.target(value, feature.std_target, 2)
        axes.text(1.01, height, text, va="center", size=SMALL, color=INK)


def _stack(axes: Axes, centres: Floats, width: float, layers: Floats, palette: Palette) -> None:
    """Draw stacked bars as one collection, since thousands of separate ones are slow."""
    bar, layer = np.nonzero(layers > 1e-9)
    high = layers.cumsum(axis=1)[bar, layer]
    low, left, right = high - layers[bar, layer], centres[bar] - width / 2, centres[bar] + width / 2
    corners = np.stack([left, low, right, low, right, high, left, high], axis=1).reshape(-1, 4, 2)
    colors = [palette.colors[k] for k in layer]
    axes.add_collection(
        PolyCollection(list(corners), facecolors=colors, linewidths=0, snap=True), autolim=False
    )


def _whole(share: float) -> str:
    if 0 < share < 0.005:
        return "<1%"
    if 0.995 < share < 1 - 1e-9:
        return ">99%"
    return f"{share:.0%}"
