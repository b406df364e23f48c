"""How an option is declared and checked, so that every door can take it. Nothing heavy is imported here."""

import inspect
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from datetime import date
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from gx_label_noise.errors import (
    LabelAuditError,
    joined,
    option,
    require_choice,
    require_parameters,
    require_share,
    require_whole,
)

GRAPHS = ("rng", "gabriel", "knn", "nearest", "mst", "urquhart", "delaunay")
METRICS = ("euclidean", "cosine")
WEIGHTS = ("connection", "distance", "rank")
TESTS = ("normal", "simulation", "permutation")
METHODS = ("consensus", "cut_edge", "relaxation", "margin")
TASKS = ("class", "number", "tags")
LABELLERS = ("records", "people", "model")
LEVELS = ("nominal", "ordinal", "interval")
BOUNDS = ("interval", "estimate", "low", "high", "ceiling")
ROLES = (
    "number",
    "category",
    "bool",
    "date",
    "text",
    "embedding",
    "image",
    "identifier",
    "constant",
)

STATUSES = ("trusted", "doubtful", "suspect", "unassessed")
TRUSTED, DOUBTFUL, SUSPECT, UNASSESSED = range(4)


Names = Iterable[Hashable] | str | None

Topic = Literal[
    "table",
    "scores",
    "method",
    "graph",
    "segments",
    "audit",
    "rate",
    "spot check",
    "conflicts",
    "votes",
]
"""Commands and expectations take options by topic, so a new one reaches all that it concerns."""

ValueType = Literal[
    "column",
    "columns",
    "roles",
    "class columns",
    "parameters",
    "choice",
    "share",
    "whole",
    "threads",
    "switch",
    "file",
    "files",
    "day",
    "text",
    "numbers",
]
"""What an option holds. Each door knows how to take each kind."""


DICT_KINDS = {
    "roles": '{"zip": "category"}',
    "class columns": '{"cat": "p_cat", "dog": "p_dog"}, with a column for every class',
    "parameters": '{"alpha": 0.5}',
}


def require_name(name: str, value: object) -> None:
    if not isinstance(value, Hashable):
        raise LabelAuditError(
            f"{name} must be the name of one column; got a {type(value).__name__}. If that holds "
            "the values, add it to the table as a column first, and give that column by name."
        )


def as_label(label: Any) -> Hashable:
    """A list of columns, one for each tag or annotator, goes by one name."""
    is_list = isinstance(label, list) and all(isinstance(each, str | int) for each in label)
    # A list with repeats holds the labels themselves, and not the names of columns.
    if is_list and 0 < len(label) == len(set(label)):
        return label[0] if len(label) == 1 else joined(label)
    require_name("label", label)
    return label


@dataclass(frozen=True)
class Declaration:
    """What the doors need to know of an option besides its name and default.

    Attributes:
        flag: By default its name with dashes, and without "_column" or "_columns". None has no flag.
    """

    topic: Topic
    kind: ValueType
    help: str
    flag: str | None = ""
    choices: tuple[str, ...] = ()
    least: int = 0

    def check(self, name: str, value: Any) -> None:
        if self.kind == "share":
            require_share(name, value)
        elif self.kind == "choice":
            require_choice(name, value, self.choices)
        elif self.kind == "column":
            require_name(name, value)
        elif self.kind in DICT_KINDS and not isinstance(value, Mapping):
            raise LabelAuditError(
                f"{name} must be a dict, as in {DICT_KINDS[self.kind]}; got {value!r:.60}."
            )
        elif self.kind == "roles":
            for column, role in value.items():
                require_choice(f"The role of {column!r}", role, ROLES)
        elif self.kind == "numbers" and not (
            isinstance(value, Collection) and all(isinstance(each, Real) for each in value)
        ):
            raise LabelAuditError(f"{name} must be a list of numbers, like [0]; got {value!r:.60}.")
        elif self.kind == "day":
            as_day(name, value)
        elif self.kind == "files":
            as_paths(name, value)
        elif self.kind == "whole":
            require_whole(name, value, self.least)
        elif self.kind == "threads" and (not isinstance(value, Integral) or value == 0):
            raise LabelAuditError(f"{option(name)} must be a number of threads; got {value!r}.")


