import pytest
from manual import PAGES, follow, name, needs

import streambin
from streambin.connectors import published


@pytest.mark.parametrize("page", [page for page in PAGES if needs(page) == "spark"], ids=name)
def test_a_reader_can_follow_a_page(page, spark, kafka, kafka_server, tmp_path):
    kafka.create("raw")
    kafka.put("raw", [{"age": n % 50, "adult": n % 50 >= 18} for n in range(500)])
    assert follow(page, tmp_path, {9092: kafka_server.port}, spark=spark, folder=tmp_path)
    assert streambin.from_bytes(published.read(kafka.url("models"))).cut_points == {"age": (17.5,)}
