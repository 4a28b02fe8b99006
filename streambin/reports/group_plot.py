"""The picture of all groups: for each feature, every group's cut points, in the order of their medians."""

from typing import Any

import numpy as np

from streambin.errors import needs_extra
from streambin.reports import group_table, wording
from streambin.reports.group_summary import GroupedFeature, GroupSummary
from streambin.reports.layout import plural, printable

with needs_extra("plot"):
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator

    from streambin.reports import plot
    from streambin.reports.panel import FAINT, INK, SMALL

_CUT, _MEDIAN, _OUTLIER = "#0072b2", "#b0b0b0", "#d55e00"
_PARTS, _HEIGHT = [(0.7, 0.55, 4.2, 2.4)], 3.5  # in inches, as in `plot`
_POOLED: dict[str, Any] = {"color": INK, "dashes": (3, 2), "linewidth": 0.7}
_MANY_DOTS = 2000  # More are drawn as an image, which keeps an SVG small.
_NAMED = 3


def draw(summary: GroupSummary) -> plot.Picture:
    features = summary.features[: plot.MAX_PANELS]
    names = [printable(one.name, plot.NAME_WIDTH) for one in features]
    named = [wording.key(one.key) for feature in features for one in feature.outliers[:_NAMED]]
    title = group_table.headline(summary)
    font = plot.font("".join([title, *names, *named]))
    dots = {_CUT: "a group's cut point", _MEDIAN: "its median", _OUTLIER: "it stands out"}
    keys = [(Line2D([], [], color=color, marker=".", linestyle=""), label) for color, label in dots.items()]
    keys.append((Line2D([], [], **_POOLED), "pooled, if young"))
    with plot.page(title, keys, len(summary.features), _PARTS, _HEIGHT, font) as (figure, panels):
        for feature, name, (axes,) in zip(features, names, panels, strict=True):
            if feature.pooled.categorical:
                _sizes(axes, feature)
            else:
                _cut_points(axes, feature, font)
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=SMALL, length=2, pad=1.5)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            own = len(feature.cut_points)
            facts = f"{plural(own, 'group')} with own bins, {len(summary.groups) - own:,} with pooled bins"
            plot.heading(axes, name, facts, font)
    return figure


def _sizes(axes: Any, feature: GroupedFeature) -> None:
    """Categories have no cut points, so show how many groups have each number of bins."""
    axes.bar(list(feature.n_bins), list(feature.n_bins.values()), color=_CUT)
    axes.set_xlabel("bins", size=SMALL, color=FAINT)
    axes.set_ylabel("groups", size=SMALL, color=FAINT)


def _cut_points(axes: Any, feature: GroupedFeature, font: dict[str, Any]) -> None:
    ranks = {
        key: rank for rank, key in enumerate(sorted(feature.medians, key=feature.medians.__getitem__), 1)
    }
    size = float(np.clip(60 / np.sqrt(len(ranks) or 1), 1.5, 7))

    def dots(pairs: list[tuple[int, float]], color: str, size: float) -> None:
        x, y = np.array(pairs).reshape(-1, 2).T
        axes.plot(x, y, ".", color=color, markersize=size, markeredgewidth=0, rasterized=len(x) > _MANY_DOTS)

    dots([(rank, feature.medians[key]) for key, rank in ranks.items()], _MEDIAN, size)
    dots([(rank, cut) for key, rank in ranks.items() for cut in feature.cut_points[key]], _CUT, size)
    dots(
        [(ranks[one.key], y) for one in feature.outliers for y in (*one.cut_points, one.median)], _OUTLIER, 7
    )
    for cut in feature.pooled.cut_points:
        axes.axhline(cut, **_POOLED)
    for one in feature.outliers[:_NAMED]:
        is_left = 2 * ranks[one.key] <= len(ranks)
        place = {"xytext": (4 if is_left else -4, 2), "textcoords": "offset points", "size": SMALL}
        at = ranks[one.key], max([one.median, *one.cut_points])
        axes.annotate(
            wording.key(one.key), at, ha="left" if is_left else "right", color=_OUTLIER, **place, **font
        )
    axes.set_xlabel("groups, in the order of their medians", size=SMALL, color=FAINT)
