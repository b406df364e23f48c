"""The main path, for every kind of label: sample, screen, fit, score, total.

The sample remembers each step, so the checks of one suite share whatever steps they agree on.
"""

from collections.abc import Hashable

from gx_label_noise.audit.graphs import fit_transductive
from gx_label_noise.audit.model import LabelModel, fit_consensus, grader_for, make_detector
from gx_label_noise.audit.reference import trusted_for
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import screen_columns
from gx_label_noise.audit.tally import score_rows
from gx_label_noise.audit.totals import Totals
from gx_label_noise.audit.trusted import fit_to_batch
from gx_label_noise.options import Options


def run_steps(
    sample: Sample, by: Hashable | None, options: Options, *, for_rates: bool = False
) -> Totals:
    """Judge every row of the sample's table, by the method that `options` name."""
    sample.require_enough_labels(options.max_unassessed)
    grader = grader_for(sample, fit_model(sample, options), options, for_rates=for_rates)
    tally = score_rows(sample, grader, None if by == sample.layout.label else by)
    return Totals(sample, grader, tally, options)


def fit_model(sample: Sample, options: Options) -> LabelModel:
    """Screen the columns and fit: by a reference, by one of the papers' methods, or by the default one."""
    detector = make_detector(options)
    key = options.method, repr(detector.get_params())
    if options.reference is not None:
        # It takes the place of the table's own rows, and is screened as it is learnt.
        trusted = trusted_for(sample, options)
        return sample.once((trusted, key), fit_to_batch, sample, trusted, detector.threshold)
    if options.method != Options.method:
        return sample.once(key, fit_transductive, sample, detector)
    screening, threshold = screen_columns(sample), detector.threshold
    return sample.once(key, lambda: fit_consensus(sample, screening, options, threshold)[0])
