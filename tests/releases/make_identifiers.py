"""Writes models that named their identifiers: `python make_identifiers.py v2/identifiers`, with version 2."""

import sys
from pathlib import Path

from streambin import Discretizer, NaiveBayes, Rule, Scorecard


def rows(start, stop):
    """Twenty customers come again and again, and one of them has typed an address for a job."""
    for n in range(start, stop):
        job = "ann@example.org" if n % 20 == 0 else ["cook", "vet", "nurse"][n % 3]
        yield {"mail": f"p{n % 20}@example.org", "job": job, "x": n % 7}, job == "vet" or n % 20 < 4


def models():
    rules = [Rule(categorical="auto")]
    return {
        "bins": Discretizer(rules=rules),
        "naive-bayes": NaiveBayes(),
        "scorecard": Scorecard(),
        "scorecard-on-groups": Scorecard(Discretizer(rules=rules)),
    }


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()  # refuses to change a sample that exists
    for name, model in models().items():
        for x, y in rows(0, 600):
            model.learn_one(x, y)
        model.save(folder / f"{name}.msgpack")
