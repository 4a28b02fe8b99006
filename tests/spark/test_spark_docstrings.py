import pytest
from manual import follow_docstrings, modules_with_examples


@pytest.mark.parametrize("module", [one for one in modules_with_examples() if ".spark." in one])
def test_the_examples_run(module, spark, tmp_path):
    follow_docstrings(module, tmp_path, spark=spark, folder=tmp_path)
