"""From a raw credit file to a checked scorecard, its report and SQL.

    python examples/credit_scorecard.py [FILE.csv [TARGET [EVENT]]]

Without a file it makes up one of loan applications. It writes into the folder `scorecard`, and needs the
extra `plot` and pandas.
"""

import json
import pathlib
import sqlite3
import subprocess
import sys

import pandas as pd
from loans import applications

# Only the made-up file has this column, in which -1 means that there is no credit history.
MONTHS = """
[[rule]]
features = "months_since_arrears"
trend = "down"
round_to = 6
special = [-1]
"""


def streambin(*args):
    print("\n$ streambin", *args, flush=True)
    command = [sys.executable, "-m", "streambin", *args]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


given = sys.argv[1:]
source, target, event = [*given, *[None, "label", "1"][len(given) :]]
rows = pd.read_csv(source) if source else pd.DataFrame(applications(10_000)).rename(columns={"bad": "label"})
folder = pathlib.Path("scorecard")
if folder.exists():
    sys.exit(f"the folder {folder} exists already: remove it, or run this somewhere else")
folder.mkdir()
development, later = rows[: len(rows) * 7 // 10], rows[len(rows) * 7 // 10 :]
development.to_csv(folder / "development.csv", index=False)
later.to_csv(folder / "later.csv", index=False)

settings = ["--target", target, "--event", event, "--whole-points"]
if not source:
    (folder / "rules.toml").write_text(MONTHS)
    settings += ["--rules", "rules.toml"]
streambin("fit", "development.csv", *settings, "--state", "model.bin")
print(streambin("show", "model.bin", "--bins", "--plot", "bins.png", "--to", "table.csv"))

# Hold the card against the later rows. A large shift would end the script here.
outputs = "--plot", "check.png", "--to", "report.html"
print(streambin("check", "model.bin", "later.csv", *outputs, "--max-psi", "0.25"))

# Do as a validator would: run the SQL in a database, and count each bin there.
for name, output in {"score.sql": (), "woe.sql": ("--output", "woe")}.items():
    query = streambin("export", "model.bin", "--sql", "sqlite", "--table", "loans", *output)
    (folder / name).write_text(query, "utf-8")
ids = streambin("export", "model.bin", "--sql", "sqlite", "--table", "loans", "--output", "id")
database = sqlite3.connect(":memory:")
development.to_sql("loans", database)
binned = pd.read_sql(ids, database)
database.close()
agree = all(
    (binned[feature["name"]] == one["id"]).sum() == one["weight"]
    for feature in json.loads(streambin("show", "model.bin", "--bins", "--json"))["features"]
    for one in [*feature["bins"], feature["missing"]]
)
print("the table equals the database's counts:", agree)
