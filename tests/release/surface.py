"""The public surface, a line for each promise. To add to it: python -m tests.release.surface."""

import inspect
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

from great_expectations.checkpoint import ValidationAction
from great_expectations.expectations.expectation import ColumnAggregateExpectation
from sklearn.datasets import load_iris

import gx_label_noise
from gx_label_noise import detectors, expectations
from gx_label_noise.cli.commands import commands
from gx_label_noise.findings import Finding
from gx_label_noise.results.verdict import Reason

PINNED = Path(__file__).with_name("surface.txt")


def parameters(title, function):
    for place, (name, p) in enumerate(inspect.signature(function).parameters.items()):
        default = "" if p.default is p.empty else f"={p.default!r}"
        if name != "self":
            yield f"{title}({name}{default}) " + (
                "keyword" if p.kind >= p.KEYWORD_ONLY else f"position {place}"
            )


def members(title, kind):
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else []
    names += [
        name
        for base in kind.__mro__
        if base.__module__.startswith("gx_label_noise")
        for name in vars(base)
    ]
    for name in {name for name in names if not name.startswith(("_", "set_"))}:
        yield f"{title}.{name}"
        if inspect.isfunction(member := getattr(kind, name, None)):
            yield from parameters(f"{title}.{name}", member)


def results():
    """What objects hold once they are fitted or returned."""
    X, y = load_iris(return_X_y=True)
    for name in detectors.__all__:
        if name.endswith("Detector"):
            fitted = vars(getattr(detectors, name)().fit(X[::2], y[::2]))
            yield from (f"{name}.{key}" for key in fitted if re.fullmatch(r"[a-z]\w*_", key))
    suggestion = gx_label_noise.suggest_suite(load_iris(as_frame=True).frame, "target")
    yield from (f"Suggestion.{key}" for key in vars(suggestion) if not key.startswith("_"))
    yield from members("Suggestion", type(suggestion))
    yield from members("Finding", Finding)
    yield from members("Reason", Reason)


def lines():
    for module in (gx_label_noise, detectors, expectations):
        for name in module.__all__:
            thing, title = getattr(module, name), f"{module.__name__}.{name}"
            yield title
            if module is expectations and hasattr(thing, "__fields__"):
                inherited = (
                    ColumnAggregateExpectation.__fields__.keys()
                    | ValidationAction.__fields__.keys()
                )
                yield from (
                    f"{name}.{key}={f.default!r}"
                    for key, f in thing.__fields__.items()
                    if key not in inherited
                )
            elif inspect.isclass(thing) and module is not expectations:
                yield from members(name, thing)
                yield from parameters(name, thing) if hasattr(thing, "fit") else ()
            elif inspect.isfunction(thing):
                yield from parameters(name, thing)
    yield from results()
    for name, command in commands.commands.items():
        for flag in command.params:
            default = flag.default if type(flag.default) in (str, int, float) else None
            yield (
                f"gx-label-noise {name} {flag.opts[0]} default={default!r}"
                + " required" * flag.required
            )


if __name__ == "__main__":
    kept = PINNED.read_text().splitlines() if PINNED.exists() else []
    PINNED.write_text("".join(f"{line}\n" for line in sorted({*kept, *lines()})))
