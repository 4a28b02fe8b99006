"""The findings about a score as tables, with a sentence for each thing that a reader must not miss."""

import itertools
import math
from typing import Any

from streambin.reports import shift, wording
from streambin.reports.layout import Column, Section, fixed, percent, plural, printable

Score = dict[str, Any]
"""What `ScoreCheck.plain` returns, or one sample's figures in it."""
_MARGIN = 1.96  # standard errors, for 95%
_SURELY = 3.0  # standard errors: an alarm is for more than the one healthy sample in twenty
_SIDES = "then", "now"


def sections(score: Score | None) -> list[Section]:
    if score is None:
        return []
    return [figures(score), *by_month(score), *bands(score)]


def figures(score: Score, *, with_findings: bool = True) -> Section:
    samples = {side: score[side] for side in _SIDES if score[side]}
    if not score["now"]:
        samples = {"at the fit": samples["then"]} if samples else {}
    title = f"The score, which predicts the label {_event(score)}"
    return Section(
        title, _columns("", samples), (findings(score) if with_findings else []) + _legend(score, samples)
    )


def by_month(score: Score) -> list[Section]:
    months = {one["month"] or "no time": one for one in score["months"]}
    if not months:
        return []
    notes = []
    if any(one["gini"] is None for one in months.values()) and score["now"]["gini"] is not None:
        notes.append("a month has a Gini only if its labels include both the event and another class")
    return [Section("The score by month", _columns("month", months), notes)]


def _event(score: Score) -> str:
    return printable(repr(score["event"]), wording.LABEL_WIDTH)


def _columns(header: str, samples: dict[str, Score]) -> list[Column]:
    def column(header: str, key: str, worded: Any, left: bool = False) -> list[Column]:
        values = [one[key] for one in samples.values()]
        return [Column(header, list(map(worded, values)), left)] if set(values) - {None} else []

    if not samples:
        return []
    return [
        Column(header, list(samples), left=True),
        *column("rows", "n_rows", "{:,}".format),
        *column("Gini", "gini", fixed),
        *column("give or take", "gini_error", lambda error: fixed(error and _MARGIN * error)),
        *column("KS", "ks", fixed),
        *column("predicted", "predicted", wording.rate),
        *column("event rate", "event_rate", wording.rate),
        *column("PSI", "psi", lambda psi: fixed(psi, 4)),
        *column("shift", "psi", shift.verdict, left=True),
    ]


def why_no_gini(score: Score) -> str | None:
    """Say why the Gini of the new rows is unknown, or is that of only some of their labels."""
    now = score["now"]
    if unknown := score["unknown_labels"]:
        rows, labels = plural(score["n_unknown"], "row"), wording.listed(list(map(repr, unknown)), 5)
        return f"the model has never learned the label of {rows}: {labels}"
    if now["event_rate"] is None:
        return "the new rows have no labels"
    if now["gini"] is None:
        return f"{'every' if now['event_rate'] else 'no'} labelled row has the label {_event(score)}"
    return None


def findings(score: Score) -> list[str]:
    then, now, found = score["then"], score["now"], []
    if now is None:
        return []
    if score["without"]:
        found.append(f"The new rows were scored WITHOUT {wording.listed(score['without'])}.")
    if now["gini"] is None:
        found.append(f"There is NO GINI, because {why_no_gini(score)}.")
    else:
        found.append(_of_ranking(then, now))
        if score["unknown_labels"]:
            found.append(f"Some labels are LEFT OUT, because {why_no_gini(score)}.")
    if now["event_rate"] is not None:
        # The predictions rest on a sample too.
        error = now["predicted_error"] * math.sqrt(1 + now["n_rows"] / then["n_rows"] if then else 1)
        if abs(gap := now["event_rate"] - now["predicted"]) > _SURELY * error:
            predicted, actual = wording.rate(now["predicted"]), wording.rate(now["event_rate"])
            rates = f"{predicted} on average, but the event rate is {actual}"
            found.append(f"Its predictions are TOO {'LOW' if gap > 0 else 'HIGH'}: {rates}.")
    if now["psi"] is not None and now["psi"] >= shift.MODERATE:
        found.append(f"The scores have SHIFTED since the fit: their PSI is {now['psi']:.2f}.")
    return found


