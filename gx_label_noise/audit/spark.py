"""`score_spark_frame`."""

from typing import Any

from gx_label_noise.audit.opening import open_table
from gx_label_noise.audit.rule import cannot_tell
from gx_label_noise.errors import LabelAuditError, import_extra
from gx_label_noise.kinds.opening import is_spark_frame
from gx_label_noise.options import Options
from gx_label_noise.wording import name_some


def score_spark_frame(frame: Any, label: str, *, prefix: str = "", **options: Any) -> Any:
    """A Spark DataFrame with the columns suggested_label, score and status added, each after `prefix`.

    The model is fitted now, on a sample; rows are scored on the executors when the result is used.
    `options` are those of `audit_labels`.
    """
    import_extra("pyspark.sql", "spark", "score_spark_frame")
    if not is_spark_frame(frame):
        raise LabelAuditError(
            f"Expected a Spark DataFrame; got {type(frame).__name__}. Use audit_labels."
        )
    from gx_label_noise.data.spark import SparkSource

    grader = open_table(SparkSource(frame), Options(label, **options)).grader
    if made := [name for name in grader.layout.read if name not in frame.columns]:
        raise LabelAuditError(
            f"score_spark_frame needs plain columns, and {name_some(made)} is made from others. "
            "Add it with withColumn, or check the frame with an expectation."
        )
    model = grader.model
    if model.noise_rate is not None and not model.noise_rate.known:
        reason = cannot_tell(label, model.findings)
        raise LabelAuditError(reason.message, reason.code)
    return SparkSource(frame, grader.layout.read).graded(grader, prefix)
