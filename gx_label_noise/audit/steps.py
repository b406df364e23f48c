"""The main path, for every kind of label: sample, screen, fit, score, total.

The sample remembers each step, so the checks of one suite share whatever steps they agree on.
"""

from os import PathLike
from typing import TYPE_CHECKING

from gx_label_noise.audit.graphs import fit_transductive
from gx_label_noise.audit.model import LabelModel, fit_consensus, grader_for, make_detector
from gx_label_noise.audit.reference import trusted_for
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import Screening, screen_columns
from gx_label_noise.audit.tally import score_rows
from gx_label_noise.audit.totals import Totals
from gx_label_noise.audit.trusted import fit_to_batch
from gx_label_noise.options import Options

if TYPE_CHECKING:
    from gx_label_noise.audit.audit import Audit


def run_steps(audit: "Audit", options: Options) -> Totals:
    """Judge every row of a table, by the method that `options` name."""
    sample = audit.samples.take(audit.source, options)
    sample.require_enough_labels(options.max_unassessed)
    # A reference takes the place of the table's own rows, and is screened when it is fitted.
    screening = screen_columns(sample) if options.reference is None else None
    model = fit_model(sample, screening, options)
    grader = grader_for(sample, model, options)
    tally = score_rows(sample, grader, None if audit.by == sample.layout.label else audit.by)
    return Totals(sample, grader, tally, options)


def fit_model(sample: Sample, screening: Screening | None, options: Options) -> LabelModel:
    """By one of the papers' methods, by the default one, or with no screening by the reference."""
    detector, reference = make_detector(options), options.reference
    which = str(reference) if isinstance(reference, PathLike) else reference
    key = options.method, repr(detector.get_params()), which
    if key not in sample.made:
        if options.method != Options.method:
            sample.made[key] = fit_transductive(sample, detector)
        elif screening is not None:
            sample.made[key] = fit_consensus(sample, screening, options, detector.threshold)[0]
        else:
            trusted = trusted_for(sample, options)
            sample.made[key] = fit_to_batch(sample, trusted, detector.threshold)
    model: LabelModel = sample.made[key]
    return model
