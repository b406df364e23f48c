"""The expectations that judge a table by its own features."""

from collections import Counter
from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np
from great_expectations.compatibility import pydantic

from gx_label_noise.audit.audit import Audit
from gx_label_noise.audit.conflicts import conflicts_in
from gx_label_noise.audit.graphs import most_cut_rows
from gx_label_noise.audit.rule import outside_the_limit
from gx_label_noise.expectations import base
from gx_label_noise.expectations.compat import LabelBatch
from gx_label_noise.expectations.data_docs import shown
from gx_label_noise.options import Options
from gx_label_noise.report import words
from gx_label_noise.results.result import AuditResult, Check, Json, Reason, Verdict, new_record
from gx_label_noise.results.sections import Conflict, ConflictingRow, ListedRow
from gx_label_noise.wording import count_of, percent


class ExpectColumnLabelNoiseRateToBeBetween(base.RateExpectation):
    """Expect the estimated share of wrong labels, the observed value, to lie within limits.

    Overlap between classes does not count as noise.

    Args:
        min_value, max_value: The limits, inclusive. `min_value` is compared with the estimate.
        bound: What is compared with `max_value`. By default the whole 90% "interval": one that lies
            across the limit is undecided, and no success. Otherwise one figure: the "estimate", the
            interval's "low" or "high" end, or the "ceiling", which also counts as wrong all that the
            features cannot vouch for.
        by: A column each of whose values must keep the limits. The label column gives one per class.
    """

    min_value: base.Share | base.Parameter | None = None
    max_value: base.Share | base.Parameter | None = None

    limits: ClassVar[dict[str, str]] = {
        "min_value": "min_noise_rate",
        "max_value": "max_noise_rate",
    }

    @pydantic.root_validator(skip_on_failure=True)
    def _limits_in_order(cls, values: Json) -> Json:
        low, high = values["min_value"], values["max_value"]
        if isinstance(low, float | int) and isinstance(high, float | int) and low > high:
            raise ValueError(f"min_value ({low}) is above max_value ({high}).")
        return values

    @classmethod
    def _sentence(cls, given: Json) -> str:
        sides = [("at least", given["min_value"]), ("at most", given["max_value"])]
        limits = " and ".join(f"{side} {shown(v)}" for side, v in sides if v is not None)
        return f"The share of wrong labels must be {limits}{cls._how(given)}"

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        assert result.rates
        assert result.scores
        overall = words.noise_sentence(result.rates.noise_rate)
        if not result.rates.parts:
            return f"{overall} Of random labels, {percent(result.scores.chance_rate)} would be."
        worst = words.worst_part_sentence(result)
        if (verdict := result.verdict) is not None and verdict.failing:
            worst += f" {outside_the_limit(verdict.by, verdict.failing)}"
        return f"{worst} Over all rows: {overall[0].lower()}{overall[1:]}"


class ExpectColumnLabelsToNotBeSuspicious(base.AuditExpectation, options=("scores", "method")):
    """Expect no row's label to be suspect. The observed value is the share of assessed rows that are.

    Args:
        method, method_params: "consensus", "cut_edge", "relaxation" or "margin", and the
            parameters of its detector.
        threshold: Scores above it are suspect. By default 0.5, and 0.75 for "cut_edge".
        mostly: The share of assessed rows that must not be suspect.
    """

    mostly: base.Share | base.Parameter = 1.0

    limits: ClassVar[dict[str, str]] = {"mostly": "mostly_unsuspected"}

    def _report(self, checked: Check, shape: base.ResultShape) -> Json:
        found, sample = checked.audit.scored, checked.audit.sample
        checked = checked.having(worst_rows=shape.worst_rows(found.suspects, sample))
        return shape.by_row(checked, found.n_suspects, found.suspects, found.tally.worst.suspects)

    @classmethod
    def _sentence(cls, given: Json) -> str:
        method = f"the {shown(given['method'], str).replace('_', ' ')} method"
        if given["mostly"] == 1:
            return f"No label may be suspect under {method}"
        return f"At least {shown(given['mostly'])} of the labels must be free of suspicion under {method}"

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        assert result.scores
        count, assessed = result.scores.statuses.suspect, result.record.n_assessed
        return (
            f"{percent(count / assessed)} suspect ({count:,} of {assessed:,} rows). "
            f"Of random labels, {percent(result.scores.chance_rate)} would be wrong."
        )


_ROWS_SHOWN = 5


class ExpectColumnLabelsToNotConflict(base.AuditExpectation, options=("conflicts",)):
    """Expect rows with equal features to have one label.

    The observed value is the share of labelled rows whose features repeat under another label.
    `details["conflicts"]` lists the rows of each conflict.

    Args:
        mostly: The share of labelled rows that must be in no conflict.
        near: Whether near copies count as equal. On a column that names the split, this finds rows
            that leak between training and test.
    """

    mostly: base.Share | base.Parameter = 1.0

    limits: ClassVar[dict[str, str]] = {"mostly": "mostly_unconflicted"}

    def _report(self, checked: Check, shape: base.ResultShape) -> Json:
        sample, few = checked.audit.sample, shape.partial_count
        found = conflicts_in(sample, checked.audit.options)
        most = (None, None) if shape.is_complete else (few, _ROWS_SHOWN * few)
        chosen = found.first_rows(*most)
        chosen = chosen[:0] if shape.excludes_values else chosen
        named = shape.named_rows(found.rows.take(chosen), sample)
        by_conflict: dict[int, list[ListedRow]] = {}
        for row, number in zip(named, found.number[chosen].tolist(), strict=True):
            by_conflict.setdefault(number, []).append(row)

        sizes = Counter(found.number.tolist())
        conflicts = tuple(Conflict(sizes[n], tuple(rows)) for n, rows in by_conflict.items())
        worst_rows = [
            ConflictingRow(**vars(row), conflict=number)
            for number, rows in by_conflict.items()
            for row in rows[:_ROWS_SHOWN]
        ]
        assert checked.result.conflicts
        section = replace(checked.result.conflicts, conflicts=conflicts)
        checked = checked.having(conflicts=section, worst_rows=tuple(worst_rows[:few]))
        return shape.by_row(checked, found.n_rows, found.rows, found.rows)

    @classmethod
    def _sentence(cls, given: Json) -> str:
        mostly = given["mostly"]
        allowance = "" if mostly == 1 else f", for at least {shown(mostly)} of the rows"
        return f"Rows with {'equal or nearly ' * bool(given['near'])}equal features must have the same label{allowance}"

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        found = result.conflicts
        assert found
        share = percent(found.n_conflicting / result.record.n_assessed)
        return f"{share}: {count_of(found.n_conflicting, 'row')} in {count_of(found.n_conflicts, 'conflict')}."


