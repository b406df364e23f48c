"""Every option of an audit and its default. GX does not save defaults, so they must never change."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from gx_label_noise.choices import GRAPHS, METHODS, ROLES, WEIGHTS
from gx_label_noise.errors import LabelAuditError, require_choice

Names = Iterable[Hashable] | str | None

MAX_NOISE_RATE = 0.05
"""The command line's limit when none is given."""


def as_names(names: Names) -> tuple[Hashable, ...]:
    """One name, several or none, as a tuple without repeats."""
    if names is None:
        return ()
    return (names,) if isinstance(names, str | int) else tuple(dict.fromkeys(names))


def require_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        meant = float(value) if isinstance(value, Real) and 1 < float(value) <= 100 else 5
        raise LabelAuditError(
            f"{name} must be a share from 0 to 1, as in {meant / 100:g} for {meant:g}%; got {value!r}."
        )


def _require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) < 2**32:
        raise LabelAuditError(f"{name} must be a whole number from {least}; got {value!r}.")


@dataclass(frozen=True)
class TableOptions:
    """Which data is read and how it is encoded. Checks with equal ones share their work."""

    label: Hashable
    feature_columns: Names = None
    exclude_columns: Names = None
    id_columns: Names = None
    group_column: Hashable | None = None
    roles: Mapping[Any, str] | None = None
    probability_columns: Mapping[Any, Hashable] | None = None
    max_fit_rows: int = 20_000
    random_state: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        _require_whole("max_fit_rows", self.max_fit_rows, 100)
        _require_whole("random_state", self.random_state, 0)
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise LabelAuditError(f"n_jobs must be a number of threads; got {self.n_jobs!r}.")
        for name, role in (self.roles or {}).items():
            require_choice(f"The role of {name!r}", role, ROLES)


@dataclass(frozen=True)
class CheckOptions:
    """What is asked of the table."""

    method: str = "consensus"
    method_params: Mapping[str, Any] | None = None
    threshold: float | None = None
    graph: str = "rng"
    weights: str = "connection"
    separability_params: Mapping[str, Any] | None = None
    by: Hashable | None = None
    max_unassessed: float = 0.2
    allow_unknown_ids: bool = False

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require_choice("graph", self.graph, GRAPHS)
        require_choice("weights", self.weights, WEIGHTS)
        require_share("max_unassessed", self.max_unassessed)
        if self.threshold is not None:
            require_share("threshold", self.threshold)
