import pytest
from manual import PAGES, follow, name, needs


@pytest.mark.parametrize("page", [page for page in PAGES if needs(page) == "spark"], ids=name)
def test_a_reader_can_follow_a_page(page, spark, tmp_path):
    assert follow(page, tmp_path, spark=spark, folder=tmp_path)
