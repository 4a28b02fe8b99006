import logging
import os
import string
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import font_manager, ft2font

import streambin
from streambin.estimators.discretizer import view_of
from streambin.reports import plot
from streambin.reports.axis import Axis
from streambin.reports.summary import Summary

RNG = np.random.default_rng(0)
N = 3000


def learned(columns, labels=None, **options):
    model = streambin.Discretizer(**options)
    model.learn_many(pd.DataFrame(columns, dtype=float), labels)
    return model


def texts(model):
    picture = ElementTree.fromstring(plot.render(Summary(view_of(model)), "svg"))
    return {"".join(text.itertext()) for text in picture.iter("{http://www.w3.org/2000/svg}text")}


def heights(collection):
    return [np.ptp(path.vertices[:, 1]) for path in collection.get_paths()]


def test_a_panel_shows_the_distribution_centroids_cuts_and_class_mix():
    model = learned({"x": [0] * 100 + [10] * 300}, list("aaab" * 25 + "abbbb" * 60))
    model.refresh()
    before = model.to_bytes()
    figure = model.plot()
    top, bottom = figure.axes
    _, bars, cuts = top.collections
    centroids = top.lines[0].get_xdata()

    assert np.array(heights(bars)) / sum(heights(bars)) == pytest.approx(np.array([75, 25, 60, 240]) / 400)
    assert [segment[0, 0] for segment in cuts.get_segments()] == pytest.approx([np.mean(centroids)])
    assert heights(bottom.collections[0]) == pytest.approx([0.75, 0.25, 0.2, 0.8])
    assert [label.get_text() for label in bottom.get_xticklabels()] == ["5"]
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert model.to_bytes() == before


@pytest.mark.parametrize(
    "values",
    [
        RNG.lognormal(0, 3, N),
        RNG.standard_cauchy(N),
        -RNG.pareto(0.7, N),
        np.append(RNG.normal(size=N), 1e300),
        1e9 + RNG.normal(size=N),
        1e-12 * RNG.normal(size=N),
        1.7e308 * RNG.uniform(-1, 1, N),
    ],
    ids=["lognormal", "cauchy", "left tail", "outlier", "offset", "tiny", "huge"],
)
def test_the_bulk_keeps_its_room(values):
    axis = Axis(Summary(view_of(learned({"x": values}))).features[0].distribution)
    lower, upper = axis.places(np.quantile(values, [0.25, 0.75], method="lower"))
    places, labels = axis.ticks()
    assert upper - lower > 0.1
    assert len(labels) > 1
    assert axis.places(np.array([float(label) for label in labels])) == pytest.approx(places)


def test_whole_numbers_draw_no_comb():
    histogram = learned({"x": np.arange(6000) % 60}).plot().axes[0]
    _, bars, _ = histogram.collections  # between the bands and the cut points
    heights = [round(np.ptp(bar.vertices[:, 1]), 9) for bar in bars.get_paths()]
    assert (len(heights), len(set(heights))) == (60, 1)


def test_names_and_labels_stay_text():
    names = ["$x$", r"$\frac{$", "_a", "<b>&", "年龄", "\x1b[31m"]
    model = learned(dict.fromkeys(names, range(60)), [f"{name}." for name in names] * 10)
    shown = [*names[:-1], r"\x1b[31m"]
    assert texts(model) >= {*shown, *(f"{name}." for name in shown)}


def test_chinese_is_drawn_without_a_warning():
    fonts = font_manager.findSystemFonts()
    if not any(ft2font.FT2Font(path).get_char_index(ord("龄")) for path in fonts if "Emoji" not in path):
        pytest.skip("needs a Chinese font: apt-get install fonts-wqy-microhei")
    first, second = (learned({name: range(9)}, ["好"] * 9).plot().render("png") for name in ("年龄", "收入"))
    assert first != second


def test_letters_that_no_font_has_are_noted_once(monkeypatch, caplog):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with caplog.at_level(logging.WARNING, "streambin"):
        plot.render(Summary(view_of(learned({"年龄": range(9)}))), "png")
    (message,) = caplog.messages
    assert "font" in message


@pytest.mark.parametrize("label", ["{}", "a rather long name of class {}"])
def test_twenty_six_classes_have_their_own_colours_and_a_legend_that_fits(label):
    labels = [label.format(letter) for letter in string.ascii_uppercase] * 20
    figure = learned({"x": np.arange(520) % 26}, labels).plot()
    (legend,) = figure.legends
    figure.draw_without_rendering()
    box = legend.get_window_extent()
    assert len({patch.get_facecolor() for patch in legend.get_patches()}) == 26
    assert box.x1 <= figure.bbox.x1
    assert box.y0 >= figure.axes[0].get_tightbbox().y1


def test_the_commonest_classes_and_the_best_features_are_drawn(monkeypatch):
    monkeypatch.setattr(plot, "MAX_PANELS", 1)
    model = learned({"flat": [0] * 800, "telling": np.arange(800) % 40}, np.arange(800) % 40)
    found = texts(model)
    assert {"telling", "other"} <= found
    assert "flat" not in found


@settings(max_examples=25 if os.environ.get("CI") else 6)
@given(st.lists(st.tuples(st.floats(), st.sampled_from(["a", "b", None])), min_size=1, max_size=40))
def test_any_floats_can_be_drawn(rows):
    model = streambin.Discretizer("quantile", n_centroids=8, refresh_every=1)
    for x, y in rows:
        model.learn_one({"x": x}, y)
    for axes in model.plot().axes:
        for path in (path for collection in axes.collections for path in collection.get_paths()):
            assert abs(path.vertices).max() < 2


def test_a_missing_matplotlib_says_how_to_install_it():
    code = "import sys, streambin; sys.modules['matplotlib'] = None; streambin.Discretizer().plot()"
    assert "'.[plot]'" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
