"""Streams for a scorecard to learn, and how it fares on them."""

import collections
import random

import numpy as np


def made(rule, n, features=3, seed=0, noise=0.0):
    rng = random.Random(seed)
    for t in range(n):
        x = {f"x{i}": rng.random() for i in range(features)}
        yield x, rule(t, *x.values()) ^ (rng.random() < noise), 1.0


def hits(model, stream, delay=1):
    waiting, found = collections.deque(), []
    for x, y, _ in stream:
        found.append(model.predict_one(x) == y)
        waiting.append((x, y))
        if len(waiting) == delay:
            model.learn_one(*waiting.popleft())
    return np.array(found)


def crossed(n, seed=0):
    return made(lambda _, a, b, c: (a > 0.3) ^ (b > 0.35), n, seed=seed)
