"""A quantity for each row: how it is read, spelled, shown and judged."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import Ridge

from gx_label_noise.data.classes import numbers_in
from gx_label_noise.data.source import Source
from gx_label_noise.data.values import as_numbers
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, DOUBTFUL_ABOVE, RowScores
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.detectors.numbers.detector import NumberNoise, NumberPredictor, NumberTransfer
from gx_label_noise.detectors.numbers.errors import is_power_of_ten, normal_scores
from gx_label_noise.detectors.numbers.mixture import VISIBLE_SPREADS, Mixture
from gx_label_noise.detectors.numbers.regression import Expected, Repeat
from gx_label_noise.detectors.rates import Baseline, Misfit, NoiseRate
from gx_label_noise.errors import LabelAuditError, setting
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.findings import AMBIGUOUS_ROWS, Finding, Reading
from gx_label_noise.kinds import base
from gx_label_noise.options import Options
from gx_label_noise.results.sections import MappedRow
from gx_label_noise.saving import saved
from gx_label_noise.wording import agreeing, count_of, percent, spell

_SAME_ORDER = 0.9999
"""The rank correlation of a column that copies the label. It allows for ties that rounding made."""
_FLOAT32 = np.finfo(np.float32)
_FLOAT32_LENGTH = 11
"""No float32 needs more characters than this, so a longer text holds digits that widening made up."""


def _typed(text: str) -> float:
    """A spreadsheet may have saved it with a decimal comma, but a comma before three digits reads two ways."""
    has_decimal_comma = text.count(",") == 1 and len(text.strip().partition(",")[2]) != 3
    try:
        return float(text.replace(",", ".") if has_decimal_comma else text)
    except ValueError:
        return np.nan


def _spelled(number: float) -> str:
    """A float32 that was widened, as 0.1 is to 0.100000001490116, is spelled as a file would hold it."""
    digits = f"{number:.15g}"
    if len(digits) > _FLOAT32_LENGTH and float(_FLOAT32.tiny) < abs(number) < float(_FLOAT32.max):
        narrow = np.float32(number)
        if f"{float(narrow):.15g}" == digits and not float(narrow).is_integer():
            digits = str(narrow)
    return spell(float(digits))


# Judging numbers, by a table's own rows or by a trusted table, and the other ways to read them.
#
# A pile of equal labels is real or a default, and a gap is real or the mark of lost digits.

_LEAST_VALUES = 3
"""Two values are classes."""
_LEAST_ROWS_IN_A_UNIT = 3
"""Fewer suspects with one factor may be a coincidence, and get no finding of their own."""
_LEAST_SIDE = 0.03
"""Each side of a gap has this share of the rows. Fewer are wild values, which the fit finds."""
_LEAST_SIDE_ROWS = 10
"""It also has this many rows, to fit a line to."""
_PLAIN_GAP = 30.0
"""Honest labels hardly ever jump by this factor from one value to the next."""
_LEAST_GAP = 1.3
"""A smaller jump is worth no fit. Labels from 100 up, cut to their thousands, leave at least this."""
_LEAST_UNIT_RATIO = 1.4
"""A common factor of this size may be another unit. The smallest usual one, that of miles, is 1.6."""
_NARROW_SPREAD = 0.2
"""Of the labels' own. Right labels range over three spreads, unless features this strong fix their value."""


