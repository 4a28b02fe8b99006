"""`--to report.html`, and a card in a notebook."""

import base64
import html.parser
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest

import streambin
import streambin.sklearn

HOSTILE = '<script>"$x$ {{7*7}}&amp;'


class Page(html.parser.HTMLParser):
    """The text, the tags, the pictures' text, and each table by the heading before it."""

    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.pictures, self.tables, self.tag = "", set(), [], {}, None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tag, attrs = tag, dict(attrs)
        self.tags.add(tag)
        assert "href" not in attrs
        if "src" in attrs:
            svg = base64.b64decode(attrs["src"].removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.pictures.append(" ".join(ET.fromstring(svg).itertext()))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.tag = None

    def handle_data(self, data):
        self.text += "" if self.tag == "style" else data
        if self.tag in ("h2", "h3"):
            self.rows = self.tables[data] = []
        if self.tag in ("td", "th"):
            self.rows[-1][-1] += data

    def table(self, heading):
        header, *rows = self.tables[heading]
        return pd.DataFrame(rows, columns=header).set_index(header[0])


def loans(seed, n=800):
    rng = np.random.default_rng(seed)
    age, job = rng.integers(20, 70, n).astype(float), rng.choice([HOSTILE, "b", "c"], n)
    bad = rng.random(n) < 0.7 - age / 110 + 0.25 * (job == HOSTILE)
    age[:40], age[40:100] = -1, np.nan
    opened = np.where(np.arange(n) % 2, "2024-01-31", "2024-02-01")
    return pd.DataFrame({"age": age, HOSTILE: job, "same": 1, "opened": opened, "bad": bad.astype(int)})


@pytest.fixture(scope="module")
def fitted():
    rows = loans(0)
    return streambin.sklearn.Scorecard([streambin.Rule("age", special=[-1])]).fit(
        rows.drop(columns="bad"), rows.bad
    )


@pytest.mark.parametrize(("event", "sign"), [(1, 1), (0, -1)])
def test_the_intercept_is_that_of_the_page_s_event(fitted, folder, command, event, sign):
    fitted.model_.save("card.bin")
    command("show", "card.bin", "--event", event, "--whole-points", "--to", "a.html")
    assert f"against the event = {sign * fitted.model_.fitted.intercept:.3f} " in Page(folder / "a.html").text


def test_the_page_of_a_check(fitted, folder, command):
    card, new = fitted.model_, loans(1)
    card.save("card.bin")
    new.to_csv("new.csv", index=False)
    flags = "--target", "bad", "--time", "opened", "--whole-points", "--to", "a.html"
    command("check", "card.bin", "new.csv", *flags)
    page = Page(folder / "a.html")
    assert "script" not in page.tags
    assert not any(word in "".join([page.text, *page.pictures]) for word in ("centroid", "bits"))
    assert len(page.pictures) == 4
    assert "<script>" in page.pictures[2] + page.pictures[3]
    assert set(page.table("Left out").index) == {"same", "opened"}
    assert list(page.table("The score by month").index) == ["2024-01", "2024-02"]
    for term in card.fitted.terms:
        shown = page.table("Summary").loc[term.feature, ["coefficient", "standard error"]].astype(float)
        assert list(shown) == pytest.approx([term.coefficient, term.standard_error], abs=0.001)
    ages = page.table("age")
    for name, rows in ("missing", new[new.age.isna()]), ("special -1", new[new.age == -1]), ("total", new):
        assert list(ages.loc[name, ["count now", "event rate now"]]) == [
            str(len(rows)),
            f"{rows.bad.mean():.1%}",
        ]
    for name, age in ("missing", None), ("special -1", -1), (ages.index[0], 20):
        assert ages.loc[name, "points"] == str(card.explain_one({"age": age}, whole_points=True)["age"])


def test_text_that_a_card_groups_by_itself_follows_the_event(folder, command):
    rows, card = loans(0), streambin.Scorecard(streambin.Discretizer(event=0))
    card.learn_many(rows[[HOSTILE]], rows.bad)
    card.save("card.bin")
    command("show", "card.bin", "--to", "a.html")
    line = Page(folder / "a.html").table(HOSTILE).loc[f"{{{HOSTILE!r}}}"]
    assert float(line["event rate"][:-1]) == pytest.approx(
        100 * (1 - rows.bad[rows[HOSTILE] == HOSTILE].mean()), abs=0.1
    )
    assert float(line["WoE"]) > 0 > float(line["points"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("flags", "column"),
    [
        (["--target", "bad"], "WoE"),
        (["--target", "bad", "--method", "variance"], "mean target"),
        (["--method", "quantile", "--features", "age"], "share"),
        (["--target", HOSTILE, "--model", "scorecard"], "points for b"),
        (["--target", "bad", "--model", "naive-bayes"], "event rate"),
        (["--target", "bad", "--by", HOSTILE], "groups"),
    ],
)
def test_every_kind_of_model_has_pages(folder, command, flags, column):
    loans(0).to_csv("old.csv", index=False)
    loans(1).to_csv("new.csv", index=False)
    command("run", "old.csv", *flags, "--state", "m.bin", "--to", "out.csv")
    for arguments in (
        ["show", "m.bin"],
        ["check", "m.bin", "new.csv"],
        ["show", "m.bin", "--against", "m.bin"],
    ):
        command(*arguments, "--to", "a.html")
        page = Page(folder / "a.html")
        assert page.pictures
        assert "script" not in page.tags
        assert column in page.text or "--against" in arguments


def test_another_page_is_not_overwritten(fitted, folder, command):
    fitted.model_.save("card.bin")
    (folder / "index.html").write_text("<h1>mine</h1>")
    assert "will not overwrite" in command("show", "card.bin", "--to", "index.html", status=1).err


def test_a_card_in_a_notebook(fitted):
    for shown in fitted._repr_html_(), fitted._repr_mimebundle_()["text/html"], fitted.model_._repr_html_():
        assert fitted.model_.table()._repr_html_() in shown
    assert "log odds of" not in streambin.sklearn.Scorecard()._repr_html_()
    bars = fitted.plot(features=["age"], pdo=20).axes[-1].patches
    points = [row["points"] for row in fitted.model_.table(pdo=20) if row["feature"] == "age"]
    assert sorted(bar.get_width() for bar in bars) == pytest.approx(sorted(points))
