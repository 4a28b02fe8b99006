"""From version 1 to version 2."""

from typing import Any


def migrate(body: dict[str, Any]) -> None:
    body["settings"] |= dict.fromkeys(["classes", "event", "rules", "time"]) | {"keep_raw": False}
    body |= {"origin": None, "even_smoothing": True, "marks": None, "clock": None}
    body["scales"] = dict.fromkeys(["weight", "classes"], body.pop("scale"))
    for feature in body["features"]:
        feature["exact"] = False
        rows = feature["nonfinite_counts"]  # missing values, -inf and +inf
        feature["other_counts"], feature["infinite_counts"] = rows[: len(rows) // 3], rows[len(rows) // 3 :]
    for table in body.get("categories", ()):
        table["ignored"] = False
