"""From a table of votes, long or wide, to the votes that count and each item's consensus."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from gx_label_noise.audit.model import fit_consensus
from gx_label_noise.audit.sample import Sample
from gx_label_noise.audit.screening import screen_columns
from gx_label_noise.data import classes
from gx_label_noise.data.classes import Census, Classes, holds_collections, holds_tags
from gx_label_noise.data.keys import heading, row_names
from gx_label_noise.data.layout import find_column
from gx_label_noise.data.shapes import as_object, with_fields
from gx_label_noise.data.source import FrameSource, Source, whole
from gx_label_noise.data.values import as_numbers, as_text, levels, plain
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD
from gx_label_noise.detectors.rates import exact_interval
from gx_label_noise.errors import LabelAuditError, option, parts_of, setting
from gx_label_noise.findings import Finding
from gx_label_noise.kinds.base import Kind
from gx_label_noise.kinds.class_judge import ClassJudge
from gx_label_noise.kinds.classes import ClassKind
from gx_label_noise.kinds.numbers import NumberKind
from gx_label_noise.kinds.tags import TagKind
from gx_label_noise.options import Options, VoteOptions
from gx_label_noise.votes import agreement
from gx_label_noise.wording import SEQUENCES, count_of, name_some, spell

MAX_VOTES = 20_000_000
"""Every vote is held in one process."""
_MAX_CELLS = 100_000_000
"""Items times classes, of which several arrays are held at once."""


class Ballots(NamedTuple):
    """The votes that count, with the user's own values for their codes.

    Attributes:
        scale: A level, or "tags".
        values: Classes, numbers, or lists of tags as JSON.
    """

    votes: agreement.Votes
    items: pd.Index
    annotators: pd.Index
    values: Array
    scale: str
    n_rows: int
    findings: list[Finding]


def ballots_in(source: Source, options: VoteOptions) -> Ballots:
    rows = _of_wide(source, options) if options.is_wide else _of_long(source, options)
    labels, scale = rows.iloc[:, 0], options.scale
    if scale == "nominal" and (holds_collections(labels) or holds_tags(levels(labels)[1], "")):
        scale = "tags"
    label, values, findings = _coded_labels(labels, scale, options)
    (item, item_names), (annotator, people) = _coded(rows.iloc[:, 1]), _coded(rows.iloc[:, 2])
    cast = pd.DataFrame({"item": item, "annotator": annotator, "label": label})
    cast = cast[(cast >= 0).all(axis=1)]
    if n_nameless := int(np.sum(label >= 0)) - len(cast):
        message = f"The count leaves out {count_of(n_nameless, 'vote')} with no item or annotator."
        findings.append(Finding("missing_labels", message))
    if 1 - len(cast) / len(rows) > options.max_unassessed or cast.empty:
        raise LabelAuditError(
            f"{len(rows) - len(cast):,} of {len(rows):,} votes lack a label, item or annotator, more than "
            f"{option('max_unassessed')} allows. Filter them out, or raise it.",
            "unassessed",
        )
    once = _once_each(cast, options.random_state)
    if len(once) < len(cast):
        message = (
            f"The count leaves out {count_of(len(cast) - len(once), 'repeated vote')}. An annotator's commonest "
            "label for an item counts once, and a tie is settled by lot."
        )
        findings.append(Finding("repeated_votes", message))
    kept, codes = zip(*(np.unique(once[name], return_inverse=True) for name in once), strict=True)
    n_counts = max(len(kept[0]), len(once.drop_duplicates(["annotator", "label"])))
    if scale in ("nominal", "tags") and len(kept[2]) * n_counts > _MAX_CELLS:
        message = f"Items times classes may be at most {_MAX_CELLS:,}. Check a part of them."
        raise LabelAuditError(message, "too_large")
    items = pd.Index(item_names[kept[0]].tolist(), tupleize_cols=False, name=rows.columns[1])
    annotators = pd.Index(people[kept[1]].tolist(), tupleize_cols=False, name=rows.columns[2])
    votes = agreement.Votes(*codes)
    return Ballots(votes, items, annotators, values[kept[2]], scale, len(rows), findings)


def _of_long(source: Source, options: VoteOptions) -> pd.DataFrame:
    named = {
        "the label": options.label,
        option("item_column"): options.item_column,
        option("annotator_column"): options.annotator_column,
    }
    source = with_fields(source, named.values())
    columns = [find_column(name, source.columns, given_as) for given_as, name in named.items()]
    if len(set(columns)) < 3:
        message = "The label, the item and the annotator must be three different columns."
        raise LabelAuditError(message)
    rows = whole(source, columns, MAX_VOTES)
    if not any(isinstance(as_object(cell), SEQUENCES) for cell in rows.iloc[:1000, 2]):
        return rows
    # Argilla keeps an item's votes in one list, and their annotators in another.
    label, _, annotator = rows.columns
    lists = {name: rows[name].astype(object).map(as_object) for name in (label, annotator)}
    try:
        cells = pd.DataFrame({name: lists.get(name, rows[name]) for name in rows})
        return cells.explode([label, annotator])
    except ValueError as error:
        raise LabelAuditError(
            f"In some row, {label!r} and {annotator!r} list different numbers of votes. Give each vote its annotator."
        ) from error


def _of_wide(source: Source, options: VoteOptions) -> pd.DataFrame:
    """A blank cell is an item that the annotator was not given. Rows are the items, unless a column names those."""
    parts, item = parts_of(options.label), options.item_column
    source = with_fields(source, [*parts, item])
    columns = [find_column(part, source.columns, "the label") for part in parts]
    if item is not None:
        item = find_column(item, [*source.columns, *source.index_names], option("item_column"))
    rows = whole(source, [*columns, *([] if item is None else [item])], MAX_VOTES / len(columns))
    if item is not None:
        items = rows[item].to_numpy(object)
    elif source.has_index and rows.index.is_unique:
        item = " / ".join(source.index_headings)
        items = np.array(rows.index if rows.index.nlevels == 1 else row_names(rows, ()), object)
    else:
        item, items = "row", np.arange(len(rows))
    cells = {
        options.label: pd.concat([rows[name].astype(object) for name in columns]).array,
        item: np.tile(items, len(columns)),
        heading("annotator", [str(item)]): np.repeat(np.array(columns, object), len(rows)),
    }
    votes = pd.DataFrame(cells)
    labels = votes.iloc[:, 0]
    return votes[labels.notna() if holds_collections(labels) else as_text(labels) != ""]


def _coded(column: pd.Series) -> tuple[Array, Array]:
    """Codes in the order of the values, so that the rows' order decides nothing."""
    codes, values = levels(plain(column))
    order = np.asarray(pd.factorize(values, sort=True)[0], int)
    return np.append(order, -1)[codes], values[np.argsort(order)]