_PASSED_ON = ("metric", "n_neighbors", "test", "count_repeats_once")


class ExpectColumnLabelsToBeSeparable(base.AuditExpectation, options=("graph",)):
    """Expect neighbouring rows to share a label. The observed value is the cut edge weight J/(I+J).

    It rises with wrong labels and with overlap between classes alike.

    Args:
        max_cut_edge_weight: The most that J/(I+J) may be.
        max_p_value: The most that the chance of so low a value under random labels may be.
        graph, weights, metric, n_neighbors, test, count_repeats_once: See `detectors.separability`.
            Left out, the last four take its defaults.
        reference: The path of a trusted table or its model, by whose encoding the rows are compared.
        max_by_rows: Higher limits for smaller batches, as in {"100": 0.3, "400": 0.2}. A batch with
            fewer rows than the least of these is not held to a limit.
    """

    max_cut_edge_weight: base.Share | base.Parameter | None = None
    max_p_value: base.Share | base.Parameter | None = None
    metric: pydantic.StrictStr | base.Parameter | None = None
    n_neighbors: base.Whole | base.Parameter | None = None
    test: pydantic.StrictStr | base.Parameter | None = None
    count_repeats_once: pydantic.StrictBool | base.Parameter | None = None
    reference: pydantic.StrictStr | base.Parameter | None = None
    max_by_rows: dict[str, base.Share] | None = None

    limits: ClassVar[dict[str, str]] = {n: n for n in ("max_cut_edge_weight", "max_p_value")}

    def _audit_options(self, batch: LabelBatch) -> Options:
        params = {name: value for name, value in self if name in _PASSED_ON and value is not None}
        return replace(super()._audit_options(batch), separability_params=params)

    @pydantic.validator("max_by_rows")
    def _by_counts(cls, value: dict[str, float] | None) -> dict[str, float] | None:
        if not all(rows.isdecimal() and int(rows) for rows in value or ()):
            raise ValueError('must give a limit for each number of rows, as in {"100": 0.3}')
        return value

    def limit_for(self, n_rows: int) -> float | None:
        """Between the sizes in `max_by_rows` it is interpolated. Below them all there is none."""
        by_rows = sorted((int(rows), most) for rows, most in (self.max_by_rows or {}).items())
        least: Any = self.max_cut_edge_weight
        if not by_rows:
            return cast(float | None, least)
        sizes, limits = np.transpose(by_rows)
        most = round(float(np.interp(np.log(n_rows), np.log(sizes), limits)), 3)
        return None if n_rows < sizes[0] else max(most, least or 0.0)

    def _verdict_limits(self, audit: Audit) -> Json:
        most = self.limit_for(audit.sample.census.n_labelled)
        return {**super()._verdict_limits(audit), "max_cut_edge_weight": most}

    def _judged(self, audit: Audit) -> AuditResult:
        if any(limit is not None for limit in self._verdict_limits(audit).values()):
            return super()._judged(audit)
        n_rows = audit.sample.census.n_labelled
        message = f"No limit applies to {count_of(n_rows, 'row')}, whose cut edge weight is mostly chance."
        record = new_record(audit.options.label, audit.options.data_name, n_rows=n_rows)
        verdict = Verdict.of([Reason("cut_edge_weight", "passed", message)])
        return AuditResult(record=record, verdict=verdict)

    def _report(self, checked: Check, shape: base.ResultShape) -> Json:
        result, audit = checked.result, checked.audit
        rows = None if checked.verdict.passed else most_cut_rows(audit.sample, audit.options)
        worst_rows = () if rows is None else shape.worst_rows(rows, audit.sample)
        observed = result.separability.cut_edge_weight if result.separability else np.nan
        return base.aggregate(observed, replace(result, worst_rows=worst_rows))

    @classmethod
    def _sentence(cls, given: Json) -> str:
        parts = []
        if given["max_cut_edge_weight"] is not None:
            parts.append(f"a cut edge weight of at most {shown(given['max_cut_edge_weight'], str)}")
            parts[0] += ", or more in small batches" * bool(given["max_by_rows"])
        if given["max_p_value"] is not None:
            most = shown(given["max_p_value"], str)
            parts.append(f"a p-value against random labels of at most {most}")
        return f"Neighbouring rows must tend to share a label, with {' and '.join(parts)}"

    @classmethod
    def _observed(cls, result: AuditResult) -> str:
        if (found := result.separability) is None:
            return "Too few rows to measure."
        chance = "< 0.0001" if found.p_value < 1e-4 else f"= {found.p_value:.2g}"
        return f"{words.separability_sentence(found)} p {chance}."
