from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from gx_label_noise.detectors import (
    CleanedClassifier,
    ConsensusDetector,
    CutEdgeDetector,
    LabelCleaner,
    MarginDetector,
    RelaxationDetector,
)


@parametrize_with_checks(
    [
        ConsensusDetector(),
        CutEdgeDetector(),
        RelaxationDetector(),
        MarginDetector(),
        LabelCleaner(CutEdgeDetector()),
        CleanedClassifier(LogisticRegression(), RelaxationDetector()),
    ]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