def fit_numbers(training: TrainingRows, options: Options) -> base.Fit:
    """A regression and a mixture of errors, on a table's own rows."""
    values, features = numbers_in(training.labels), training.for_detector()
    n_values = len(np.unique(values))
    if len(values) < base.LEAST_ROWS or n_values < _LEAST_VALUES:
        raise LabelAuditError(
            f"The label {training.layout.label!r} has {count_of(n_values, 'different value')} in "
            f"{count_of(len(values), 'row')}; it takes at least {_LEAST_VALUES} in {base.LEAST_ROWS}. Check the data "
            f"and any filter on it, give a reference, or for two values give {setting('task', 'class')}.",
            "few_classes",
        )
    real_values = options.real_values or ()
    detector = NumberNoise.fit(features, values, real_values=real_values, **options.fit_params)
    mixture, expected = detector.mixture, detector.expected(features, values)
    scores = detector.judge(values, expected)
    rate, decimals = detector.noise_rate.moved_to(scores.score.mean()), _decimals(values)
    piles = detector.piles if rate.known else []
    gap = gap_reading(features.matrix, values, rate, real_values)
    judge = base.Judge(
        score=partial(_score_own_rows, detector, rate, decimals),
        method="regression",
        noise_rate=rate,
        readings=(
            *(pile_reading(rate, pile) for pile in piles if not pile.is_sure),
            *gap,
            *spread_reading(rate, detector.most_unrelated),
        ),
        findings=(
            *_findings(mixture, expected, scores, rate),
            *(pile_finding(rate, pile) for pile in piles),
            *base.findings_from(gap),
        ),
    )

    def baseline() -> Baseline:
        others = np.roll(values, 1)
        wrong = _misfit(mixture, others[others != values], expected.take(others != values))
        return Baseline.of(_misfit(mixture, values, expected), wrong)

    losses, blind_loss = _losses(values, scores.alternative)
    return base.Fit(
        judge=judge,
        knowledge=NumberKnowledge(detector.predictor, decimals),
        losses=losses,
        blind_loss=blind_loss,
        blamed=scores.score > DEFAULT_THRESHOLD,
        n_copies=detector.fitted.n_copies,
        baseline=baseline,
        shows_cause=any(p.is_sure for p in detector.piles) or any(is_power_of_ten(mixture.factors)),
    )


def _score_own_rows(
    detector: NumberNoise, rate: NoiseRate, decimals: int, features: Features, labels: pd.Series
) -> RowScores:
    values = numbers_in(labels)
    scores = detector.judge(values, detector.expected(features, values))
    return _with_suggestions(scores, values, decimals).under(rate)


def _with_suggestions(scores: RowScores, values: Array, decimals: int) -> RowScores:
    """Every row suggests its expected value, to the `decimals` that the labels are written with."""
    factor = scores.details["unit_factor"]
    # A label in another unit still holds the right value. A power of ten keeps its digits.
    keeps_digits = is_power_of_ten(factor) & (decimals > 0)
    quotient = values / factor
    converted = np.where(keeps_digits, quotient.round(12), quotient.round(decimals))
    is_converted = ~np.isnan(converted) & (scores.score >= DEFAULT_THRESHOLD)
    return scores._replace(
        alternative=np.where(is_converted, converted, scores.alternative.round(decimals)),
        keeps_label=np.zeros(len(values), bool),
        details={"unit_factor": np.where(scores.score > DOUBTFUL_ABOVE, factor, np.nan)},
    )


@saved("number knowledge", "predictor", "decimals")
@dataclass(frozen=True, eq=False)
class NumberKnowledge(base.Knowledge):
    """What a trusted table expects of a row, and how far right labels stray from that."""

    predictor: NumberPredictor
    decimals: int

    def judge_for(self, batch: base.Batch) -> tuple[base.Judge, Array, Misfit]:
        values, expected = numbers_in(batch.labels), self.predictor.expected(batch.features)
        transfer = NumberTransfer.fit(self.predictor.mixture, values, expected)
        adjusted = transfer.adjusted(expected)
        scores = transfer.judge(values, adjusted)
        judge = base.Judge(
            score=partial(self._score, transfer),
            method="regression",
            noise_rate=transfer.noise_rate,
            readings=tuple(batch_readings(transfer, self.predictor.mixture, values, expected)),
            findings=(
                *_findings(transfer.mixture, adjusted, scores, transfer.noise_rate),
                *_on_drift(transfer, expected),
            ),
        )
        return judge, scores.score, _misfit(self.predictor.mixture, values, adjusted)

    def _score(self, transfer: NumberTransfer, features: Features, labels: pd.Series) -> RowScores:
        values, trusted = numbers_in(labels), self.predictor.mixture
        expected = transfer.adjusted(self.predictor.expected(features))
        scores = _with_suggestions(transfer.judge(values, expected), values, self.decimals)
        doubt = 1 - 1 / (1 + (trusted.surprise(values, expected) / VISIBLE_SPREADS) ** 4)
        sureness = 1 / (1 + trusted.spread(expected))
        return scores.under(transfer.noise_rate)._replace(doubt=doubt, sureness=sureness)


