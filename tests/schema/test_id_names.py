"""A field whose name plainly says id or time passes through."""

import pytest

import streambin
from streambin import Discretizer, Rule

IDS = ["ID", "id", "order_id", "orderId", "OrderID", "Order ID", "userid", "order.id", "uuid", "made_by_id"]
TIMES = ["Time", "ts", "TimeStamp", "timestamp_ms", "event_time", "order_date", "createdAt", "sent_at_utc"]
IDS += ["txnid", "parent_orderid", "id_order"]
TIMES += ["order_time", "TransactionTime", "created_at_date"]
LIKE_IDS = ["humid", "paid", "COVID", "has_id", "id_checks", "id_01", "n_ids", "clicks_per_id"]
LIKE_TIMES = ["response_time", "Reaction.Time", "time_on_site", "time_ms", "sales_to_date", "1007_s_at"]
LIKE_TIMES += ["balance_at_end_date", "speed_on", "mean_ts", "avg_order_time"]
ROWS = [{"order_id": 7199 + n, "x": n % 7, "y": n % 2} for n in range(30)]


def written(rows=ROWS, **options):
    outputs = []
    streambin.run(rows, outputs.append, **options)
    return outputs


def test_only_a_plain_name_passes_through():
    [output] = written([dict.fromkeys(IDS + TIMES + LIKE_IDS + LIKE_TIMES, 7199)])
    assert [name for name, value in output.items() if value == 7199] == IDS + TIMES


def test_the_last_part_of_a_path_decides():
    row = {"order": {"id": 7199, "total": 5}, "meta": {"time": 17}, "time": {"hour": 9}}
    assert written([row], nested=True) == [row | {"order": {"id": 7199, "total": 0}, "time": {"hour": 0}}]


def test_a_file_keeps_its_ids_and_the_first_run_says_so(tmp_path, caplog):
    source, to = tmp_path / "in.csv", tmp_path / "out.csv"
    for count in (300, 600):
        lines = [f"{7199 + n},{n}.50,{n % 7},{n % 2}\n" for n in range(count)]
        source.write_text("".join(["order_id,ts,x,y\n", *lines]))
        streambin.run(source, to, target="y", state=tmp_path / "state")
    assert [line.split(",")[:2] for line in to.read_text().splitlines()[1:]] == [
        line.split(",")[:2] for line in lines
    ]
    assert [note.partition(";")[0] for note in caplog.messages] == [
        "ids and times pass through: 'order_id', 'ts'"
    ]


@pytest.mark.parametrize(
    "options",
    [{"features": "order_id,x"}, {"categorical": "order_id"}, {"rules": [Rule("order_id", max_bins=3)]}],
)
def test_a_field_that_the_user_names_is_binned(options):
    assert max(row["order_id"] for row in written(target="y", **options)) < 100


def test_a_state_that_bins_an_id_goes_on(tmp_path):
    model = Discretizer()
    model.learn_one({"order_id": 1, "x": 1}, 0)
    model.save(tmp_path / "state")
    for frozen in (True, False):
        assert written(target="y", state=tmp_path / "state", frozen=frozen)[0]["order_id"] == 0


def test_a_classifier_still_reads_the_words_of_an_id(tmp_path):
    rows = [{"shop_id": "ab"[n % 2], "x": 1, "y": n % 2} for n in range(100)]
    streambin.run(rows, target="y", model="naive-bayes", state=tmp_path / "state")
    assert [row["prediction"] for row in written(rows[:2], state=tmp_path / "state", frozen=True)] == [0, 1]