def _coded_labels(
    labels: pd.Series, scale: str, options: VoteOptions
) -> tuple[Array, Array, list[Finding]]:
    """Each vote's position among the distinct values, or -1; those values; and notes on them."""
    counts = Counter[Any]()
    if scale == "nominal":
        counts = classes.count_labels(labels)
        if unlike := classes.unlike_classes(counts):
            raise LabelAuditError(
                f"Each vote must be one class, but in {labels.name!r} {unlike[0]}. For numbers give "
                f"{setting('level', 'interval')}, and for lists {option('tag_separator')}.",
                "not_classes",
            )
        codes, values = Classes(counts).codes(labels), Classes(counts).values
    elif scale == "tags":
        codes, values = _coded(pd.Series(TagKind(options.tag_separator).texts(labels)))
    else:
        try:
            codes, values = _coded(pd.Series(classes.numbers_in(labels)))
        except LabelAuditError as error:
            raise LabelAuditError(
                f"With {setting('level', scale)}, each vote in {labels.name!r} must be a finite number. Give the "
                "steps of the scale numbers in their order, such as 1 for bad and 3 for good.",
                error.code,
            ) from error
    if not len(values):
        raise LabelAuditError("There is no vote. Check the data and any filter on it.", "no_rows")
    census = Census(labels.name, len(labels), int(np.sum(codes >= 0)), counts)
    return codes, values, classes.label_findings(census)


def _once_each(cast: pd.DataFrame, seed: int) -> pd.DataFrame:
    pair = ["item", "annotator"]
    counted = cast.groupby([*pair, "label"]).size().reset_index(name="times")
    leading = counted[counted["times"] == counted.groupby(pair)["times"].transform("max")]
    by_lot = leading.sample(frac=1, random_state=seed).drop_duplicates(pair)
    return by_lot.sort_index().drop(columns="times")


_MOST_LISTS = 5000
"""The distances between all distinct lists of tags are held at once."""
_NOTED_GAIN = 0.1
"""Ordinal alpha must be this much higher than nominal alpha before a finding says that the votes are a scale."""
_JACKKNIFE_PARTS = 10
"""Each costs one more alpha. Ten give an error that is good to a quarter."""
FEW_VOTES = 10
"""With fewer votes, an annotator's interval is some 40 points wide."""
NEEDS_A_VOTE = 0.3
"""Above this chance of a wrong consensus, one more vote often changes it."""