def _misfit(trusted: Mixture, values: Array, expected: Expected) -> Misfit:
    """A wrong label is another row's value, or a wild one."""
    right, swapped, wild, *_ = replace(trusted, counts_hidden=True).log_densities(values, expected)
    support = 1 / (1 + (trusted.surprise(values, expected) / VISIBLE_SPREADS) ** 4)
    return Misfit.of(np.logaddexp(swapped, wild) - right, support)


def _decimals(values: Array) -> int:
    """The fewest decimals that nine labels in ten are written with."""
    fitting = (n for n in range(15) if np.mean(np.isclose(values, values.round(n), 1e-7, 0)) > 0.9)
    return next(fitting, 15)


def _two_digits(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"


def _findings(
    mixture: Mixture, expected: Expected, scores: RowScores, rate: NoiseRate
) -> Iterator[Finding]:
    reach, back = VISIBLE_SPREADS * mixture.spread(expected), mixture.scale.back
    spread = (back(expected.value + reach) - back(expected.value - reach)) / 2
    message = (
        "Only errors larger than a row's own spread are counted: typically "
        f"{_two_digits(np.median(spread))} either side of its expected value."
    )
    yield Finding("visible_errors", message)
    suspect = rate.known & (scores.score > DEFAULT_THRESHOLD)
    factors = scores.details["unit_factor"][suspect]
    for factor, count in Counter(factors[~np.isnan(factors)].tolist()).most_common(3):
        is_likely = factor in mixture.factors or is_power_of_ten(factor)
        if is_likely and count >= max(_LEAST_ROWS_IN_A_UNIT, suspect.sum() / 5):
            message = (
                f"{count_of(count, 'suspect')} {agreeing(count, 'is', 'are')} about {factor:.4g} times the "
                "expected value, as in another unit."
            )
            yield Finding("unit_factor", message)


def _on_drift(transfer: NumberTransfer, expected: Expected) -> Iterator[Finding]:
    if transfer.drift:
        back = transfer.mixture.scale.back
        shift = np.median(back(transfer.adjusted(expected).value) - back(expected.value))
        message = (
            f"The labels have drifted: they are typically {_two_digits(abs(shift))} "
            f"{'above' if shift > 0 else 'below'} what the reference expects. That is within a row's "
            "own spread, and is not counted as wrong labels."
        )
        yield Finding("label_drift", message)


def _losses(values: Array, expected: Array) -> tuple[Array, float]:
    """Each row's loss, and a blind guess's. They compare ranks, which no wrong unit can stretch."""
    distinct, first = np.unique(values, return_index=True)
    scores = normal_scores(values)
    losses = np.minimum((scores - np.interp(expected, distinct, scores[first])) ** 2 / 2, 1)
    return losses, float(np.minimum((scores - np.median(scores)) ** 2 / 2, 1).mean())


def _if_real(value: float) -> str:
    return f"If {spell(value)} is a real value, add {setting('real_values', [value])}."


def pile_reading(rate: NoiseRate, pile: Repeat) -> Reading:
    """The rate if the guess about a repeated value had gone the other way."""
    estimate = rate.estimate + (-pile.share if pile.is_counted else pile.share)
    other, step = rate.moved_to(float(np.clip(estimate, 0, 1))), _if_real(pile.value)
    taken_as = "real" if pile.is_counted else "a default or a cap"
    why = f"Many labels are {spell(pile.value)}. If that is {taken_as}, about {percent(other.estimate)} are wrong."
    if pile.is_counted:
        return Reading.of(other, "default_value", why, confirmed_by=step)
    # Many counts and amounts are zero by chance, and other labels then come close to zero.
    code = AMBIGUOUS_ROWS if pile.value == 0 else "default_value"
    return Reading.of(other, code, why, ruled_out_by=(step,))


def pile_finding(rate: NoiseRate, pile: Repeat) -> Finding:
    if pile.is_sure:
        seen = (
            f"{percent(pile.share)} of the labels are {spell(pile.value)}, which stands apart from all "
            "the others, and counts as a default."
        )
    else:
        taken_as = "a default" if pile.is_counted else "real"
        seen = f"{pile_reading(rate, pile).why} The estimate takes it as {taken_as}."
    return Finding("default_value", f"{seen} {_if_real(pile.value)}")


def spread_reading(rate: NoiseRate, most_unrelated: float) -> list[Reading]:
    """Other rows' values that happen to look right only widen the spread."""
    why = f"The labels stray so widely that up to {percent(most_unrelated)} may be other rows' values."
    reading = Reading(code=AMBIGUOUS_ROWS, why=why, low=rate.low, high=most_unrelated)
    return [reading] * (rate.known and most_unrelated > rate.high)


def gap_reading(
    matrix: Array, values: Array, rate: NoiseRate, real_values: Collection[float]
) -> list[Reading]:
    """Large labels that lost their last digits, as "1,234" read as 1 has, gather below all the others."""
    ordered = np.sort(values[values > 0])
    n_least = max(_LEAST_SIDE_ROWS, round(_LEAST_SIDE * len(values)))
    inner = ordered[n_least - 1 : len(ordered) - n_least + 1]
    if len(inner) < 2 or len(np.unique(ordered)) < n_least:
        return []
    jumps = inner[1:] / inner[:-1]
    below, above = inner[jumps.argmax() :][:2]
    is_low, is_high = (values > 0) & (values <= below), values >= above
    is_counted = rate.estimate > min(is_low.mean(), is_high.mean()) / 2
    if jumps.max() < _LEAST_GAP or is_counted or below in real_values:
        return []
    if jumps.max() < _PLAIN_GAP:
        # By the trend among the others, rows that lost digits belong above them all.
        expected = Ridge().fit(matrix[is_high], values[is_high]).predict(matrix[is_low])
        if np.median(expected) <= np.quantile(values[is_high], 0.9):
            return []
    why = (
        f"{percent(is_low.mean())} of the labels are between 0 and {spell(below)}, and the next is {spell(above)}. "
        "They may have lost digits, as 1,234 does when it is cut at the comma."
    )
    high = min(1.0, rate.high + float(is_low.mean()))
    step = _if_real(below)
    return [Reading(code="lost_digits", why=why, low=rate.low, high=high, ruled_out_by=(step,))]


def batch_readings(
    transfer: NumberTransfer, trusted: Mixture, values: Array, expected: Expected
) -> Iterator[Reading]:
    """What weak features let pass row by row, with the share of the batch that each puts in doubt."""
    scattered = trusted.scale(values[~np.isin(values, trusted.repeated)])
    is_long = len(scattered) >= _LEAST_SIDE_ROWS
    extent = np.ptp(np.quantile(scattered, [0.05, 0.95])) if is_long else np.inf
    if extent < np.median(trusted.spread(expected)) - _NARROW_SPREAD:
        why = "The labels vary far less than the reference's. That is a default, or another unit."
        yield Reading(code="unit_factor", why=why, low=0, high=1, unverified=1)
    if abs(np.log(transfer.common_ratio)) >= np.log(_LEAST_UNIT_RATIO):
        why = (
            f"The labels are typically {transfer.common_ratio:g} times what the reference expects. "
            "That is drift, or another unit."
        )
        yield Reading(code="unit_factor", why=why, low=0, high=1)
    # The reference keeps only its largest heaps, and may have had others nearly as large.
    smallest = min(trusted.repeated_shares, default=0)
    least = max(_LEAST_SIDE_ROWS / len(values), 2 * smallest * (len(trusted.repeated) > 1))
    for repeat in Repeat.among(values, least_other_rows=0):
        is_new = repeat.value not in [*trusted.repeated, *transfer.mixture.defaults]
        if is_new and repeat.excess >= least:
            why = f"Many labels are {spell(repeat.value)}, unlike the reference's. It may be a default."
            yield Reading(code="default_value", why=why, low=0, high=repeat.excess)


class NumberKind(base.Kind):
    task = "number"
    parses_numbers = True
    suggests_estimates = True
    shifts_by_category = True
    counts_unseen = False
    studio_control = "number"

    def texts(self, labels: pd.Series) -> Array:
        """To the 15 digits that a spreadsheet keeps."""
        return np.array(["" if np.isnan(n) else _spelled(n) for n in numbers_in(labels)], object)

    def is_present(self, labels: pd.Series) -> Array:
        return np.asarray(~np.isnan(numbers_in(labels)))

    def spark_suggestion(self, text: str, suggests: str, label: str, label_type: str) -> str:
        return f"cast({text} as double)"

    def canonical(self, typed: Array, classes: Sequence[Any]) -> Array:
        read = [_spelled(_typed(text)) if np.isfinite(_typed(text)) else text for text in typed]
        return np.array(read, object)

    def corrections(
        self, texts: Sequence[str], labels: pd.Series, allowed: Sequence[str]
    ) -> dict[str, Any]:
        finite = [text for text in texts if np.isfinite(_typed(text))]
        if any(isinstance(cell, Decimal) for cell in labels.dropna()[:1]):
            return {text: Decimal(text) for text in finite}
        if labels.dtype.kind in "iu":
            return {text: int(float(text)) for text in finite if float(text).is_integer()}
        return {text: float(text) for text in finite}

    def valid(self, labels: pd.Series) -> str:
        return f"Write a {'whole ' * (labels.dtype.kind in 'iu')}number, with no thousands mark."

    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        return pd.Series(as_numbers(values))

    fit = staticmethod(fit_numbers)

    def targets(self, training: TrainingRows) -> Array:
        return normal_scores(numbers_in(training.labels))[:, None]

    def log_sizes(self, training: TrainingRows) -> Array | None:
        numbers = numbers_in(training.labels)
        logs = np.log(np.abs(np.where(numbers == 0, np.nan, numbers)))
        return logs - np.nanmedian(logs) if numbers.min() < 0 else None

    def find_copies(self, training: TrainingRows) -> list[Hashable]:
        """Columns that rise and fall exactly with the label, as its logarithm does."""
        ranks, copies = stats.rankdata(numbers_in(training.labels)), []
        for column in training.features:
            if column.role == "number" and np.ptp(ranks):
                own = stats.rankdata(training.matrix[:, training.spans[column.name].start])
                if np.ptp(own) and abs(np.corrcoef(own, ranks)[0, 1]) > _SAME_ORDER:
                    copies.append(column.name)
        return copies

    def entry(self, source: Source, label: Hashable) -> base.Entry:
        if source.select([label]).fold(lambda chunk, _: chunk[label].dtype.kind in "iu", or_):
            pattern = r"^-?\d{1,18}(\.0*)?$"
            return base.Entry("Type a whole number", "Type a whole number, as in 12.", pattern)
        pattern = r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$"
        return base.Entry("Type a number", "Type a number, as in 12.5.", pattern)

    def overview(self, graded: pd.DataFrame, matrix: Array) -> dict[str, tuple[MappedRow, ...]]:
        graded = graded.dropna(subset="score")
        expected, given = (as_numbers(graded[n]).tolist() for n in ("suggested_label", "label"))
        places = zip(expected, given, graded["status"], strict=True)
        rows = (MappedRow(x, y, "", status == "suspect") for x, y, status in places)
        return {"given_and_expected": tuple(rows)}
