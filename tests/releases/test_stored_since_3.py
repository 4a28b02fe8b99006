"""Groups, hand edits, fitted cards and published models that releases wrote, and their killed jobs."""

import json
import shutil
from collections import Counter

import decoder
import pytest
from releases import recipes, recipes_3
from support import fed

import streambin
from streambin.estimators.discretizer import view_of
from streambin.snapshots.envelope import VERSION

SAMPLES = sorted(recipes.HERE.glob("v*/since_3/**/*.msgpack"))
each_release = pytest.mark.parametrize("release", recipes_3.RELEASES, ids=lambda path: path.name)


def name_of(path):
    return str(path.relative_to(recipes.HERE))


def rows_by_group(d):
    return {group.key: group.rows for group in view_of(d).group_rows()}


def outputs_of(job):
    return [json.loads(line) for line in (job / "out.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("path", SAMPLES, ids=name_of)
def test_a_model_behaves_as_before_and_so_does_a_copy(path):
    model, expected = streambin.load(path), json.loads(path.with_suffix(".json").read_text())
    assert recipes_3.behaviour(model) == expected
    assert recipes_3.behaviour(streambin.from_bytes(model.to_bytes())) == expected


def test_the_present_format_has_samples_and_writes_them_as_they_are():
    """A change of what a snapshot holds needs a new version, with a migration and samples of its own."""
    folder = recipes.HERE / f"v{VERSION}"
    paths = [*folder.glob("models/*.msgpack"), *folder.glob("cards/*.msgpack")]
    paths += [folder / "since_3" / f"{name}.msgpack" for name in recipes_3.models()]
    assert [path.stem for path in paths if streambin.load(path).to_bytes() != path.read_bytes()] == []


@each_release
@pytest.mark.filterwarnings("ignore:the model has 6 groups")
@pytest.mark.parametrize("name", recipes_3.models())
def test_a_model_carries_on_with_every_row_counted_once(release, name):
    more = list(recipes_3.readings(3, 300))
    d = fed(streambin.load(release / "since_3" / f"{name}.msgpack"), more)
    assert d.n_rows == 1800
    if d.by:
        assert sum(rows_by_group(d).values()) + sum(d.n_ungrouped.values()) == 1800
    if d.halflife is None:
        assert sum(one.weight for one in d.bins("heat")) == 1800 * 1.5


@each_release
def test_a_killed_job_with_groups_learns_each_row_once(release, tmp_path):
    job = shutil.copytree(release / "since_3" / "fleet", tmp_path / "job")
    written = (job / "out.jsonl").read_bytes()
    recipes_3.write_messages(job, "fleet", 400)
    d = recipes_3.run_job(job, "fleet", stop_at_end=True).model
    rows = recipes_3.messages("fleet", 400)
    assert rows_by_group(d) == Counter(row["device"] for row in rows)
    assert recipes.class_totals(d, "heat")[1] == sum(row["w"] * row["failed"] for row in rows)
    assert (job / "out.jsonl").read_bytes().startswith(written)
    assert [output["id"] for output in outputs_of(job)] == list(range(400))


@each_release
def test_a_killed_job_gives_each_waiting_row_its_label_or_the_default(release, tmp_path):
    job = shutil.copytree(release / "since_3" / "unlabelled", tmp_path / "job")
    recipes_3.write_messages(job, "unlabelled", 400)
    result = recipes_3.run_job(job, "unlabelled", stop_at_end=True)
    rows = list(recipes_3.readings(3, 400))
    learned = rows[: result.discretizer.n_rows]  # a row is learned when its wait ends, even with a label
    assert len(learned) == pytest.approx(400 - 30, abs=1)
    assert recipes.class_totals(result.discretizer, "heat")[1] == sum(y * w for _, y, w in learned)
    outputs = outputs_of(job)
    assert [output["id"] for output in outputs] == list(range(400))
    decoder.check(
        decoder.read(job / "history.jsonl"),
        zip([x for x, _, _ in rows], outputs, strict=True),
        ["heat", "load"],
    )


@each_release
def test_a_subscriber_goes_on_from_its_place_with_the_published_model(release, tmp_path):
    job = shutil.copytree(release / "since_3" / "subscriber", tmp_path / "job")
    assert recipes_3.run_subscriber(job, 50).rows == 30
    d, outputs = streambin.load(job / "model.msgpack"), outputs_of(job)
    assert [output["heat"] for output in outputs] == [
        d.transform_one({"device": x["device"], "heat": x["heat"]})["heat"]
        for x, _, _ in recipes_3.readings(3, 50)
    ]
    assert len({output["streambin_version"] for output in outputs}) == 1


@each_release
@pytest.mark.parametrize("name", recipes_3.REMEMBERING)
def test_a_reader_remembers_what_it_had_met(release, name, tmp_path):
    settings, before, after = recipes_3.REMEMBERING[name]
    state, rejects, unbroken_rejects = (
        shutil.copy(release / "remembered" / f"{name}.msgpack", tmp_path),
        [],
        [],
    )
    resumed = streambin.run(iter(after), state=state, rejects=rejects.append, **settings).model
    unbroken = streambin.run(iter(before + after), rejects=unbroken_rejects.append, **settings).model
    assert (resumed.classes, resumed.n_rows) == (unbroken.classes, unbroken.n_rows)
    assert len(rejects) == len(unbroken_rejects)
