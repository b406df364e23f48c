"""One column as numbers: a block of the encoded matrix for each role."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gx_label_noise.data import values
from gx_label_noise.data.images import content_of
from gx_label_noise.data.keys import hash_text
from gx_label_noise.data.layout import recurs
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import one_blas_thread
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.features.pretrained import Pictures, Sentences
from gx_label_noise.features.roles import UNSPACED, Column, beginnings
from gx_label_noise.saving import saved

_WILD = 50
_LEVELS = 64
_TEXT_DIMENSIONS = 64
_MOST_TERMS = 50_000
"""The words and word pairs of a text column that are kept: those in the most texts."""
_FEW_TEXTS = 200
"""Among so few different texts, even the words of one text are worth keeping, if several rows have it."""
_CYCLES = np.array([1, 7, 365.2425]) * 86_400


@saved("scaler", "low", "high", "unit", "mean", "spread")
class _Scaler:
    """Centres and scales (rows, width) numbers. Wild cells are clipped; missing ones become 0."""

    def __init__(self, numbers: Array, *, together: bool) -> None:
        present = np.isfinite(numbers)
        pooled = numbers[present]
        distinct = np.unique(pooled[:: max(1, len(pooled) // 200_000)] if together else pooled)
        self.low, self.high = -np.inf, np.inf
        if len(distinct) >= 3:
            trim = max(1, len(distinct) // 100)
            low, high = distinct[trim], distinct[-1 - trim]
            spread = high - low or np.diff(distinct).min()
            reach = (_WILD if len(distinct) > 20 else _WILD**3) * spread
            tame = pooled[(pooled >= low - reach) & (pooled <= high + reach)]
            # Later rows may lie beyond the fitted range, up to where they would be wild.
            self.low = tame.min() if tame.min() > pooled.min() else low - reach
            self.high = tame.max() if tame.max() < pooled.max() else high + reach
        clipped = np.where(present, np.clip(numbers, self.low, self.high), 0)
        self.unit = float(np.abs(clipped).max()) or 1.0  # keeps squares from overflowing
        rows = np.maximum(present.sum(axis=0), 1)
        self.mean = (clipped / self.unit).sum(axis=0) / rows
        squares = (((clipped / self.unit - self.mean) * present) ** 2).sum(axis=0)
        self.spread = float(np.sqrt((squares / np.maximum(rows - 1, 1)).sum()))
        if self.spread < 1e-14:
            self.spread = 1.0

    def __call__(self, numbers: Array) -> Array:
        scaled = np.clip(numbers, self.low, self.high)
        with np.errstate(over="ignore"):
            scaled /= self.unit
            scaled -= self.mean
            scaled /= self.spread
        scaled[~np.isfinite(numbers)] = 0
        return np.asarray(np.clip(scaled, -1e6, 1e6, out=scaled))


class Block(ABC):
    """One column's part of the matrix."""

    is_wide = False
    weight = 1.0

    @abstractmethod
    def encode(self, cells: pd.Series) -> tuple[Array, Array]:
        """(rows, width) numbers, and which rows have a value."""

    def has_value(self, cells: pd.Series) -> Array:
        return np.asarray(values.as_text(cells) != "")

    def recognises(self, cells: pd.Series) -> Array:
        """Which rows have a value of the kind that was fitted."""
        return self.has_value(cells)

    def problems(self, cells: pd.Series) -> dict[int, str]:
        """By position, why a value cannot be read at all. Such a row is not assessed."""
        return {}


@saved("number", "origin", "scaler", "has_gaps")
class _Number(Block):
    def __init__(self, cells: pd.Series) -> None:
        self.origin = values.origin_of(cells)
        numbers = self.read(cells)
        self.scaler = _Scaler(numbers, together=self.is_wide)
        self.has_gaps = not self.is_wide and not np.isfinite(numbers).all()

    def read(self, cells: pd.Series) -> Array:
        return values.as_numbers(cells, self.origin)[:, None]

    def has_value(self, cells: pd.Series) -> Array:
        return np.asarray(np.isfinite(self.read(cells)).any(axis=1))

    def encode(self, cells: pd.Series) -> tuple[Array, Array]:
        numbers = self.read(cells)
        present = np.asarray(np.isfinite(numbers).any(axis=1))
        scaled = self.scaler(numbers)
        return (np.column_stack([scaled, ~present]) if self.has_gaps else scaled), present


