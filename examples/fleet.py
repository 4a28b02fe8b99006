"""200 devices that each run at a level of their own, and what "normal" means with and without `by`."""

import collections
import random
import statistics

import streambin

DEVICES, ROUNDS = 200, 500


def readings():
    """Levels differ by a factor of 100, and each device's values have a long upper tail."""
    rng = random.Random(0)
    levels = {f"pump-{n:03}": 10 ** rng.uniform(0, 2) for n in range(DEVICES)}
    for _ in range(ROUNDS):
        for device, level in levels.items():
            yield {"device": device, "pressure": round(level * rng.lognormvariate(0, 0.05), 4)}


def normal_shares(**job):
    """Bin each reading as it arrives, and return each device's share of "normal" ones, in rising order."""
    normal = collections.Counter()

    def count(output):
        normal[output["device"]] += output["pressure"] == "normal"

    streambin.run(readings(), count, quantiles=[0.05, 0.95], names=["low", "normal", "high"], **job)
    return sorted(rows / ROUNDS for rows in normal.values())


shares = {"one set of bins": normal_shares(), 'by="device"': normal_shares(by="device")}
print(f"The share of a device's {ROUNDS:,} readings that are normal, over {DEVICES} devices:")
print(f"{'':16}{'least':>7}{'median':>8}{'most':>8}")
for name, found in shares.items():
    print(f"{name:16}{found[0]:7.1%}{statistics.median(found):8.1%}{found[-1]:8.1%}")
