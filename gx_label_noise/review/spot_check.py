"""What a reviewer's decisions on a draw prove."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.sequential import SequentialTest
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.naming import option
from gx_label_noise.results.check import bare_record
from gx_label_noise.results.findings import label_findings
from gx_label_noise.results.result import AuditResult
from gx_label_noise.results.sections import Record, SpotCheck
from gx_label_noise.review.decisions import BY_PLACE, KEEP_THE_LABEL, Decisions
from gx_label_noise.review.draw import Draw
from gx_label_noise.tables.identity import id_texts


def places_in(draw: Draw, decisions: Decisions) -> Array:
    """Each line's place in the draw, from 0. A file that is not this draw's is refused."""
    if decisions.draw is None:
        raise LabelAuditError(
            f"{decisions.name} has no column 'draw', so it is no spot check: chosen rows prove "
            f"nothing about a rate. Draw one, or give this file as {option('review')}.",
            "bad_review",
        )
    numbers = pd.to_numeric(pd.Series(decisions.draw), errors="coerce")
    decisions.refuse(
        ((numbers % 1 != 0) | (numbers < 1) | numbers.duplicated(keep=False)).to_numpy(),
        "has a number under draw that is missing or repeated, for",
        "Keep that column as it was drawn.",
    )
    places = numbers.to_numpy(float).clip(max=draw.n_labelled + 1).astype(np.int64) - 1
    rows = draw.first(int(places.max(initial=0)) + 1)
    ids = pd.MultiIndex.from_arrays(list(id_texts(rows, draw.layout.ids).values()))
    misplaced = ids.get_indexer(decisions.ids) != places
    if misplaced.sum() > len(places) / 2:
        raise LabelAuditError(
            f"The spot check {decisions.name} was drawn from other labels or ids than this table "
            "has. Any change to them, corrections included, needs a fresh draw."
            + f" {BY_PLACE}"
            * (not draw.layout.ids),
            "other_draw",
        )
    decisions.refuse(
        misplaced,
        "has lines that were not drawn under that number:",
        "Keep draw and the ids as they were drawn.",
    )
    seen = draw.layout.format.keys(pd.Series(decisions.seen, dtype=object))
    decisions.refuse(
        draw.layout.format.keys(rows[draw.layout.label])[places] != seen,
        "has a label that was typed over, for",
        KEEP_THE_LABEL,
    )
    return np.asarray(places)


def spot_check_result(
    draw: Draw, decisions: Decisions, confidence: float, data_name: str | None
) -> AuditResult:
    """Only the unbroken run of decisions from draw 1 counts."""
    by_place = np.full(len(decisions) + 1, "", object)
    places = places_in(draw, decisions)
    reachable = places < len(decisions)
    by_place[places[reachable]] = decisions.decision[reachable]
    run = by_place[: np.argmax(by_place == "")]
    n_wrong, n_unsure = int(np.isin(run, ["relabel", "drop"]).sum()), int(np.sum(run == "unsure"))
    test = SequentialTest(draw.n_labelled, confidence)
    found = SpotCheck(
        confidence=confidence,
        n_drawn=int(places.max(initial=-1)) + 1,
        n_reviewed=len(run),
        n_wrong=n_wrong,
        n_unsure=n_unsure,
        n_uncounted=int(np.sum(decisions.decision != "")) - len(run),
        estimate=n_wrong / len(run) if len(run) else None,
        low=test.low(len(run), n_wrong),
        high=test.high(len(run), n_wrong + n_unsure),
    )
    return AuditResult(record=_record(draw, data_name), spot_check=found)


def _record(draw: Draw, data_name: str | None) -> Record:
    return replace(
        bare_record(str(draw.layout.label), data_name),
        fingerprint=f"{draw.fingerprint:016x}",
        id_columns=tuple(map(str, draw.layout.ids)),
        task=draw.layout.format.task,
        basis="spot_check",
        n_rows=draw.n_rows,
        n_assessed=draw.n_labelled,
        findings=tuple(label_findings(draw.census)),
    )