@saved("date", "origin", "scaler", "has_gaps")
class Date(_Number):
    """The time itself, and with less weight its place in the day, the week and the year."""

    def read(self, cells: pd.Series) -> Array:
        seconds = values.as_seconds(cells)[:, None]
        return np.where(self._is_gap(seconds), np.nan, seconds)

    def _is_gap(self, seconds: Array) -> Array | bool:
        """A placeholder such as 9999-12-31 is a gap, if the fitted rows had gaps and no placeholder."""
        if not getattr(self, "has_gaps", False):
            return False
        had_one = self.scaler.unit >= min(self.scaler.high, values.FAR_SECONDS)
        return not had_one and np.abs(seconds) > values.FAR_SECONDS

    def encode(self, cells: pd.Series) -> tuple[Array, Array]:
        line, present = super().encode(cells)
        angle = 2 * np.pi * (self.read(cells) % _CYCLES) / _CYCLES
        cycles = np.nan_to_num(np.column_stack([np.sin(angle), np.cos(angle)]))
        return np.column_stack([line * np.sqrt(0.7), cycles * np.sqrt(0.1)]), present


@saved("embedding", "origin", "scaler", "has_gaps", "width", "weight")
class _Embedding(_Number):
    is_wide = True
    width: int | None = None

    def read(self, cells: pd.Series) -> Array:
        vectors = values.as_vectors(cells, self.width)
        self.width = vectors.shape[1]
        return vectors


@saved("image", "scaler", "width", "weight", "pictures")
class ImageBlock(_Number):
    is_wide = True
    has_gaps = False

    def __init__(self, cells: pd.Series, pictures: Pictures) -> None:
        self.pictures = pictures
        self.width = max((len(v) for v in pictures(cells) if isinstance(v, np.ndarray)), default=1)
        self.scaler = _Scaler(self.read(cells), together=True)

    def read(self, cells: pd.Series) -> Array:
        vectors = np.full((len(cells), self.width), np.nan)
        for place, vector in enumerate(self.pictures(cells)):
            if isinstance(vector, np.ndarray):
                vectors[place] = vector
        return vectors

    def has_value(self, cells: pd.Series) -> Array:
        return np.array([content_of(cell) is not None for cell in cells], bool)

    def problems(self, cells: pd.Series) -> dict[int, str]:
        return {at: each for at, each in enumerate(self.pictures(cells)) if isinstance(each, str)}


@saved("category", "common", "has_rare", "scale")
class _Category(Block):
    """One column per common level. The rest share a few columns of signs drawn from their text."""

    def __init__(self, cells: pd.Series) -> None:
        names, counts = np.unique(values.as_text(cells), return_counts=True)
        order = np.argsort(-counts, kind="stable")
        self.common = pd.Index(names[order[recurs(counts[order])][:_LEVELS]], dtype=object)
        self.has_rare = len(names) > _LEVELS
        self.scale = 1 / np.sqrt(max(1 - ((counts / counts.sum()) ** 2).sum(), 0.25))

    def recognises(self, cells: pd.Series) -> Array:
        known = np.isin(values.as_text(cells), self.common.to_numpy()) | self.has_rare
        return np.asarray(known & self.has_value(cells))

    def encode(self, cells: pd.Series) -> tuple[Array, Array]:
        texts = values.as_text(cells)
        level = self.common.get_indexer(pd.Index(texts, dtype=object))
        parts: list[Array] = [level[:, None] == np.arange(len(self.common))]
        if self.has_rare:
            keys = pd.util.hash_array(texts)
            bits = keys[:, None] >> np.arange(32, dtype=np.uint64) & np.uint64(1)
            parts.append((bits - 0.5) * (level < 0)[:, None] / np.sqrt(8))
        return np.column_stack(parts) * self.scale, texts != ""


