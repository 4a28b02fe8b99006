"""A consumer of a history, which knows nothing of streambin but what the manual says of the records."""

import json


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines() if line]


def latest(history, version):
    """Return each feature's record in force. No two records may give one version two meanings."""
    seen = {}
    for record in history:
        assert seen.setdefault((record["version"], record["feature"]), record) == record
    return {name: seen[at, name] for at, name in sorted(seen, key=lambda key: key[0]) if at <= version}


def changes(history):
    """Return the records without their versions, and without those that repeat the feature's last."""
    last, found = {}, []
    for record in history:
        bins = record | {"version": None}
        if last.get(record["feature"]) != bins:
            found.append(bins)
        last[record["feature"]] = bins
    return found


def expected(record, value):
    if not record["ids"]:
        return value
    if value is None:
        return -1
    if value in record.get("special", ()):
        return record["special_ids"][record["special"].index(value)]
    if "groups" in record:
        return next(
            (i for i, group in zip(record["ids"], record["groups"], strict=True) if value in group), -2
        )
    return record["ids"][sum(value > cut for cut in record["cut_points"])]


def check(history, pairs, features):
    """Explain the `features` of each raw row and output. Return the versions, which must never fall."""
    versions, bins = [], {}
    for raw, output in pairs:
        version = output["streambin_version"]
        if [version] != versions[-1:]:
            bins = latest(history, version)
        versions.append(version)
        for name in raw.keys() & features:
            assert output[name] == (expected(bins[name], raw[name]) if name in bins else raw[name]), (
                raw,
                output,
            )
    assert versions
    assert versions == sorted(versions)
    return versions
