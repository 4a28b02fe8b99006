import subprocess
import sys
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len
from river import naive_bayes

import streambin
from streambin.estimators.discretizer import view_of
from streambin.reports import binning_table, layout
from streambin.reports.summary import Summary

NAMES = ["[bold]", "<b>&", "$x$", "\x1b[31m", "年龄", "two\nlines", "\u202eright"]
SHOWN = ["[bold]", "<b>&", "$x$", r"\x1b[31m", "年龄", r"two\nlines", r"\u202eright"]


def learned(names=("x",), labels=("no", "yes"), scale=1, shift=0):
    model = streambin.Discretizer()
    for i in range(60 * len(labels)):
        model.learn_one(dict.fromkeys(names, i % len(labels) * scale + shift), labels[i % len(labels)])
    return model


def test_the_table_as_text():
    assert str(learned().table()).endswith(
        """
x
id  interval     centroid  count  share    % no   % yes  majority     WoE      IV
 0  (-inf, 0.5]         0     60  50.0%  100.0%    0.0%  no         4.796  4.7172
48  (0.5, inf)          1     60  50.0%    0.0%  100.0%  yes       -4.796  4.7172
-1  missing             -      0   0.0%       -       -  -          0.000  0.0000
    total                    120          50.0%   50.0%                    9.4343"""
    )


def test_names_and_labels_stay_text():
    table = learned(NAMES, NAMES).table()
    page = ElementTree.fromstring(table._repr_html_().replace("<details open>", "<details>"))
    assert "tex2jax_ignore" in page.get("class")
    assert set(SHOWN) <= {cell.text for cell in page.iter("td")} & {title.text for title in page.iter("b")}
    lines = str(table).splitlines()
    assert set(SHOWN) <= set(lines)
    assert all(line.isprintable() for line in lines)
    assert len({cell_len(line) for line in lines[1 : 2 + len(NAMES)]}) == 1


@pytest.mark.parametrize("width", [30, 50, 72])
def test_a_narrow_terminal_loses_no_figure_that_it_needs(width):
    section = binning_table.sections(Summary(view_of(learned())))[1]
    text = layout.as_text([section], width)
    assert max(map(len, text.splitlines())) <= width
    for column in section.columns:
        assert column.spare or all(cell in text for cell in [column.header, *column.cells])


def test_many_classes_take_one_column():
    model = streambin.Discretizer()
    for weight, label in enumerate("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 1):
        model.learn_one({"x": 0}, label, weight)
    assert "Z 7.4%, Y 7.1%, X 6.8%, 23 more  Z" in str(model.table())


@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 1e9), (1e-12, 0), (2.0**-52, 1), (1e308, -1e308)])
def test_an_interval_has_the_digits_to_hold_its_values(scale, shift):
    line = next(
        line for line in str(learned(scale=scale, shift=shift).table()).split("\n") if "(-inf" in line
    )
    assert shift <= float(line.split(", ")[1].split("]")[0]) < shift + scale


def test_a_share_is_never_rounded_to_none_or_all():
    assert [layout.percent(x) for x in (0, 1e-5, 1 - 1e-5, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]


def test_a_notebook_shows_the_first_features_and_leaves_pipelines_alone():
    model = learned([f"f{i:02}" for i in range(14)])
    page = model._repr_html_()
    assert "river-estimator" in page
    assert (page.count("<table>"), "and 4 more" in page) == (11, True)
    assert "<table>" not in (model | naive_bayes.MultinomialNB())._repr_html_()
    assert "<table>" not in streambin.Discretizer()._repr_html_()


def test_importing_the_package_loads_no_report():
    code = "import sys, streambin; sys.exit(bool({'streambin.reports', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
