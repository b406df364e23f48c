import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris

from benchmarks.published import TABLE_6, TABLE_7
from gx_label_noise.detectors import (
    expected_error,
    feature_space_measure,
    kernel_target_alignment,
    wilks_lambda,
)
from gx_label_noise.errors import LabelAuditError
from tests.support import blobs, shared


def test_wilks_on_iris_gives_the_textbook_manova():
    found = wilks_lambda(*load_iris(return_X_y=True))
    assert (found.value, found.rao, found.bartlett) == pytest.approx(
        (0.02344, 199.15, 546.12), rel=1e-3
    )


def test_raos_test_on_one_feature_is_anova_and_bartletts_is_close():
    X, y, _ = blobs(90, 3, apart=0.7)
    found, anova = (
        wilks_lambda(X[:, :1], y),
        stats.f_oneway(*(X[y == code, 0] for code in range(3))),
    )
    assert (found.rao, found.rao_p_value) == pytest.approx((anova.statistic, anova.pvalue))
    assert found.bartlett_p_value == pytest.approx(anova.pvalue, rel=0.05)


def test_wilks_ignores_a_repeated_column_and_refuses_too_many():
    X, y, _ = blobs(50)
    assert wilks_lambda(np.c_[X, 250 * X[:, 0]], y) == pytest.approx(wilks_lambda(X, y))
    with pytest.raises(LabelAuditError, match="Reduce the features"):
        wilks_lambda(*blobs(20, features=30)[:2])


def test_kernel_indices_equal_their_definitions_in_an_explicit_feature_space():
    X, y, _ = blobs(300, apart=2, features=2)
    kernel, same = np.exp(-0.5 * ((X[:, None] - X) ** 2).sum(axis=2)), y[:, None] == y
    alignment = (kernel * same).sum() / np.sqrt((kernel**2).sum() * same.sum())
    assert kernel_target_alignment(X, y, gamma=0.5) == pytest.approx(alignment)
    values, vectors = np.linalg.eigh(kernel)
    mapped = vectors * np.sqrt(values.clip(0))
    line = mapped[y == 1].mean(axis=0) - mapped[y == 0].mean(axis=0)
    spread = sum((mapped[y == code] @ line / np.linalg.norm(line)).std() for code in (0, 1))
    assert feature_space_measure(X, y, gamma=0.5) == pytest.approx(spread / np.linalg.norm(line))


@pytest.mark.parametrize("name", ["sonar", "letter_r_vs_b"])
def test_table_6(name):
    X, y = shared(name)
    found = wilks_lambda(X, y).value, kernel_target_alignment(X, y), feature_space_measure(X, y)
    assert found == pytest.approx(TABLE_6.loc[name, ["wilks", "kta", "fsm"]].tolist(), abs=0.004)


def test_expected_error_follows_table_7():
    for name, line in TABLE_7.iterrows():
        assert expected_error(0.3, name) == pytest.approx(0.3 * line["slope"] + line["intercept"])
    assert expected_error(0, "svm") == 0
