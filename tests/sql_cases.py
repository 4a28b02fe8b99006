"""Models and rows on which every SQL engine must agree with `transform_one`."""

import functools
import math
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa

from streambin import Discretizer, Rule
from streambin.estimators.discretizer import view_of

HUGE = sys.float_info.max
CUTS = [-HUGE, -1e22, -2.5, 0.0, 5e-324, 1e-7, 0.1, 1 / 3, 2.0, 2.0**24, 2.0**53, 2.0**63, HUGE]
TEXTS = [
    "it's",
    'a "b"',
    "back\\",
    "\\'",
    "\\n",
    "`c`",
    "${x}",
    "${env:HOME}",
    "two\r\nlines",
    "é 中 😀",
    "%s ?",
]
TEXTS += ["*/ --;", "a.b", "select"]
PRICES = [Decimal(n) / 1000 for n in range(1118, 9000, 617)]


def around(cuts):
    near = [math.nextafter(cut, side) for cut in cuts for side in (-math.inf, cut, math.inf)]
    return [*near, None, math.nan, math.inf, -math.inf, -0.0]


def table_of(columns):
    """Repeat each column's values to one length, and number the rows."""
    n = max(len(values) for values, _ in columns.values())
    arrays = {name: pa.array((values * n)[:n], kind) for name, (values, kind) in columns.items()}
    return pa.table({"row": range(n), **arrays})


def every_type(output):
    """Return a model, and a table of all types of column with values that it has and has not seen."""
    decimals = ["0.1", "0.100000000000000005", "0.100000000000000013", "0.333333333333333315", "-2.5"]
    numbers = {
        "double": (around([*CUTS, -1.0, 0.7]), pa.float64()),
        "float": ([0.1, 1 / 3, 0.7, -1.0, 1e-7, 2.0**24, -0.0, math.nan, math.inf, None], pa.float32()),
        "long": ([2**53, 2**53 + 1, 2**53 + 2, 2**63 - 1, -(2**63), -1, 0, None], pa.int64()),
        "int": ([-3, -2, -1, 0, 1, 2, 3, 2**24, 2**24 + 1, 2**31 - 1, None], pa.int32()),
        "decimal": (
            [*map(Decimal, decimals), Decimal("0.7"), Decimal(2**53 + 1), None],
            pa.decimal128(38, 18),
        ),
        "price": ([*PRICES, None], pa.decimal128(38, 18)),
        "learned": ([0.5, 1.0, 2.0, 3.25, None], pa.float64()),
    }
    categories = {  # those that are learned, those that are not, and the type
        "text": ([*TEXTS, "", "A", "-1", "NULL", "n/a", None], ["a", "A ", "it", "0.7"], pa.string()),
        "flag": ([True, False, None], [], pa.bool_()),
        "code": ([1, 2, -1, 2**53, 2**53 + 1, None], [0, 2**53 + 2], pa.int64()),
        "rate": ([*range(24), 0.1, 0.7, math.inf, None], [-0.0, 0.2, math.nan, -math.inf], pa.float64()),
        "small": ([0.1, 2.0**24, 2.5], [math.nan, None, 3.0], pa.float32()),
        "void": ([None], ["a"], pa.string()),
    }
    rules = [
        Rule(special=[-1, 0.7]),
        Rule(["double", "float", "long", "int", "decimal"], cuts=CUTS),
        Rule("price", cuts=PRICES),
        Rule(list(categories), categorical=True),
        Rule("text", special=["n/a", -1]),
    ]
    model, rng = Discretizer(output=output, rules=rules, event=True), np.random.default_rng(0)
    known = table_of(numbers | {name: (seen, kind) for name, (seen, _, kind) in categories.items()})
    model.learn_many(known.drop_columns("row")[:1])
    for name in known.column_names[1:]:
        values = known[name].to_pylist()
        rates = {value: rng.choice([0.1, 0.5, 0.9]) for value in values}
        model.learn_many(
            pa.table({name: known[name].take([*range(len(values))] * 30)}),
            [rng.random() < rates[value] for value in values * 30],
        )
    model.refresh()
    assert all(len(model.bins(name)) > 4 for name in ("text", "code", "rate", "learned"))
    return model, table_of(numbers | {name: (a + b, kind) for name, (a, b, kind) in categories.items()})