def _of_ranking(then: Score | None, now: Score) -> str:
    gini, error = now["gini"], now["gini_error"]
    figures = f"its Gini is {gini:z.2f}" + (f", and was {then['gini']:z.2f} at the fit" if then else "")
    events = min(now["event_rate"], 1 - now["event_rate"]) * min(now["labelled"], now["n_rows"])
    has_fallen = then and then["gini"] - gini > _SURELY * math.hypot(error, then["gini_error"])
    if events < 10:  # The standard error is itself unsure.
        return f"There are too few rows of the rarer class to judge the score: {figures}."
    if gini < -_SURELY * error:
        return f"The score ranks the rows THE WRONG WAY ROUND: {figures}."
    if gini <= _SURELY * error and (has_fallen or _SURELY * error < 0.2):
        return f"The score ranks the rows NO BETTER THAN CHANCE: {figures}."
    if has_fallen:
        return f"The score ranks the rows WORSE THAN IT DID: {figures}."
    if gini <= _SURELY * error:
        return f"There are too few labelled rows to judge the score: {figures}."
    return f"The score ranks the rows better than chance: {figures}."


def _legend(score: Score, samples: dict[str, Score]) -> list[str]:
    notes = []
    if score["then"] is None:
        notes.append("there are no figures from training: only a fit or a recount of a scorecard saves them")
    elif score["changed_since"]:
        notes.append("then: the card as it was fitted; its points have changed since")
    elif score["now"]:
        notes.append("then: the rows that the card was fitted to, on which it looks a little too good")
    if any(one["gini"] is not None for one in samples.values()):
        notes.append("Gini and KS: 0 for a score that guesses, and 1 for a perfect one")
        notes.append("give or take: the Gini's margin of error, at 95% confidence")
    return notes


def bands(score: Score) -> list[Section]:
    if not (found := score["bands"]):
        return []
    columns = [Column("prediction", _band_names(found), left=True)]
    if found[0]["least_points"] is not None:
        columns.append(Column("points from", [fixed(one["least_points"], 1) for one in found]))
    sides = [side for side in _SIDES if found[0][f"share_{side}"] is not None]
    for side in sides:
        suffix = f" {side}" if len(sides) > 1 else ""
        columns.append(Column(f"share{suffix}", [percent(one[f"share_{side}"]) for one in found]))
        if side == "now":
            columns.append(
                Column(f"count{suffix}", [wording.count(one["count_now"]) for one in found], spare=True)
            )
        for header, key in ("predicted", "predicted"), ("event rate", "event_rate"):
            values = [one[f"{key}_{side}"] for one in found]
            if set(values) - {None}:
                columns.append(Column(header + suffix, list(map(wording.rate, values))))
    rows = "training rows" if "then" in sides else "new rows"
    note = f"each band has about a tenth of the {rows}; a calibrated score predicts each band's event rate"
    return [Section("The score by band", columns, [note])]


def _edge(chance: float) -> str:
    """Keep apart the bands of a model that is very sure."""
    if chance < 1e-6:
        return f"{100 * chance:.1e}%"
    return f"{100 * chance:.10g}%" if chance > 0.999 else wording.rate(chance)


def _band_names(bands: list[Score]) -> list[str]:
    edges = [_edge(one["high"]) for one in bands[:-1]]
    if not edges:
        return ["any"]
    inner = [f"{low} to {high}" for low, high in itertools.pairwise(edges)]
    return [f"up to {edges[0]}", *inner, f"over {edges[-1]}"]
