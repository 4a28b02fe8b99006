"""A file whose labels vary in letter case gives what a clean one does."""

import random
from pathlib import Path

import pytest

import streambin

SPELLINGS = [str.lower, str.lower, str.title, str.upper]


@pytest.fixture(autouse=True)
def files(folder):
    rng, rows = random.Random(0), []
    for _ in range(600):
        x = round(rng.random(), 3)
        rows.append((x, "yes" if rng.random() < x * 0.6 else "no"))
    rows = [(0.1, "no"), (0.9, "yes"), *rows]
    untidy = rows[:2] + [(x, rng.choice(SPELLINGS)(y)) for x, y in rows[2:]]
    for name, made in ("clean", rows), ("untidy", untidy):
        Path(f"{name}.csv").write_text("x,bad\n" + "".join(f"{x},{y}\n" for x, y in made))


@pytest.mark.parametrize(
    "words",
    [
        "run",
        "run --model scorecard --event YES",
        "run --output woe --event Yes",
        "run --classes no,yes",
        "fit",
    ],
)
def test_it_teaches_the_same_model(command, words):
    name, *flags = words.split()
    for source in "clean", "untidy":
        done = command(name, f"{source}.csv", "--target", "bad", "--state", f"{source}.bin", *flags)
        assert "two classes" not in done.err
    assert streambin.load("untidy.bin").to_bytes() == streambin.load("clean.bin").to_bytes()


@pytest.mark.parametrize("words", ["check card.bin {}", "compare {} --target bad --methods camna"])
def test_it_is_judged_the_same(command, words):
    command("fit", "clean.csv", "--target", "bad", "--state", "card.bin")
    clean, untidy = (command(*words.format(f"{name}.csv").split()).out for name in ("clean", "untidy"))
    assert [line.split()[:3] for line in untidy.replace("untidy", "clean").splitlines()] == [
        line.split()[:3] for line in clean.splitlines()
    ]


def test_listed_classes_stay_apart(command):
    command("run", "untidy.csv", "--target", "bad", "--state", "s.bin", "--classes", "no,yes,YES")
    counts = streambin.load("s.bin").bins("x")[-1].class_counts
    assert counts["yes"] > counts["YES"] > 0


def test_a_late_label_is_the_default_one_in_another_case():
    messages = []
    for n in range(60):
        messages += [{"id": n, "x": n % 7}] + [{"id": n, "bad": ["Yes", "YES", "No"][n % 3]}] * (n % 4 == 3)
    model = streambin.run(messages, target="bad", key="id", wait=2, unlabelled="no").model
    assert sorted(model.classes) == ["Yes", "no"]


@pytest.mark.parametrize("unlabelled", [None, "no"])
def test_a_restart_remembers_the_case_of_labels_that_still_wait(unlabelled):
    first = [{"id": 0, "x": 0}, {"id": 1, "bad": "Yes"}]
    second = [{"id": 2, "bad": "YES"}, *({"id": n, "x": n} for n in range(1, 20))]
    job = {"target": "bad", "key": "id", "wait": 5, "unlabelled": unlabelled}
    for messages in first, second:
        model = streambin.run(iter(messages), state="s.bin", **job).model
    assert set(model.classes) - {"no"} == {"Yes"}
    assert model.classes == streambin.run(iter(first + second), **job).model.classes
