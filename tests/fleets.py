"""A made-up fleet, and a consumer of its history that knows only what the manual says."""

import collections
import random

LEVELS = {"quantiles": [0.05, 0.95], "names": ["low", "normal", "high"]}


def readings(rows, devices=(7, "007", "pump, 1", "NA", "a@example.com"), seed=0):
    """Each device has a level of its own. Some rows lack a value, and some a device."""
    rng, made = random.Random(seed), []
    for n in range(rows):
        d = rng.randrange(len(devices))
        load = None if rng.random() < 0.05 else round(rng.gauss(100 * d, 1 + d), 3)
        device = None if n and rng.random() < 0.02 else devices[d]
        made.append({"n": n, "device": device, "load": load, "heat": round(rng.random() + d, 4)})
    return made


def check_history(history, pairs, features=("load", "heat"), by=("device",)):
    """Explain each output's bin ids from its raw row. Return how many were those of a group's own bins."""
    pending = collections.deque(sorted(history, key=lambda one: (one["version"], "by" in one)))
    bins, own = collections.defaultdict(dict), 0
    versions = [output["streambin_version"] for _, output in pairs]
    assert versions == sorted(versions)
    for raw, output in pairs:
        while pending and pending[0]["version"] <= output["streambin_version"]:
            record = pending.popleft()
            if record.get("clears_groups"):
                bins[record["feature"]].clear()
            bins[record["feature"]][tuple(record.get("by", {}).values())] = record
        for name in features:
            record = bins[name].get(tuple(raw[field] for field in by), bins[name][()])
            own += "by" in record
            value = raw[name]
            expected = (
                -1 if value is None else record["ids"][sum(value > cut for cut in record["cut_points"])]
            )
            assert output[name] == expected, (raw, output, record)
    return own