class VoteConsensus(NamedTuple):
    """What one scale makes of the votes. The labels of `agreed` are the user's own values.

    `alpha_among` gives Krippendorff's alpha among the items that an array marks. A reviewer of the
    items picks from `choices` or from `tags`, or else types.
    """

    agreed: agreement.Agreement
    alpha_among: Callable[[Array], float]
    kind: Kind
    is_tied: Array | bool = False
    choices: Sequence[Any] = ()
    tags: tuple[str, ...] = ()
    findings: Sequence[Finding] = ()


def consensus_of(ballots: Ballots, options: VoteOptions, features: Source | None) -> VoteConsensus:
    votes = ballots.votes
    if len(np.unique(votes.label[votes.is_shared[votes.item]])) < 2:
        raise LabelAuditError(
            "Agreement needs items with several votes, and at least two classes among those. With one vote "
            "for each item, check the labels by their features or by a spot check.",
            "cannot_tell",
        )
    if ballots.scale == "nominal":
        return _of_classes(ballots, options, features)
    consensus = _of_tags(ballots) if ballots.scale == "tags" else _of_numbers(ballots)
    message = "The features are shown in a review, but help the consensus only of nominal votes."
    return consensus._replace(findings=[Finding("unused_option", message)] * (features is not None))


def sampling_error(alpha_among: Callable[[Array], float], is_shared: Array) -> float:
    """Half the 90% interval of alpha, by the jackknife. It is 0 if every item has several votes."""
    if is_shared.all():
        return 0.0
    part = np.cumsum(is_shared) % _JACKKNIFE_PARTS
    with np.errstate(invalid="ignore", divide="ignore"):
        alphas = [alpha_among(is_shared & (part != each)) for each in range(_JACKKNIFE_PARTS)]
    variance = (_JACKKNIFE_PARTS - 1) * np.var(np.nan_to_num(alphas)) * (1 - is_shared.mean())
    return float(special.stdtrit(_JACKKNIFE_PARTS - 1, 0.95) * np.sqrt(variance))


def _of_classes(ballots: Ballots, options: VoteOptions, features: Source | None) -> VoteConsensus:
    values, counts = ballots.values, ballots.votes.counts
    agreed = agreement.agree(ballots.votes)
    alpha_among = partial(agreement.krippendorff_alpha, counts)
    findings = list(_on_another_scale(ballots, alpha_among))
    if features is not None:
        chances, more = _from_features(features, ballots, agreed.label, options)
        agreed, findings = agreement.agree(ballots.votes, chances), findings + more
    agreed = agreed._replace(label=values[agreed.label], runner_up=values[agreed.runner_up])
    next_most, most = np.sort(counts, axis=1)[:, -2:].T
    is_tied = most == next_most
    return VoteConsensus(agreed, alpha_among, ClassKind(), is_tied, list(values), findings=findings)


def _on_another_scale(ballots: Ballots, alpha_among: Callable[[Array], float]) -> Iterator[Finding]:
    """Classes that look like the steps of a scale, or like one list of tags in two orders."""
    votes, texts = ballots.votes, list(map(spell, ballots.values))
    numbers = as_numbers(pd.Series(texts, dtype=object))
    if len(texts) > 2 and np.isfinite(numbers).all():
        positions = agreement.ordinal_positions(votes.item, numbers[votes.label])
        ordinal = agreement.interval_alpha(votes.item, positions, votes.is_shared)
        if ordinal > alpha_among(votes.is_shared) + _NOTED_GAIN:
            message = (
                "The votes look like steps of a scale, yet near misses count as full disagreement. If they "
                f"are, give {setting('level', 'ordinal')}, for which the agreement is {ordinal:.3f}."
            )
            yield Finding("numeric_label", message)
    for mark in "|;,#/+&":
        if len({frozenset(map(str.strip, text.split(mark))) for text in texts}) < len(texts):
            message = (
                "Some votes list the same parts in another order, and count as different classes. If they "
                f"are lists of tags, give {setting('tag_separator', mark)}."
            )
            yield Finding("spellings", message)


def _of_numbers(ballots: Ballots) -> VoteConsensus:
    item, values = ballots.votes.item, ballots.values.astype(float)[ballots.votes.label]
    is_ordinal = ballots.scale == "ordinal"
    positions = agreement.ordinal_positions(item, values) if is_ordinal else values
    agreed = agreement.agree_on_numbers(item, values, positions, is_ordinal=is_ordinal)
    return VoteConsensus(agreed, partial(agreement.interval_alpha, item, positions), NumberKind())


