"""Prints made-up payments and their late verdicts as commands for redis-cli."""

import json
import random

rng, timed = random.Random(0), []
for n in range(5000):
    amount, days = round(rng.lognormvariate(3.5, 1), 2), int(rng.expovariate(1 / 300))
    fraud = rng.random() < 0.02 + 0.45 * (amount > 120) + 0.45 * (days < 30)
    timed.append((n, "payments", {"id": f"p{n}", "amount": amount, "account_days": days}))
    if n < 4800:  # the verdicts on the last ones have not come yet
        timed.append((n + rng.expovariate(1 / 200), "verdicts", {"id": f"p{n}", "fraud": fraud}))
for _, stream, message in sorted(timed, key=lambda item: item[0]):
    print(f"XADD {stream} * data '{json.dumps(message)}'")
