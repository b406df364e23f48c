"""The main path, for every kind of label: sample, screen, fit, score, tally.

Each step is remembered by the table, so the checks of one suite share whatever steps they agree on.
"""

from collections.abc import Hashable
from dataclasses import replace

from gx_label_noise import detectors
from gx_label_noise.audit.batch import fit_to_batch
from gx_label_noise.audit.fitting import fit
from gx_label_noise.audit.grading import Grader
from gx_label_noise.audit.graphs import fit_transductive
from gx_label_noise.audit.labellers import counts_ambiguous_rows
from gx_label_noise.audit.learning import learn, peoples_threshold
from gx_label_noise.audit.model import Model
from gx_label_noise.audit.sample import Table
from gx_label_noise.audit.screening import columns_to_ignore, screen
from gx_label_noise.audit.tally import tally_rows
from gx_label_noise.audit.totals import Assessment
from gx_label_noise.audit.trusted import Reference, trusted_for
from gx_label_noise.detectors.base import Detector
from gx_label_noise.detectors.consensus.detector import ConsensusDetector
from gx_label_noise.errors import require_parameters, require_share
from gx_label_noise.kinds.base import Settings
from gx_label_noise.naming import option
from gx_label_noise.options import Options
from gx_label_noise.review.decisions import Decisions

_DETECTORS = {
    "consensus": "ConsensusDetector",
    "cut_edge": "CutEdgeDetector",
    "relaxation": "RelaxationDetector",
    "margin": "MarginDetector",
}
_PASSED_ON = ("graph", "weights", "random_state", "n_jobs")


def assess(
    table: Table,
    options: Options,
    reference: Reference | None,
    decisions: Decisions | None,
    by: Hashable | None,
) -> Assessment:
    """Judge every row of a table."""
    # 1. Sample. Building the table read it once, and kept a sample and a census of its labels.
    # 2. Screen the sample's columns, and 3. fit a model on the rest.
    model = model_of(table, options, reference)
    # 4. Score. The grader goes to each chunk of rows, wherever that is.
    grader = grader_of(table, options, model, decisions)
    # 5. Tally. A second pass adds up the chunks' grades.
    key = model, grader.threshold, by, decisions, grader.counts_ambiguous
    tally = table.once(key, tally_rows, table, grader, by)
    return Assessment(table, grader, tally)


def model_of(table: Table, options: Options, reference: Reference | None) -> Model:
    detector = make_detector(options)
    key = options.method, repr(detector.get_params()), reference and reference.key
    return table.once(key, _screen_and_fit, table, options, reference, detector)


def _screen_and_fit(
    table: Table, options: Options, reference: Reference | None, detector: Detector
) -> Model:
    if not isinstance(detector, ConsensusDetector):
        return fit_transductive(table, columns_to_ignore(table), detector)
    require_share("threshold", detector.threshold)
    settings = Settings(
        detector.random_state, detector.n_jobs, detector.classifier, table.settings.real_values
    )
    if reference is None:
        return fit(table, screen(table), settings, detector.threshold)
    # The trusted table is screened and fitted in the same way, unless a saved model stands for it.
    trusted = trusted_for(table, options, reference, settings)
    knowledge = trusted.knowledge.with_names(table.origin.names_of_codes(table.layout.label))
    return fit_to_batch(table, replace(trusted, knowledge=knowledge), detector.threshold)


def grader_of(table: Table, options: Options, model: Model, decisions: Decisions | None) -> Grader:
    """The user's own threshold comes first, then one learnt from a review, then the method's."""
    threshold, learnt = model.threshold, None
    # In a spot check, any other class makes a label wrong.
    if decisions is not None and decisions.draw is None and model.judge.choices:
        decisions.require_classes([*table.census.class_counts, *model.judge.choices])
    by_people = model.weighs_ambiguity and counts_ambiguous_rows(
        options.labelled_by, model.reads_media
    )
    if decisions is not None:
        key = model, decisions, by_people
        learnt = table.once(key, learn, table, model, decisions, by_people)
    if options.threshold is not None:
        threshold = options.threshold
    elif "threshold" not in (options.method_params or {}):
        if learnt is not None:
            threshold = learnt.threshold
        elif by_people:
            threshold = table.once((model, "threshold"), peoples_threshold, table, model)
    return Grader(model, table.layout, threshold, decisions, learnt, options.labelled_by, by_people)


def make_detector(options: Options) -> Detector:
    """The method's detector, with the audit's own options wherever it takes them."""
    detector: Detector = getattr(detectors, _DETECTORS[options.method])()
    given = options.method_params or {}
    takes = detector.get_params()
    require_parameters(f"{option('method_params')} for {options.method!r}", given, takes)
    shared = {name: getattr(options, name) for name in _PASSED_ON if name in takes}
    detector.set_params(**{**shared, **given})
    return detector
