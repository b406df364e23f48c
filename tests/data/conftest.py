import pytest

from tests.data.engines import awkward_table, checks
from tests.gate import validate


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "trusted.parquet"
    awkward_table()[300:900].to_parquet(path)
    return path


@pytest.fixture(scope="session")
def on_pandas(reference):
    found = validate(awkward_table(), *checks(reference), result_format="COMPLETE")
    assert found.results[1].result["details"]["sampled"]
    return found
