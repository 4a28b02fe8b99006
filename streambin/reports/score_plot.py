"""The pictures of a score: how it ranks, how it is calibrated, and how it fares by month."""

from typing import Any

import numpy as np

from streambin.core.method import Floats
from streambin.errors import needs_extra
from streambin.reports.score_table import Score
from streambin.scorecard.score_tally import EXPECTED, UNLABELLED

with needs_extra("plot"):
    import matplotlib

    from streambin.reports import plot
    from streambin.reports.panel import FAINT, INK
    from streambin.reports.sheet_plot import COLORS, TEXT, WIDTH, in_percent, style

_GUIDE: dict[str, Any] = {"color": FAINT, "dashes": (3, 2), "linewidth": 0.7}
_MOST_MONTHS = 6  # that are named on an axis


def _three(titles: list[str]) -> tuple[plot.Picture, list[Any]]:
    figure = plot.Picture(figsize=(WIDTH, 2.6), dpi=110, facecolor="white")
    parts = [figure.add_axes((0.075 + k * 0.33, 0.18, 0.245, 0.71)) for k in range(len(titles))]
    for axes, title in zip(parts, titles, strict=True):
        style(axes, "both")
        axes.set_title(title, loc="left", size=TEXT + 1, color=INK)
    return figure, parts


def _label(axes: Any, across: str, up: str) -> None:
    axes.set_xlabel(across, size=TEXT, color=FAINT, labelpad=2)
    axes.set_ylabel(up, size=TEXT, color=FAINT, labelpad=1)
    in_percent(axes.xaxis)
    in_percent(axes.yaxis)


def curves(score: Score, cells: dict[str, Floats]) -> plot.Picture:
    """Draw the samples that have `cells`, which are those of `ScoreCheck.curves`."""
    with matplotlib.rc_context(plot.OWN_LAYOUT):
        figure, (roc, ks, calibration) = _three(["ROC curve", "KS curve", "Calibration by band"])
        for side, table in cells.items():
            # From the highest prediction down: the share so far of all rows, of the others and of the events.
            weights = np.column_stack([table[:, :EXPECTED].sum(axis=1), table[:, :UNLABELLED]])[::-1]
            rows, others, events = np.vstack([np.zeros(3), weights.cumsum(axis=0) / weights.sum(axis=0)]).T
            line = {"color": COLORS[side if len(cells) > 1 else "now"], "linewidth": 1.4}
            name = f"{side}: " if score["now"] else ""
            roc.plot(others, events, label=f"{name}Gini {score[side]['gini']:z.2f}", **line)
            ks.plot(rows, events - others, label=f"{name}KS {score[side]['ks']:.2f}", **line)
            rates = [
                [band[f"{key}_{side}"] for band in score["bands"]] for key in ("predicted", "event_rate")
            ]
            calibration.plot(*np.array(rates, dtype=float), "o-", markersize=3.5, **line)
        roc.plot([0, 1], [0, 1], **_GUIDE)
        roc.set(xlim=(0, 1), ylim=(0, 1))
        ks.set(xlim=(0, 1), ylim=(min(0.0, ks.dataLim.y0), 1))
        most = min(1.0, 1.05 * max(calibration.dataLim.max))
        calibration.plot([0, most], [0, most], **_GUIDE)
        calibration.set(xlim=(0, most), ylim=(0, most))
        _label(roc, "other rows flagged", "events flagged")
        _label(ks, "rows flagged, the likeliest first", "events less other rows flagged")
        _label(calibration, "predicted", "event rate")
        _legend(roc, "lower right")
        _legend(ks, "upper right")
    return figure


def _legend(axes: Any, place: str) -> None:
    axes.legend(loc=place, fontsize=TEXT, frameon=False, handlelength=1.2, borderaxespad=0.1)


def months(score: Score) -> plot.Picture:
    dated = [one for one in score["months"] if one["month"]]
    places = np.array([one["month"] for one in dated], "datetime64[M]").astype(np.int64)

    def line(axes: Any, key: str, **more: Any) -> None:
        values = np.array([one[key] for one in dated], dtype=float)
        axes.plot(places, values, "o-", markersize=3, linewidth=1.2, **{"color": COLORS["now"]} | more)

    with matplotlib.rc_context(plot.OWN_LAYOUT):
        has_psi = score["now"]["psi"] is not None
        figure, parts = _three(["Gini", "Event rate", *(["PSI"] if has_psi else [])])
        line(parts[0], "gini")
        if score["then"]:
            parts[0].axhline(score["then"]["gini"], label="at the fit", **_GUIDE)
            _legend(parts[0], "best")
        parts[0].set_ylim(min(0.0, parts[0].get_ylim()[0]), 1)
        line(parts[1], "predicted", color="#e69f00", label="predicted")
        line(parts[1], "event_rate", label="actual")
        _legend(parts[1], "best")
        if has_psi:
            line(parts[2], "psi")
        for axes in parts[1:]:
            axes.set_ylim(0, max(1.15 * axes.get_ylim()[1], 0.1 if axes is not parts[1] else 0.0))
        in_percent(parts[1].yaxis)
        ticks = np.arange(places[0], places[-1] + 1, (places[-1] - places[0]) // _MOST_MONTHS + 1)
        for axes in parts:
            axes.set_xlim(places[0] - 0.5, places[-1] + 0.5)
            axes.set_xticks(ticks, ticks.astype("datetime64[M]").astype(str), rotation=30, ha="right")
    return figure
