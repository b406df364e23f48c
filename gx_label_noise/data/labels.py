"""How a label column is read, counted, compared and spelled. Each kind of label has its own format."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import (
    MIN_CLASS_ROWS,
    Classes,
    class_key,
    for_numbers,
    require_few,
    spelling_groups,
)
from gx_label_noise.data.keys import hash_text
from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.naming import how_to_blank
from gx_label_noise.results.findings import Finding
from gx_label_noise.wording import agreeing, name_some, not_assessed

_MISSING_MARKER = re.compile(
    r"(?i)n/?a|<na>|nan|null|\\n|\?|#n/a|#(div/0|null|num|ref|value)!|#name\?"
)


class Census(NamedTuple):
    """A table's rows, its rows with a label, and the rows of each class if it has classes."""

    label: Hashable
    n_rows: int
    n_labelled: int
    class_counts: Counter[Any]

    def plus(self, other: "Census") -> "Census":
        counts = self.class_counts + other.class_counts
        require_few(self.label, counts)
        n_labelled = self.n_labelled + other.n_labelled
        return Census(self.label, self.n_rows + other.n_rows, n_labelled, counts)


@dataclass(frozen=True)
class LabelFormat(ABC):
    """The defaults suit labels that are sampled as one pool, and not class by class.

    Attributes:
        task: The value of the option `task`.
        noun: What messages call one label's value.
        parses_numbers: Whether a file's cells are read as numbers, with their decimal mark.
        unwraps_lists: Whether a file's list of one value stands for that value.
        suggests_estimates: Whether a suggested label is an estimate, and so seldom exactly right.
    """

    task: ClassVar[str]
    noun: ClassVar[str] = "label"
    parses_numbers: ClassVar[bool] = False
    unwraps_lists: ClassVar[bool] = False
    suggests_estimates: ClassVar[bool] = False

    @abstractmethod
    def texts(self, labels: pd.Series) -> Array:
        """Each label as a review spells it, or "" if it is missing. Labels of another kind are refused."""

    @abstractmethod
    def canonical(self, typed: Array, classes: Sequence[Any]) -> Array:
        """What a reviewer typed, as `texts` would spell it. `classes` are the table's, if it has any."""

    @abstractmethod
    def corrections(
        self, texts: Sequence[str], labels: pd.Series, allowed: Sequence[str]
    ) -> dict[str, Any]:
        """The value that each text stands for among such `labels`, without those that are not valid.

        `allowed` are further labels that were suggested, or that a reference has.
        """

    @abstractmethod
    def valid(self, labels: pd.Series) -> str:
        """A sentence on what a correction may be."""

    @abstractmethod
    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        """Suggested values, in the type that suits these labels."""

    @abstractmethod
    def spark_suggestion(self, text: str, suggests: str, label: str, label_type: str) -> str:
        """Spark SQL for the suggested label, from SQL for its text, for whether it has one, and for the label."""

    def parsed(self, labels: pd.Series) -> pd.Series:
        """The labels as a result lists them."""
        return self.suggestions(labels.astype(object), labels).set_axis(labels.index)

    def keys(self, labels: pd.Series) -> Array:
        """Texts that are equal for labels that mean the same."""
        return self.texts(labels)

    def former_keys(self, labels: pd.Series) -> Array:
        """`keys` as the first format of spot checks spelled them."""
        return self.keys(labels)

    def hashes(self, labels: pd.Series) -> Array:
        return hash_text(self.keys(labels))

    def is_present(self, labels: pd.Series) -> Array:
        return np.asarray(self.texts(labels) != "")

    def census(self, labels: pd.Series) -> Census:
        return Census(labels.name, len(labels), int(self.is_present(labels).sum()), Counter())

    def require_kind(self, census: Census) -> None:  # noqa: B027
        """Refuse labels that only a whole table's counts show to be of another kind."""

    def strata(self, labels: pd.Series, census: Census) -> Array:
        """The part of the sample that each row belongs to, from 0. It is -1 for a missing label."""
        return self.is_present(labels) - 1

    def stratum_sizes(self, census: Census) -> Array:
        return np.array([census.n_labelled])

    def sample_keys(self, content: Array, hashes: Array) -> Array:
        """Within a stratum, rows with one key are merged. So rows with different labels need different keys."""
        return mix(content, hashes)

    def chance_rate(self, census: Census, sampled: pd.Series) -> float:
        """The share of labels that would be wrong if they were shuffled."""
        shares = pd.Series(self.keys(sampled)).value_counts(normalize=True).to_numpy()
        return float(max(0, 1 - shares @ shares))


def label_findings(census: Census) -> list[Finding]:
    """Missing labels, and classes that look like spellings of one."""
    found = []
    if missing := census.n_rows - census.n_labelled:
        message = not_assessed(missing, "row", "with no label")
        found.append(Finding("missing_labels", message))
    if markers := _missing_markers(census.class_counts):
        message = (
            f"{name_some(markers)} is checked as a class, though it often means that there is no label. "
            f"If it does here, {how_to_blank(markers[0])}."
        )
        found.append(Finding("missing_marker", message))
    groups = spelling_groups(census.class_counts)
    for merged, lead in (
        (False, "were kept apart, but look like"),
        (True, "were judged together, as"),
    ):
        chosen = [group for group in groups if (len(Classes(group)) == 1) == merged]
        if chosen:
            listed = "; ".join(name_some(group) for group in chosen[:10])
            found.append(Finding("spellings", f"These {lead} spellings of one class: {listed}."))
    return found


def _missing_markers(classes: Iterable[Any]) -> list[str]:
    """Classes such as NA and Excel's errors, and -1 beside classes that count from 0."""
    texts = sorted(set(map(class_key, classes)))
    markers = [text for text in texts if _MISSING_MARKER.fullmatch(text.strip())]
    others = set(texts) - {"-1", *markers}
    counts_from_zero = len(others) > 1 and "0" in others and all(map(str.isdigit, others))
    return markers + ["-1"] * ("-1" in texts and counts_from_zero)


def quantity_finding(label: Hashable) -> Finding:
    message = (
        f"The labels in {label!r} look like a quantity, yet each value is checked as a class of its "
        f"own. {for_numbers()}"
    )
    return Finding("numeric_label", message)


def small_class_findings(counts: Counter[Any]) -> list[Finding]:
    small = Classes(value for value, count in counts.items() if count < MIN_CLASS_ROWS).values
    if not len(small):
        return []
    n_rows = sum(counts[value] for value in small)
    message = (
        f"{not_assessed(n_rows, 'row', f'in classes of under {MIN_CLASS_ROWS} rows')} "
        f"{agreeing(len(small), 'That class is', 'Those classes are')} {name_some(small.tolist(), 25)}."
    )
    return [Finding("small_classes", message)]
