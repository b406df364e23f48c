"""Annotators' votes: each item's consensus, each annotator's error rate, and their agreement."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.votes import (
    Agreement,
    Votes,
    agree,
    annotator_errors,
    krippendorff_alpha,
)
from gx_label_noise.engine.pipeline import model_of
from gx_label_noise.engine.table import Table
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.kinds.classes.fit import ClassFit
from gx_label_noise.naming import option
from gx_label_noise.options import Options, VoteOptions
from gx_label_noise.results.findings import Finding, label_findings
from gx_label_noise.tables.classes import (
    Classes,
    count_labels,
    holds_collections,
    unlike_classes,
)
from gx_label_noise.tables.identity import heading
from gx_label_noise.tables.labels import Census
from gx_label_noise.tables.layout import find_column
from gx_label_noise.tables.source import Source, whole
from gx_label_noise.tables.streamed import FrameSource
from gx_label_noise.tables.values import as_text, levels, plain
from gx_label_noise.wording import count_of, name_some

MAX_VOTES = 20_000_000
"""Every vote is held in one process."""
_MAX_CELLS = 100_000_000
"""Items times classes, of which several arrays are held at once."""
FEW_VOTES = 10
"""With fewer votes, an annotator's interval is some 40 points wide."""
NEEDS_A_VOTE = 0.3
"""Above this chance of a wrong consensus, one more vote often changes it."""


class _Ballots(NamedTuple):
    """The votes that count, with the user's own values for their codes."""

    votes: Votes
    items: Array
    annotators: Array
    classes: Classes
    n_rows: int
    findings: list[Finding]


@dataclass(frozen=True, eq=False)
class CountedVotes:
    """See `Crowd`."""

    items: pd.DataFrame
    annotators: pd.DataFrame
    agreement: float
    consensus_errors: tuple[float, float]
    classes: Classes
    n_rows: int
    n_votes: int
    findings: list[Finding]


def count_votes(
    source: Source, label: Hashable, options: VoteOptions, features: Source | None
) -> CountedVotes:
    named = {
        "the label": label,
        option("item_column"): options.item_column,
        option("annotator_column"): options.annotator_column,
    }
    label, item, annotator = (
        find_column(name, source.columns, given_as) for given_as, name in named.items()
    )
    if len({label, item, annotator}) < 3:
        raise LabelAuditError(
            "The label, the item and the annotator must be three different columns."
        )
    ballots = _ballots(whole(source, [label, item, annotator], MAX_VOTES), options)
    counts = ballots.votes.counts
    if np.count_nonzero(counts[counts.sum(axis=1) > 1].sum(axis=0)) < 2:
        raise LabelAuditError(
            "Agreement needs items with several votes, and at least two classes among those. With one vote "
            "for each item, check the labels by their features or by a spot check.",
            "cannot_tell",
        )
    found, findings = agree(ballots.votes), ballots.findings
    if features is not None:
        chances, more = _from_features(features, item, ballots, found.label, options)
        found, findings = agree(ballots.votes, chances), findings + more
    items = _items(ballots, found).rename_axis(item)
    annotators = _annotators(ballots, found).rename_axis(annotator)
    findings += _on_few_votes(items, annotators)
    alpha = krippendorff_alpha(counts)
    return CountedVotes(
        items,
        annotators,
        alpha,
        (found.least_wrong, found.most_wrong),
        ballots.classes,
        ballots.n_rows,
        len(ballots.votes.item),
        findings,
    )


def _coded(column: pd.Series) -> tuple[Array, Array]:
    """Codes in the order of the values, so that the rows' order decides nothing."""
    codes, values = levels(plain(column))
    order = np.asarray(pd.factorize(values, sort=True)[0], int)
    return np.append(order, -1)[codes], values[np.argsort(order)]


def _class_counts(labels: pd.Series) -> Counter[Any]:
    has_lists = holds_collections(labels)
    counts = Counter[Any]() if has_lists else count_labels(labels)
    if unlike := ("its cells hold lists", "") if has_lists else unlike_classes(counts):
        raise LabelAuditError(
            f"Each vote must be one class, but in {labels.name!r} {unlike[0]}. Put numbers into "
            "bands, and check each tag as a vote of yes or no.",
            "not_classes",
        )
    if not counts:
        raise LabelAuditError("There is no vote. Check the data and any row condition.", "no_rows")
    return counts


def _ballots(rows: pd.DataFrame, options: VoteOptions) -> _Ballots:
    labels = rows.iloc[:, 0]
    counts = _class_counts(labels)
    classes = Classes(counts)
    findings = label_findings(Census(labels.name, len(rows), counts.total(), counts))
    (item, items), (annotator, annotators) = _coded(rows.iloc[:, 1]), _coded(rows.iloc[:, 2])
    cast = pd.DataFrame({"item": item, "annotator": annotator, "label": classes.codes(labels)})
    cast = cast[(cast >= 0).all(axis=1)]
    if n_nameless := counts.total() - len(cast):
        findings.append(
            Finding(
                "missing_labels",
                f"Not counted: {count_of(n_nameless, 'vote')} with no item or annotator.",
            )
        )
    if 1 - len(cast) / len(rows) > options.max_unassessed or cast.empty:
        raise LabelAuditError(
            f"{len(rows) - len(cast):,} of {len(rows):,} votes lack a label, item or annotator, more than "
            f"{option('max_unassessed')} allows. Filter them out, or raise it.",
            "unassessed",
        )
    once = _once_each(cast, options.random_state)
    if len(once) < len(cast):
        message = (
            f"Not counted: {count_of(len(cast) - len(once), 'repeated vote')}. An annotator's commonest label for an "
            "item counts once, and a tie is settled by lot."
        )
        findings.append(Finding("repeated_votes", message))
    kept, codes = zip(*(np.unique(once[name], return_inverse=True) for name in once), strict=True)
    if (
        len(kept[2]) * max(len(kept[0]), len(once.drop_duplicates(["annotator", "label"])))
        > _MAX_CELLS
    ):
        raise LabelAuditError(
            f"Items times classes may be at most {_MAX_CELLS:,}. Check a part of them.", "too_large"
        )
    return _Ballots(
        Votes(*codes),
        items[kept[0]],
        annotators[kept[1]],
        Classes(classes.values[kept[2]]),
        len(rows),
        findings,
    )