def vectorizer(**settings: Any) -> TfidfVectorizer:
    """Saved models rely on how it splits a text."""
    token = rf"[{UNSPACED}]|[^\s{UNSPACED}!-/:-@\[-`{{-~]+|[!?]"
    return TfidfVectorizer(token_pattern=token, ngram_range=(1, 2), sublinear_tf=True, **settings)


@saved("text", "vectorizer", "axes", "scaler", "weight")
class Text(Block):
    """TF-IDF of words and word pairs, reduced to a few dimensions."""

    is_wide = True
    _fitted: tuple[pd.Index, sparse.csr_matrix] | None = None

    def __init__(self, cells: pd.Series) -> None:
        texts, copies = np.unique(beginnings(cells), return_counts=True)
        try:
            self.vectorizer = vectorizer(min_df=2)
            if len(texts) <= _FEW_TEXTS:
                terms = vectorizer(min_df=2).fit(np.repeat(texts, 1 + recurs(copies)))
                self.vectorizer = vectorizer(vocabulary=terms.get_feature_names_out())
            words = self.vectorizer.fit_transform(texts)
        except ValueError as error:
            raise LabelAuditError(
                f"Column {cells.name!r} is read as text, but no word occurs in it twice. "
                f"Give it another role, or leave it out with {option('exclude_columns')}."
            ) from error
        if words.shape[1] > _MOST_TERMS:
            # scikit-learn's own max_features cuts ties by a sort that differs between processors.
            commonest = np.sort(np.argsort(self.vectorizer.idf_, kind="stable")[:_MOST_TERMS])
            terms = self.vectorizer.get_feature_names_out()[commonest]
            self.vectorizer = vectorizer(vocabulary=terms)
            words = self.vectorizer.fit_transform(texts)
        words.sort_indices()
        self._fitted = pd.Index(hash_text(texts)), words
        with one_blas_thread():
            axes = randomized_svd(words, min(_TEXT_DIMENSIONS, *words.shape), random_state=0)[2]
        self.axes = np.ascontiguousarray(axes.T)
        self.scaler = _Scaler(normalize(words @ self.axes), together=True)

    def recognises(self, cells: pd.Series) -> Array:
        return np.diff(self.words(cells).indptr) > 0

    def words(self, cells: pd.Series) -> sparse.csr_matrix:
        """Splitting texts into words is slow, so the fitted texts are not split again."""
        texts = beginnings(cells)
        if self._fitted is not None:
            keys, words = self._fitted
            if (places := keys.get_indexer(hash_text(texts))).min(initial=0) >= 0:
                return words[places]
        return self.vectorizer.transform(texts)

    def __getstate__(self) -> dict[str, Any]:
        """A copy for another machine travels without the fitted texts' words."""
        return vars(self) | {"_fitted": None}

    def encode(self, cells: pd.Series) -> tuple[Array, Array]:
        return self.scaler(normalize(self.words(cells) @ self.axes)), values.as_text(cells) != ""


@saved("meaning", "vectorizer", "axes", "scaler", "weight", "sentences", "meaning_scaler")
class Meaning(Text):
    """The same, beside each text's vector from a sentence model. The two weigh the same."""

    def __init__(self, cells: pd.Series, sentences: Sentences) -> None:
        super().__init__(cells)
        self.sentences = sentences
        self.meaning_scaler = _Scaler(self.sentences(beginnings(cells)), together=True)

    def encode(self, cells: pd.Series) -> tuple[Array, Array]:
        words, present = super().encode(cells)
        meaning = self.meaning_scaler(self.sentences(beginnings(cells)))
        return np.hstack([words, meaning]) / np.sqrt(2), present


def fit_block(
    column: Column, cells: pd.Series, sentences: Sentences | None, pictures: Pictures | None
) -> Block:
    if column.role == "image":
        assert pictures is not None
        return ImageBlock(cells, pictures)
    if column.role == "text" and sentences is not None:
        return Meaning(cells, sentences)
    if column.role == "category" or (column.role == "bool" and values.kind_of(cells) == "string"):
        return _Category(cells)
    kinds = {"date": Date, "embedding": _Embedding, "text": Text}
    block: Block = kinds.get(str(column.role), _Number)(cells)
    return block
