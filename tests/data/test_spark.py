import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from great_expectations.expectations.row_conditions import Column

import gx_label_noise.expectations as gxl
from gx_label_noise import LabelAuditError, audit_labels, score_spark_frame
from tests.data.engines import (
    assert_action_shows_columns,
    assert_same,
    assert_same_for_other_kinds,
    assert_same_spot_check,
    awkward_table,
    checks,
    other_kinds,
)
from tests.gate import context_at, reason
from tests.support import blobs

pytestmark = pytest.mark.xdist_group("spark")


def batch_of(frame):
    asset = context_at().data_sources.add_spark("spark", persist=False).add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})


def test_every_expectation_gives_the_pandas_result(spark, tmp_path, reference, on_pandas):
    awkward_table().to_parquet(tmp_path / "rows.parquet", coerce_timestamps="us")
    batch = batch_of(spark.read.parquet(str(tmp_path / "rows.parquet")).repartition(2))
    assert_same(
        batch.validate(gx.ExpectationSuite("all", checks(reference)), result_format="COMPLETE"),
        on_pandas,
    )


def test_the_action_fetches_the_columns_to_show(spark, tmp_path):
    awkward_table().to_parquet(tmp_path / "rows.parquet", coerce_timestamps="us")
    context, frame = context_at(), spark.read.parquet(str(tmp_path / "rows.parquet"))
    asset = context.data_sources.add_spark("spark", persist=False).add_dataframe_asset("rows")
    data = asset.add_batch_definition_whole_dataframe("all")
    assert_action_shows_columns(context, data, tmp_path / "out", {"dataframe": frame})


def test_a_spot_check_is_drawn_and_judged_on_the_executors(spark, tmp_path):
    awkward_table().to_parquet(tmp_path / "rows.parquet", coerce_timestamps="us")
    frame = spark.read.parquet(str(tmp_path / "rows.parquet")).repartition(2)
    assert_same_spot_check(frame, batch_of(frame), tmp_path)


def test_the_scored_frame_equals_audit_rows_with_arrays_and_ml_vectors(spark):
    from pyspark.ml.functions import array_to_vector

    X, y, _ = blobs(400, noise=0.1, features=6)
    labels = pd.Series(y, dtype="Int64").mask(np.arange(400) == 3)
    frame = pd.DataFrame(
        {"id": range(400), "array": X[:, :3].tolist(), "vector": X[:, 3:].tolist(), "label": labels}
    )
    remote = spark.createDataFrame(frame).withColumn("vector", array_to_vector("vector"))
    odd = (
        "timestamp'9999-12-31 23:59:59' AS until",
        "interval '2' year AS term",
        "interval '3' hour AS wait",
    )
    remote = remote.selectExpr("*", *odd)
    scored = score_spark_frame(remote, "label", id_columns="id")
    assert scored.schema.fields[:7] == remote.schema.fields
    found, expected = (
        scored.drop("vector", "until", "term", "wait").orderBy("id").toPandas(),
        audit_labels(frame, "label", id_columns="id").rows,
    )
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-7)
    assert found["status"].tolist() == expected["status"].tolist()
    assert found["suggested_label"].astype("Int64").equals(expected["suggested_label"])
    with pytest.raises(LabelAuditError, match="Give a prefix"):
        score_spark_frame(scored, "label", feature_columns=["array"])


def test_the_driver_never_receives_the_table_and_refusals_stay_flat(spark):
    columns = [f"randn({seed}) + id % 2 * 3 AS x{seed}" for seed in range(8)]
    frame = spark.range(100_000, numPartitions=5).selectExpr(
        "id", "IF(id % 50 < 2, 1 - id % 2, id % 2) AS label", *columns
    )
    batch, rate = batch_of(frame), gxl.ExpectColumnLabelNoiseRateToBeBetween
    found = batch.validate(
        rate(
            column="label",
            id_columns=["id"],
            max_value=0.02,
            max_fit_rows=2000,
            row_condition=Column("id") >= 1000,
        )
    )
    assert found.result, found.exception_info
    assert found.result["observed_value"] == pytest.approx(0.04, abs=0.002)
    assert found.result["details"]["n_assessed"] == 99_000
    assert reason(batch.validate(rate(column="x0", max_value=0.1))).startswith(
        "Column 'x0' is not one class per row"
    )


def test_numbers_tags_and_votes(spark):
    frame = other_kinds()[0]
    remote = spark.createDataFrame(frame).coalesce(1)
    assert_same_for_other_kinds(batch_of(remote))
    listed = remote.selectExpr("x0", "id", "array_remove(split(tags, '[|]'), '') AS tags")
    scored = score_spark_frame(listed, "tags", task="tags", id_columns="id").where(
        "status = 'suspect'"
    )
    assert {tuple(row["suggested_label"]) for row in scored.collect()} == {(), ("up", "warm")}