def _once_each(cast: pd.DataFrame, seed: int) -> pd.DataFrame:
    pair = ["item", "annotator"]
    counted = cast.groupby([*pair, "label"]).size().reset_index(name="times")
    leading = counted[counted["times"] == counted.groupby(pair)["times"].transform("max")]
    by_lot = leading.sample(frac=1, random_state=seed).drop_duplicates(pair)
    return by_lot.sort_index().drop(columns="times")


def _from_features(
    source: Source, item: Hashable, ballots: _Ballots, consensus: Array, options: VoteOptions
) -> tuple[Array, list[Finding]]:
    """Each item's held-out class probabilities, from a model of the other items' consensus."""
    known = [*source.columns, *source.index_names]
    name = find_column(item, known, f"{option('item_column')}, for the features")
    rows = whole(source, list(dict.fromkeys([name, *source.columns])), MAX_VOTES)
    names = pd.Index(as_text(plain(rows[name])))
    if names.has_duplicates:
        raise LabelAuditError(
            f"The features have several rows for the item {name_some(names[names.duplicated()].tolist())}. Keep one."
        )
    place = pd.Index(as_text(pd.Series(ballots.items))).get_indexer(names)
    if not (place >= 0).any():
        raise LabelAuditError(
            f"No item of the features has a vote. Spell {name!r} alike in both tables."
        )
    label = str(heading("consensus", list(rows.columns)))
    rows = rows[place >= 0].assign(**{label: consensus[place[place >= 0]]})
    shared = {
        key: getattr(options, key)
        for key in ("exclude_columns", "text_encoder", "image_encoder", "random_state", "n_jobs")
    }
    as_table = Options(label, id_columns=[name], **shared)
    model = model_of(Table(FrameSource(rows, folder=source.folder), as_table), as_table, None)
    fit, (matrix, filled) = model.judge, model.inputs.encoder.encode(rows)
    assert isinstance(fit, ClassFit)
    codes = fit.classes.codes(rows[label])
    judged = filled & (codes >= 0) & fit.noise_rate.known
    chances = np.full((len(ballots.items), len(ballots.classes)), np.nan)
    findings = [finding for finding in model.findings if finding.kind == "leak"]
    if judged.any():
        held_out = fit.detector.held_out(
            model.inputs.features(rows[judged], matrix[judged]), codes[judged]
        )
        chances[np.ix_(place[place >= 0][judged], fit.classes.values.astype(int))] = held_out
    if n_without := len(chances) - int(judged.sum()):
        message = f"Judged by their votes alone: {count_of(n_without, 'item')} of which the features say nothing."
        findings.append(Finding("no_features", message))
    return chances, findings


def _items(ballots: _Ballots, found: Agreement) -> pd.DataFrame:
    values, n_votes = ballots.classes.values, np.bincount(ballots.votes.item)
    next_most, most = np.sort(ballots.votes.counts, axis=1)[:, -2:].T
    columns = {
        "label": values[found.label],
        "score": found.score,
        "n_votes": n_votes,
        "alternative_label": values[found.runner_up],
        "needs_vote": (found.score > NEEDS_A_VOTE) | (n_votes == 1) | (most == next_most),
    }
    return pd.DataFrame(
        columns, pd.Index(ballots.items.tolist(), tupleize_cols=False)
    ).infer_objects()


def _annotators(ballots: _Ballots, found: Agreement) -> pd.DataFrame:
    """The interval is Clopper and Pearson's, over the votes on items that someone else voted on too."""
    votes = ballots.votes
    n, wrong = annotator_errors(votes, found.vote_errors)
    right = np.maximum(n - wrong, 0)
    columns = {
        "n_votes": np.bincount(votes.annotator),
        "error_rate": np.where(n > 0, wrong / np.maximum(n, 1), np.nan),
        "low": np.where(wrong > 1e-3, special.betaincinv(wrong + 1e-9, right + 1, 0.05), 0),
        "high": np.where(right > 1e-3, special.betaincinv(wrong + 1, right + 1e-9, 0.95), 1),
    }
    return pd.DataFrame(columns, pd.Index(ballots.annotators.tolist(), tupleize_cols=False))


def _on_few_votes(items: pd.DataFrame, annotators: pd.DataFrame) -> list[Finding]:
    findings = []
    if n_single := int((items["n_votes"] == 1).sum()):
        message = f"With one vote, and so no part in the agreement or in error rates: {count_of(n_single, 'item')}."
        findings.append(Finding("single_votes", message))
    if n_few := int((annotators["n_votes"] < FEW_VOTES).sum()):
        message = (
            f"With under {FEW_VOTES} votes, and so a wide interval: {count_of(n_few, 'annotator')}."
        )
        findings.append(Finding("few_votes", message))
    return findings
