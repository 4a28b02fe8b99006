import collections
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streambin.reports.sample import Sample, inconsistency

records = st.dictionaries(st.sampled_from("abc"), st.sampled_from([0, 1, 2, None]))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(records, st.sampled_from(["x", "y", "z", None]))))
def test_inconsistency_agrees_with_counting_equal_rows(rows):
    rows = [({}, "x"), *rows]
    sample, groups = Sample(), collections.defaultdict(collections.Counter)
    for x, y in rows:
        sample.add(x, y)
        if y is not None:
            groups[x.get("a"), x.get("b"), x.get("c")][y] += 1
    outside = sum(group.total() - max(group.values()) for group in groups.values())
    coded = ((places, values.astype(np.int64)) for places, values in sample.features().values())
    assert inconsistency(sample.labels, coded) == pytest.approx(outside / sum(y is not None for _, y in rows))


def test_rows_come_back_with_their_text_but_not_what_was_forgotten():
    sample = Sample()
    sample.add({"a": 1, "t": "text", "c": 3}, 2)
    sample.forget("c")
    sample.add({"c": "word"}, 0)
    sample.add({"b": math.inf, "a": 2, "flag": True}, 3)
    first, second = (
        [({"a": 1, "t": "text"}, 2), ({"c": "word"}, 0)],
        [({"b": math.inf, "a": 2, "flag": True}, 3)],
    )
    assert list(sample.chunks(2)) == [first, second]
    assert list(sample.features()) == ["a", "b"]
