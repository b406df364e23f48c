"""The main path, for every kind of label: sample, screen, fit, score, total.

The sample remembers each step, so the checks of one suite share whatever steps they agree on.
"""

from typing import TYPE_CHECKING

from gx_label_noise.audit.graphs import fit_transductive
from gx_label_noise.audit.model import LabelModel, fit_consensus, grader_for, make_detector
from gx_label_noise.audit.reference import trusted_for
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import Screening, screen_columns
from gx_label_noise.audit.tally import score_rows
from gx_label_noise.audit.totals import Totals
from gx_label_noise.audit.trusted import Trusted, fit_to_batch
from gx_label_noise.options import Options

if TYPE_CHECKING:
    from gx_label_noise.audit.audit import Audit


def run_steps(audit: "Audit", options: Options, *, for_rates: bool = False) -> Totals:
    """Judge every row of a table, by the method that `options` name."""
    sample, is_the_default = audit.sample, options.method == Options.method
    sample.require_enough_labels(options.max_unassessed)
    # A reference takes the place of the table's own rows, and is screened as it is learnt.
    basis = trusted_for(sample, options) or screen_columns(sample, for_a_rate=is_the_default)
    model = fit_model(sample, basis, options)
    grader = grader_for(sample, model, options, for_rates=for_rates)
    tally = score_rows(sample, grader, None if audit.by == sample.layout.label else audit.by)
    return Totals(sample, grader, tally, options)


def fit_model(sample: Sample, basis: Screening | Trusted, options: Options) -> LabelModel:
    """By a reference, by one of the papers' methods, or by the default one."""
    detector = make_detector(options)
    key = basis, options.method, repr(detector.get_params())
    if isinstance(basis, Trusted):
        return sample.once(key, fit_to_batch, sample, basis, detector.threshold)
    if options.method != Options.method:
        return sample.once(key, fit_transductive, sample, detector)
    return sample.once(key, fit_consensus, sample, basis, options, detector.threshold)[0]