def awkward_names(output):
    table = table_of({name: ([i - 1.5, None], pa.float64()) for i, name in enumerate(TEXTS)})
    model = Discretizer(output=output, rules=[Rule(cuts=[0, 2.5])])
    model.learn_many(table.drop_columns("row"))
    return model, table


def named_bins(output):
    """Return names that look like numbers or need quotes, on spread, constant and too few values."""
    rules = [Rule(quantiles=[0.05, 0.95], names=["1", "it's", "2.50"], special=-1)]
    rules.append(Rule("fixed", cuts=range(len(TEXTS) - 1), names=TEXTS))
    model = Discretizer(output=output, rules=rules)
    model.learn_one({"few": 1.0})
    for n in range(200):
        model.learn_one({"spread": n / 7, "constant": 0.1, "zero": 0.0, "fixed": n % 16})
    lines = {name: [*around(model.cut_points[name]), -1.0, 0.5] for name in model.cut_points}
    return model, table_of({name: (values, pa.float64()) for name, values in lines.items()})


def edited_bins(output):
    """Return bins that rules have grouped, joined and made neutral."""
    rules = [
        Rule("x", cuts=[0, 5], join={"missing": 3, -1: math.inf}, neutral=-2),
        Rule("z", join={-1: "missing"}),
        Rule(
            "job", groups=[["a", "it's"], ["c", "never"]], join={"missing": "c", "other": "a"}, neutral="n/a"
        ),
    ]
    columns = {
        "x": ([-3.0, -2.0, -1.0, 1.0, 4.0, 9.0, None], pa.float64()),
        "z": ([-1.0, 1.0, 2.0, 3.0, None], pa.float64()),
        "job": (["a", "it's", "c", "d", "n/a", None] * 35, pa.string()),
    }
    model, table = Discretizer(output=output, rules=rules, event=True), table_of(columns)
    model.learn_many(table.drop_columns("row"), np.arange(len(table)) % 7 + np.arange(len(table)) % 5 > 5)
    return model, table[:30]


def many_bins(output):
    """Return 1,024 bins whose cut points have every digit and size, and 256 special values."""
    rng = np.random.default_rng(1)
    cuts = np.sort(rng.normal(size=1023) * 10.0 ** rng.integers(-300, 300, 1023)).tolist()
    model = Discretizer(output=output, rules=[Rule(cuts=cuts, special=cuts[::4])])
    model.learn_one({"x": 1.0})
    return model, table_of({"x": (around(cuts), pa.float64())})


def retyped(output):
    """Return a model that learned its categories as one type, and a table that has them as another."""
    codes, rates = [0, 1, 2, -3, 10**7, 2**53 + 1], [0.1, 0.002, 2.5, 1 / 3, 1e-7, 123456792.0]
    texts = ["0", "1", "1.0", "01", "-3", "10000000", "0.1", "2.5", "2.50", "true", "False", "no", None]
    cases = {  # what is learned, what the table holds, and its type
        "text to int": (map(str, codes), [*codes, 7, 2**53, None], pa.int64()),
        "text to double": (map(str, codes + rates), [*codes[:5], *rates, -0.0, math.nan], pa.float64()),
        "text to float": (map(str, codes + rates), [*codes[:5], *rates, math.nan, None], pa.float32()),
        "text to decimal": (texts, [*map(Decimal, ["1", "0.1", "0", "4"]), None], pa.decimal128(12, 2)),
        "text to flag": (["true", "False"], [True, False, None], pa.bool_()),
        "int to text": (codes, texts, pa.string()),
        "double to text": ([*rates, 1.0], texts, pa.string()),
        "flag to text": ([True, False], texts, pa.string()),
        "mixed to text": ([1, "no", True, "2.50", 2.5], texts, pa.string()),
    }
    model = Discretizer(output=output, rules=[Rule(categorical=True)], classes=[False, True])
    for name, (learned, _, _) in cases.items():
        for n, value in enumerate(learned):
            for k in range(60):
                model.learn_one({name: value}, k < 30 * (n % 3))
    model.refresh()
    assert all(len(model.bins(name)) > 2 for name in cases)
    return model, table_of({name: (values, kind) for name, (_, values, kind) in cases.items()})


