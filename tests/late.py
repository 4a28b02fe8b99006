"""Streams of events and late labels, and a slow join that knows only what the manual says."""

import collections
import csv
import dataclasses
import json
import random

JOB = {"key": "id", "target": "label"}
FLAGS = ["--key", "id", "--target", "label"]
FEATURES = "x", "y"


def counted(labels):
    return {name: count for name, count in dataclasses.asdict(labels).items() if count}


def events(count, start=0, **more):
    return [{"id": n, "x": n % 7 + 0.5, **more} for n in range(start, start + count)]


def write(path, messages):
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(message) + "\n" for message in messages))
        return path
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for message in messages for name in message)))
        writer.writeheader()
        writer.writerows(messages)
    return path


def make_messages(count, seed=0, wait=40):
    """Return events and labels. Some labels come first, twice, too late or never, or have no event."""
    rng, timed = random.Random(seed), []
    for n in range(count):
        event = {"id": n, "ts": 60 * n, "x": round(rng.random(), 4), "y": round(rng.gauss(0, 1), 4)}
        label = {"id": n, "label": "high" if event["x"] + rng.gauss(0, 0.1) > 0.6 else "low"}
        timed.append((n, event | label if rng.random() < 0.05 else event))
        for _ in range(rng.choice([0, 1, 1, 1, 1, 2])):
            timed.append(
                (n + rng.uniform(-0.2, 1.2) * wait, label | ({"id": -1 - n} if rng.random() < 0.03 else {}))
            )
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


def join(messages, model, wait):
    """Teach `model`. Return the outputs, the counts, and the probabilities that each label was given."""
    bins = getattr(model, "discretizer", model)
    outputs, counts, scored = [], collections.Counter(), []
    rows, held, done = {}, {}, {}

    def learn(key, y):
        _, x, guess = rows.pop(key)
        model.learn_one(x, y)
        done[key] = y is not None
        scored.extend([(guess, y)] * bool(guess and y is not None))

    for message in messages:
        key, y = message["id"], message.get("label")
        if "x" in message:
            x = {name: message[name] for name in FEATURES}
            outputs.append(message | bins.transform_one(x))
            if (guess := None if model is bins else model.predict_proba_one(x)) is not None:
                guess = guess if len(guess) > 1 else {}
                best = max(guess, key=guess.get, default=None)
                outputs[-1] |= {"prediction": best, "probability": guess.get(best)}
            rows[key] = len(outputs), x, guess
            if key in held:
                counts.update(["matched", "early"] if y is None else ["twice"])
                early = held.pop(key)[1]
                learn(key, early if y is None else y)
            elif y is not None:
                learn(key, y)
            for old in [key for key, row in rows.items() if row[0] <= len(outputs) - wait]:
                counts["never"] += 1
                learn(old, None)
            for old in [key for key, label in held.items() if label[0] <= len(outputs) - wait]:
                counts["unmatched"] += 1
                del held[old]
        elif key in rows:
            counts["matched"] += 1
            learn(key, y)
        elif key in held or done.get(key):
            counts["twice"] += 1
        elif key in done:
            counts["late"] += 1
            done[key] = True
        else:
            held[key] = len(outputs), y
    return outputs, +(counts + collections.Counter(waiting=len(rows), held=len(held))), scored