def _of_tags(ballots: Ballots) -> VoteConsensus:
    if len(ballots.values) > _MOST_LISTS:
        raise LabelAuditError(
            f"The votes hold {len(ballots.values):,} different lists, and the limit is {_MOST_LISTS:,}. "
            "Check a part of them.",
            "too_large",
        )
    lists = list(map(json.loads, ballots.values))
    tags = np.array(sorted({tag for each in lists for tag in each}), object)
    marks, votes = np.array([np.isin(tags, each) for each in lists]), ballots.votes
    agreed = agreement.agree_on_tags(votes.item, marks[votes.label])
    label = np.fromiter((tags[row].tolist() for row in agreed.label), object)
    runner_up = np.fromiter((tags[row].tolist() for row in agreed.runner_up), object)
    agreed = agreed._replace(label=label, runner_up=runner_up)
    distances = agreement.masi_distances(marks)
    alpha_among = partial(agreement.krippendorff_alpha, votes.counts, distances=distances)
    return VoteConsensus(agreed, alpha_among, TagKind(), tags=tuple(tags))


def _from_features(
    source: Source, ballots: Ballots, consensus: Array, options: VoteOptions
) -> tuple[Array, list[Finding]]:
    """Each item's held-out class probabilities, from a model of the other items' consensus."""
    known = [*source.columns, *source.index_names]
    name = find_column(ballots.items.name, known, f"{option('item_column')}, for the features")
    rows = whole(source, list(dict.fromkeys([name, *source.columns])), MAX_VOTES)
    names = pd.Index(as_text(plain(rows[name])))
    if names.has_duplicates:
        raise LabelAuditError(
            f"The features have several rows for the item {name_some(names[names.duplicated()].tolist())}. Keep one."
        )
    place = pd.Index(as_text(pd.Series(ballots.items, dtype=object))).get_indexer(names)
    if not (place >= 0).any():
        message = f"No item of the features has a vote. Spell {name!r} alike in both tables."
        raise LabelAuditError(message)
    label = str(heading("consensus", list(rows.columns)))
    rows = rows[place >= 0].assign(**{label: consensus[place[place >= 0]]})
    shared = ("exclude_columns", "text_encoder", "image_encoder", "random_state", "n_jobs")
    as_table = Options(label, id_columns=[name], **{key: getattr(options, key) for key in shared})
    sample = Sample(FrameSource(rows, folder=source.folder), as_table)
    model, fit = fit_consensus(sample, screen_columns(sample), sample.options, DEFAULT_THRESHOLD)
    assert isinstance(fit.judge, ClassJudge)
    matrix, filled = model.inputs.encoder.encode(rows)
    codes = fit.judge.classes.codes(rows[label])
    judged = filled & (codes >= 0) & fit.noise_rate.known
    chances = np.full((len(ballots.items), len(ballots.values)), np.nan)
    findings = [finding for finding in model.findings if finding.kind == "leak"]
    if judged.any():
        features = model.inputs.features(rows[judged], matrix[judged])
        held_out = fit.judge.held_out(features, codes[judged])
        chances[np.ix_(place[place >= 0][judged], fit.judge.classes.values.astype(int))] = held_out
    if n_without := len(chances) - int(judged.sum()):
        message = f"The features say nothing of {count_of(n_without, 'item')}, so only the votes count there."
        findings.append(Finding("no_features", message))
    return chances, findings


def item_table(ballots: Ballots, consensus: VoteConsensus) -> pd.DataFrame:
    agreed, n_votes = consensus.agreed, np.bincount(ballots.votes.item)
    columns = {
        "label": agreed.label,
        "score": agreed.score,
        "n_votes": n_votes,
        "alternative_label": agreed.runner_up,
        "needs_vote": (agreed.score > NEEDS_A_VOTE) | (n_votes == 1) | consensus.is_tied,
    }
    return pd.DataFrame(columns, ballots.items).infer_objects()


def annotator_table(ballots: Ballots, found: agreement.Agreement) -> pd.DataFrame:
    """The interval is Clopper and Pearson's, over the votes on items that someone else voted on too."""
    votes = ballots.votes
    n, wrong = agreement.annotator_errors(votes, found.vote_errors)
    low, high = exact_interval(wrong, np.maximum(n - wrong, 0))
    columns = {
        "n_votes": np.bincount(votes.annotator),
        "error_rate": np.where(n > 0, wrong / np.maximum(n, 1), np.nan),
        "low": low,
        "high": high,
    }
    return pd.DataFrame(columns, ballots.annotators)


def on_few_votes(items: pd.DataFrame, annotators: pd.DataFrame) -> Iterator[Finding]:
    if n_single := int((items["n_votes"] == 1).sum()):
        message = f"The agreement and the error rates leave out {count_of(n_single, 'item')} with only one vote."
        yield Finding("single_votes", message)
    if n_few := int((annotators["n_votes"] < FEW_VOTES).sum()):
        few = count_of(n_few, "annotator")
        yield Finding("few_votes", f"The interval is wide for {few} with under {FEW_VOTES} votes.")