def many_categories(output):
    """Return groups that list thousands of names and of numbers."""
    codes = np.tile(np.arange(3000), 8)
    model = Discretizer(output=output, rules=[Rule(categorical=True)])
    model.learn_many(pa.table({"name": [f"shop {n}" for n in codes], "code": codes}), codes % 2)
    model.refresh()
    assert all(sum(len(one.values) for one in model.bins(name)) == 3000 for name in ("name", "code"))
    some = range(0, 3100, 7)
    return model, table_of(
        {"name": ([f"shop {n}" for n in some], pa.string()), "code": ([*some], pa.int32())}
    )


def typed_numbers(output):
    """Return numbers that no float32 equals, and a column of the floats at and around each."""
    cuts, special = [-1e9 - 1, 0.1, 0.100000001, 0.7, 1 / 1.1, 3e38], [-999.9, -999999999, 0.3]
    rules = [
        Rule("fixed", cuts=cuts, special=special),
        Rule("tenths", round_to=0.1),
        Rule("short", round_to="auto"),
    ]
    model, tenths = Discretizer(output=output, rules=rules), np.arange(600) % 12
    model.learn_many(pa.table(dict.fromkeys(["fixed", "tenths", "short"], tenths / 10)), tenths // 2 % 2)
    at = np.float32([*cuts, *special, *np.arange(12) / 10])
    values = np.concatenate([at, np.nextafter(at, np.float32(np.inf)), np.nextafter(at, np.float32(-np.inf))])
    return model, table_of(dict.fromkeys(["fixed", "tenths", "short"], (values.tolist(), pa.float32())))


def _by_group(output, keys, others):
    """Return a model with a group for each line of `keys`, and a table with those and the `others`.

    The last group is young, and the one before it has had only `bins`, whose name a look-up uses too.
    """
    rules = [Rule("bins", special=[-1, 0.7]), Rule("tenths", round_to=0.1), Rule("shop", categorical=True)]
    model = Discretizer(output=output, rules=rules, by=keys.column_names, event=True)
    rng, lines = np.random.default_rng(2), rows_of(keys)
    for g, key in enumerate(lines):
        for n in range(3 if g == len(lines) - 1 else 250):
            shop = ["a", "it's", 7, "a|b"][n % 4]
            x = {
                "bins": [g + rng.random(), -1, None][max(0, n % 10 - 7)],
                "tenths": n % 12 / 10,
                "shop": shop,
            }
            y = (x["bins"] or 0) > g + 0.5 or (n + g) % 4 == 0 or n % 12 > 8 + g % 3
            model.learn_one(key | ({"bins": x["bins"]} if g == len(lines) - 2 else x), y)
    assert len({model.group(key).cut_points["bins"] for key in model.groups}) >= len(lines) - 1
    every, taken, numbers = pa.concat_tables([keys, others]), [], []
    for g in range(len(every)):
        cuts = model.group(model.groups[g]).cut_points["bins"] if g < len(lines) else model.cut_points["bins"]
        values = [*around(cuts), -1.0, 0.7, *(g + np.arange(12) / 12).tolist()]
        taken, numbers = taken + [g] * len(values), numbers + values
    table = table_of(
        {
            "bins": (numbers, pa.float64()),
            "tenths": ([*np.arange(12) / 10, None], pa.float32()),
            "shop": (["a", "it's", "7", "7.0", "a|b", "new", None], pa.string()),
        }
    )
    for name in keys.column_names:
        table = table.append_column(name, every[name].take(taken))
    return model, table


@functools.cache
def text_keys(output):
    keys = [*TEXTS, "7", "007", "2.5", "true", "abc", "A", " B ", "partly", "young"]
    others = ["7.0", "007.0", "abc.0", "2.50", "TRUE", "1", "a", "", None]
    others += ["A ", "B", " 7.0", "\ttrue\r\n", "abc\xa0", "a bc", " "]
    return _by_group(output, pa.table({"device": keys}), pa.table({"device": others}))


@functools.cache
def number_keys(output):
    keys, others = [0.0, 7.0, -3.0, 0.1, 1e-7, 1e7, 2.0**60, math.inf, 1.5, 9.0], [-0.0, 1.0, math.nan, None]
    return _by_group(output, pa.table({"key_": keys}), pa.table({"key_": others}))


@functools.cache
def narrow_keys(output):
    keys, others = [0.1, 1.1, 7.0, 2.0**60, 2.5, 9.0], [0.2, math.nan, None]
    return _by_group(output, *(pa.table({"unit": pa.array(one, pa.float32())}) for one in (keys, others)))


@functools.cache
def several_keys(output):
    def table(*lines):
        return pa.table(dict(zip(["site", "zone", "unit", "on"], zip(*lines, strict=True), strict=True)))

    keys = [("a|b", "c", 2**53 + 1, True), ("a", "b|c", 2**53 + 1, True), ("a", "b", 7, False)]
    keys += [("a", "b", 8, True), ("z", "z", 0, False)]
    others = [("a", "b|c", 2**53, True), ("a", None, 7, False), ("a", "b", 7, True), ("a", "b", None, None)]
    return _by_group(output, table(*keys), table(*others))


@functools.cache
def many_groups(output, n=1000):
    rng, units = np.random.default_rng(3), np.tile(np.arange(n), 64)
    model = Discretizer("quantile", max_bins=3, output=output, by="unit")
    model.learn_many(pa.table({"unit": units, "x": units + rng.normal(size=len(units))}))
    units = np.arange(n + 5)
    return model, pa.table({"row": units, "unit": units, "x": units + rng.normal(size=len(units))})


BY_GROUP = [
    *((text_keys, output) for output in ("interval", "woe")),
    *((number_keys, output) for output in ("id", "centroid")),
    *((several_keys, output) for output in ("onehot", "centroid-filled")),
    (many_groups, "ordinal"),
    (narrow_keys, "ordinal"),
]


def rows_of(table, has_float32=True):
    """Return a table's rows, in which a 32-bit float is NumPy's."""
    singles = [field.name for field in table.schema if field.type == pa.float32() and has_float32]
    return [
        row | {name: np.float32(row[name]) for name in singles if row[name] is not None}
        for row in table.to_pylist()
    ]


def assert_agrees(model, table, names, rows, one_column=False, has_float32=True):
    """Check a query's rows, which start with `row`. With `one_column`, one-hot output is a name."""
    rows = sorted(map(tuple, rows))
    for given, row in zip(rows_of(table.drop_columns("row"), has_float32), rows, strict=True):
        wanted, found = model.transform_one(given), dict(zip(names[1:], row[1:], strict=True))
        wanted = {name: code for name, code in wanted.items() if name not in key_fields(model)}
        if model.output == "onehot" and one_column:
            found = dict.fromkeys(found.values(), 1)
        elif model.output == "onehot":
            found = {name: flag for name, flag in found.items() if flag != 0}
        assert comparable(found) == comparable(wanted), given


def key_fields(model):
    return view_of(model).settings.by or ()


def comparable(row):
    """SQLite has no NaN but NULL."""
    return {name: None if x is None or x != x else (type(x), x) for name, x in row.items()}
