"""One class for each row: how it is read, spelled and shown."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from gx_label_noise.data import classes as class_labels
from gx_label_noise.data.classes import Census, Classes
from gx_label_noise.data.keys import hash_cells
from gx_label_noise.data.source import Source
from gx_label_noise.data.values import as_text, levels
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import one_openmp_thread
from gx_label_noise.features.encoding import TrainingRows
from gx_label_noise.findings import Finding
from gx_label_noise.kinds.base import Entry, Kind
from gx_label_noise.kinds.class_judge import fit_classes
from gx_label_noise.kinds.class_leaks import find_class_leaks, find_giveaways
from gx_label_noise.results.sections import MappedRow
from gx_label_noise.wording import name_some, spell


class ClassKind(Kind):
    task = "class"
    noun = "class"
    unwraps_lists = True

    def texts(self, labels: pd.Series) -> Array:
        return as_text(labels)

    def keys(self, labels: pd.Series) -> Array:
        return class_labels.label_keys(labels)

    def hashes(self, labels: pd.Series) -> Array:
        return hash_cells(labels.to_frame(labels.name), [labels.name])

    def parsed(self, labels: pd.Series) -> pd.Series:
        return labels

    def census(self, labels: pd.Series) -> Census:
        counts = class_labels.count_labels(labels)
        return Census(labels.name, len(labels), counts.total(), counts)

    def require_kind(self, census: Census) -> None:
        if unlike := class_labels.unlike_classes(census.class_counts):
            raise class_labels.not_classes(census.label, *unlike)

    def strata(self, labels: pd.Series, census: Census) -> Array:
        return Classes(census.class_counts).codes(labels)

    def stratum_sizes(self, census: Census) -> Array:
        sizes = census.class_sizes
        return np.array([sizes[value] for value in Classes(sizes).values])

    def sample_keys(self, content: Array, hashes: Array) -> Array:
        """Each class is a stratum, so the rows of one content can share a key, and are sampled together."""
        return content

    def chance_rate(self, census: Census, sampled: pd.Series) -> float:
        shares = self.stratum_sizes(census) / census.n_labelled
        return max(0.0, 1 - float(shares @ shares))

    def spark_suggestion(self, text: str, suggests: str, label: str, label_type: str) -> str:
        """A class that has no suggestion stays as it was."""
        return f"if({suggests}, coalesce(cast({text} as {label_type}), {label}), {label})"

    def canonical(self, typed: Array, classes: Sequence[Any]) -> Array:
        return class_labels.restored_texts(typed, map(spell, classes))

    def corrections(
        self, texts: Sequence[str], labels: pd.Series, allowed: Sequence[str]
    ) -> dict[str, Any]:
        classes = list(levels(labels)[1])
        own = {spell(c): c for c in classes}
        return {text: class_labels.typed_like(classes, text) for text in allowed} | own

    def valid(self, labels: pd.Series) -> str:
        return f"The classes are {name_some(sorted(set(as_text(labels)) - {''}), 20)}."

    def suggestions(self, values: pd.Series, labels: pd.Series) -> pd.Series:
        """In the labels' dtype, unless a reference has brought a class that it cannot hold."""
        classes = levels(values)[1]
        if len(set(map(type, classes))) > 1:
            return values
        if labels.dtype == "category" and not set(labels.dtype.categories) >= set(classes):
            return values
        return values.astype(labels.dtype)

    fit = staticmethod(fit_classes)
    find_leaks = staticmethod(find_class_leaks)

    def find_copies(self, training: TrainingRows) -> list[Hashable]:
        return training.once(find_giveaways).copies

    def find_near_copies(self, training: TrainingRows) -> list[Hashable]:
        giveaways = training.once(find_giveaways)
        return [*giveaways.copies, *giveaways.exact]

    def entry(self, source: Source, label: Hashable) -> Entry:
        return Entry("Type or pick a class", "Type enough to match one class.")

    def overview(self, graded: pd.DataFrame, matrix: Array) -> dict[str, tuple[MappedRow, ...]]:
        places, suspect = np.transpose(_flattened(matrix)).tolist(), graded["status"] == "suspect"
        return {"map": tuple(map(MappedRow, *places, as_text(graded["label"]), suspect.tolist()))}

    def judged_strata(self, labels: pd.Series, census: Census) -> Array:
        return census.judged_classes.codes(labels)

    def n_judgeable(self, census: Census) -> int:
        return census.n_rows_in(census.judged_classes)

    def findings(self, census: Census) -> list[Finding]:
        is_a_quantity = class_labels.has_many_whole_numbers(census.class_sizes)
        return [class_labels.quantity_finding(census.label)] if is_a_quantity else []

    def on_unjudgeable(self, census: Census) -> list[Finding]:
        return class_labels.small_class_findings(census.class_sizes)

    def require_classes_for(self, purpose: str) -> None:
        """There is nothing to refuse."""


def _flattened(points: Array) -> Array:
    """t-SNE, or the points themselves if they are flat already. Jitter shows equal rows."""
    from sklearn.manifold import TSNE  # slow to import

    jitter = np.random.default_rng(0).normal(size=(len(points), max(2, points.shape[1])))
    padded = np.pad(points, [(0, 0), (0, jitter.shape[1] - points.shape[1])])
    points = padded + 0.01 * jitter * points.std()
    if len(points) < 3:
        return points[:, :2]
    with one_openmp_thread():
        points = PCA(min(30, *points.shape), random_state=0).fit_transform(points)
        if points.shape[1] == 2 or len(points) < 50:
            return points[:, :2]
        model = TSNE(perplexity=min(30, len(points) / 5), max_iter=450, random_state=0)
        return np.asarray(model.fit_transform(points))
