"""Makes up loan applications: 7,000 in loans.csv, and 3,000 that came afterwards in later.csv."""

import csv
import math
import random

JOBS = {"clerk": 0, "nurse": -0.6, "teacher": -0.6, "driver": 0.5, "owner's aide": 0.5}


def applications(n):
    rng = random.Random(0)
    for number in range(n):
        job, age, income = rng.choice(list(JOBS)), rng.randrange(19, 75), round(rng.lognormvariate(10.3, 0.5))
        months = -1 if rng.random() < 0.2 else rng.randrange(60)  # -1: there is no credit history
        history = 0.3 if months < 0 else -months / 40
        risk = JOBS[job] + (age - 50) ** 2 / 700 - math.log(income / 30_000) + history
        yield {
            "application": f"A{number:06}",
            "job": job,
            "age": age,
            "income": None if rng.random() < 0.06 else income,
            "months_since_arrears": months,
            "bad": int(rng.random() < 1 / (1 + math.exp(1.5 - risk))),
        }


if __name__ == "__main__":
    rows = list(applications(10_000))
    for name, part in {"loans.csv": rows[:7000], "later.csv": rows[7000:]}.items():
        with open(name, "w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(part)