def option_field(
    topic: Topic, kind: ValueType | tuple[str, ...], help: str, default: Any = None, **more: Any
) -> Any:
    """The `kind` of a choice is given as the values to choose from."""
    if isinstance(kind, tuple):
        kind, more["choices"] = "choice", kind
    return field(default=default, metadata={"declared": Declaration(topic, kind, help, **more)})


def declared(owner: Any, *wanted: str) -> list[tuple[Field[Any], Declaration]]:
    """The options of `Options` or `Limits`: all, or those with one of the wanted topics or names."""
    found = [(f, f.metadata["declared"]) for f in fields(owner) if f.metadata]
    return [(f, how) for f, how in found if not wanted or {f.name, how.topic} & set(wanted)]


def check_all(options: Any) -> None:
    for each, declaration in declared(options):
        value = getattr(options, each.name)
        if value is not None or "None" not in str(each.type):
            declaration.check(each.name, value)


def as_names(names: Names) -> tuple[Hashable, ...]:
    """One name, several or none, as a tuple without repeats."""
    if names is None:
        return ()
    return (names,) if isinstance(names, str | int) else tuple(dict.fromkeys(names))


def as_paths(name: str, given: Any) -> tuple[Any, ...]:
    """One path or several, as a tuple without repeats. A pandas frame can stand for a file."""
    paths = given if isinstance(given, list | tuple) else [given]
    if not paths or not all(isinstance(p, str | PathLike) or hasattr(p, "iloc") for p in paths):
        raise LabelAuditError(
            f"{option(name)} must be the path of a file, a pandas DataFrame, or a list of them; "
            f"got a {type(given).__name__}."
        )
    return tuple({id(path) if hasattr(path, "iloc") else path: path for path in paths}.values())


def as_day(name: str, given: Any) -> str:
    """A date, or a time on it, as YYYY-MM-DD."""
    try:
        return date.fromisoformat(str(given).replace("T", " ").split(" ")[0]).isoformat()
    except ValueError as error:
        raise LabelAuditError(
            f"{option(name)} must be a date, as in 2026-03-07; got {given!r}."
        ) from error


First = TypeVar("First")
Given = TypeVar("Given")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


def takes(
    owner: Callable[Arguments, Given],
) -> Callable[[Callable[[First, Given], Result]], Callable[Concatenate[First, Arguments], Result]]:
    """Turn `f(first, given)` into `f(first, ...)`, which passes its other arguments to `owner`."""

    def decorate(
        function: Callable[[First, Given], Result],
    ) -> Callable[Concatenate[First, Arguments], Result]:
        own = inspect.signature(function)
        first = next(iter(own.parameters.values()))
        public = own.replace(parameters=[first, *inspect.signature(owner).parameters.values()])

        @wraps(function)
        def with_arguments(*args: Any, **kwargs: Any) -> Result:
            given = public.bind(*args, **kwargs).arguments
            subject = given.pop(first.name)
            return function(subject, owner(**given))  # type: ignore[call-arg]

        return _described(with_arguments, public, declared(owner))

    return decorate


def accepts(
    *options: tuple[Field[Any], Declaration],
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Let a function's last parameter, `**options`, take just these declared ones, and show them as its own."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        own = inspect.signature(function)
        named = list(own.parameters.values())[:-1]
        named += [
            inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default)
            for f, _ in options
        ]

        @wraps(function)
        def checked(*args: Any, **given: Any) -> Result:
            require_parameters(function.__name__, given, [each.name for each in named])
            return function(*args, **given)

        return _described(checked, own.replace(parameters=named), options)

    return decorate


def _described(
    function: Any, signature: inspect.Signature, options: Iterable[tuple[Field[Any], Declaration]]
) -> Any:
    lines = (f"    {option.name}: {how.help}" for option, how in options)
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *lines])
    function.__signature__ = signature
    return function


def picked(owner: Callable[..., Given], given: Mapping[str, Any], *first: Any) -> Given:
    """`owner`, with those of the `given` options that it declares."""
    return owner(*first, **{f.name: given[f.name] for f, _ in declared(owner) if f.name in given})
