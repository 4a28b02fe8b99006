"""Writes samples of categories with the release on the path: `python make_categories.py v2/categories`."""

import json
import sys
from pathlib import Path

import streambin
from streambin import Discretizer, NaiveBayes, Rule

ASKED = [{"shop": f"s{n}", "code": code} for n in range(0, 150, 7) for code in ("a", "007", "True", "2.0", 3)]


def rows(start, stop):
    for n in range(start, stop):
        shop, code = (n * n + n // 3) % 150 % (1 + n % 150), ["a", "007", "True", "2.0", 3][n % 5]
        x = {"shop": f"s{shop}", "code": code, "mail": f"p{n}@example.org"}
        yield x, (shop % 3 == 0) ^ (n % 11 == 0) if n % 5 else True


def models():
    """Return each model with the number of rows that it learns."""
    rules = [Rule(categorical="auto")]
    return {
        "intervals": (Discretizer(rules=rules, output="interval"), 2000),
        "forgetting": (Discretizer(rules=rules, output="woe", halflife=500), 2000),
        "young": (Discretizer(rules=rules), 40),
        "naive-bayes": (NaiveBayes(Discretizer(features=["absent"])), 600),
    }


def behaviour(model):
    if isinstance(model, NaiveBayes):
        return [round(model.predict_proba_one(x)[True], 10) for x in ASKED]
    return [model.transform_one(x) for x in ASKED]


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()  # refuses to change a sample that exists
    for name, (model, n) in models().items():
        for x, y in rows(0, n):
            model.learn_one(x, y)
        model.save(folder / f"{name}.msgpack")
        (folder / f"{name}.json").write_text(
            json.dumps(behaviour(streambin.load(folder / f"{name}.msgpack")))
        )
