"""Judging a model: what the reports need of it for a check or a page, and the check of a frame."""

import itertools
import math
from collections.abc import Collection
from typing import Any, cast

import numpy as np

from streambin.core import times
from streambin.core.limits import MIN_WEIGHT
from streambin.core.method import Floats
from streambin.core.values import Name, as_label
from streambin.core.views import View
from streambin.errors import RecordError, option
from streambin.estimators import frames
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.model import Model, discretizer_of, needed_columns, predictor, scored_text
from streambin.reports import check_table, months, pages, sheets
from streambin.reports.baseline import Baselines
from streambin.reports.check import Check
from streambin.reports.check_report import CheckReport
from streambin.reports.points import Points
from streambin.reports.score_check import FitRecord, ScoreCheck
from streambin.reports.summary import Summary
from streambin.scorecard.scale import Scale

_BATCH = 4096  # rows


def why_no_score(model: Model) -> str | None:
    view = _view(model)
    if predictor(model, frozen=True) is None:
        return f"the state has only bins: make a card with streambin fit, or learn with {option('model')}"
    if len(view.classes) < 2:
        return "the model has not yet learned two classes"
    if view.event is None:
        return f"the model has {len(view.classes):,} classes: name the one to score with {option('event')}"
    return None


def score_check(model: Model, record: FitRecord, points: Points | None) -> ScoreCheck | None:
    """Return what judges the score that a frozen run gives, if the model has one."""
    view, predict = _view(model), predictor(model, frozen=True)
    if predict is None or view.event is None or why_no_score(model):
        return None
    scale = Scale(*points.scaling, points.is_whole) if points and points.scaling else None
    return ScoreCheck(predict, view.event, view.classes, record, scale)


def subject_of_card(
    model: Model, record: FitRecord, points: Points, features: Collection[Name] | None
) -> pages.Subject:
    """Return what the page of a card shows when there are no new rows."""
    view = _view(model).longest()
    summary = Summary(view, [name for name in view.features() if not features or name in features])
    every = sheets.of_card(summary, points, features)
    return pages.Subject(summary, every, points, record, score_check(model, record, points))


def subject_of_check(
    check: Check, found: dict[str, Any], score: ScoreCheck | None, record: FitRecord, points: Points | None
) -> pages.Subject:
    if points is None:
        every = sheets.of_bins(check.then, None, found)
    else:
        every = sheets.of_card(check.then, points, check.baselines, found)
    return pages.Subject(check.then, every, points, record, score, found)


def _view(model: Model) -> View:
    return view_of(cast(Discretizer, discretizer_of(model)))


def check_frame(
    model: Model, record: FitRecord, points: Points, frame: frames.Frame, y: Any, w: Any, time: Any
) -> CheckReport:
    """Hold a card against a frame. Each of `y`, `w` and `time` is a column's name or its values."""
    view, when = _view(model), _seconds(frame, time)
    labels, weights = frames.labels_and_weights(frame, _column(frame, y), _column(frame, w))
    labelled = itertools.repeat(None) if labels is None else map(as_label, labels.tolist())
    check, score = Check(Baselines(view, scored_text(model))), score_check(model, record, points)
    if time is not None and score is None:
        raise ValueError(f"time is about a score, but {why_no_score(model)}")
    read = {*check.baselines, *needed_columns(model)}
    every = zip(range(len(frame)), frames.records(frame), labelled, strict=False)
    kept = (one for one in every if weights[one[0]] >= MIN_WEIGHT)
    while batch := list(itertools.islice(kept, _BATCH)):
        places, records, own = map(list, zip(*batch, strict=True))
        rows = [{name: value for name, value in one.items() if name in read} for one in records]
        check.add(rows, own, weights[places])
        if score:
            score.add(rows, own, weights[places], None if when is None else when[places])
    if not check.rows:
        raise RecordError("there are no rows to check")
    found = check.plain() | {"score": score and score.plain()}
    page = pages.of_model("A check of a scorecard", subject_of_check(check, found, score, record, points))
    return CheckReport(found, check_table.sections(found, check.then), page)


def _column(frame: frames.Frame, given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if given not in frame.columns:
        raise RecordError(f"there is no column {given!r}")
    return frame.get_column(given).to_native()


def _seconds(frame: frames.Frame, time: Any) -> Floats | None:
    if time is None:
        return None
    values = frames.as_array(_column(frame, time), "time", frame)
    name, labels = time if isinstance(time, str) else "time", list(map(as_label, values))
    if form := months.form_of(set(labels) - {None}):
        return np.array([times.seconds(label, name, form) for label in labels])
    return np.array(times.column(list(values), name, math.nan))
