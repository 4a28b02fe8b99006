"""The kind of a column, from a file's first rows."""

import pytest

from streambin.schema.kinds import CODE, NUMBER, surveyed


@pytest.mark.parametrize(
    ("codes", "others", "kind"),
    [(15, "0.{}", NUMBER), (15, "-{}", NUMBER), (15, "{}", CODE), (300, "{}.1", CODE)],
)
def test_a_few_codes_do_not_make_codes_of_measurements(codes, others, kind):
    values = ["007"] * codes + [others.format(n) for n in range(1, 1000 - codes)]
    assert surveyed(values, True, None, 0).kind == kind
