"""Comparing a noise rate with its limits: the one rule behind the expectations and the command line."""

from gx_label_noise.choices import BOUNDS
from gx_label_noise.report import words
from gx_label_noise.report.summary import Json
from gx_label_noise.tables.layout import name_some


def parts_of(rates: Json) -> list[Json]:
    """The classes or segments that `by` names; none without it."""
    if rates["by"] is None:
        return []
    parts: list[Json] = rates["segments"] or rates["classes"]
    return parts


def decide(
    rates: Json, max_value: float | None, min_value: float | None = None, bound: str = BOUNDS[0]
) -> Json:
    """The verdict on the table's rate or, with `by`, on each part's."""

    def within(rate: Json) -> bool:
        return (max_value is None or rate[bound] <= max_value) and (
            min_value is None or rate["estimate"] >= min_value
        )

    parts = sorted(parts_of(rates), key=lambda part: -part[bound])
    failing = [words.part_name(part) for part in parts if not within(part)]
    return {
        "passed": not failing if parts else within(rates["noise_rate"]),
        "max_noise_rate": max_value,
        "bound": bound,
        "by": rates["by"],
        "failing": failing,
    }


def sentence(verdict: Json) -> str:
    if verdict["failing"]:
        return f"Outside the limit for {verdict['by']} {name_some(verdict['failing'])}."
    figure = (
        "The estimate"
        if verdict["bound"] == BOUNDS[0]
        else f"The interval's {verdict['bound']} end"
    )
    each = "" if verdict["by"] is None else f" for every {verdict['by']}"
    return f"{figure} is {'within' if verdict['passed'] else 'above'} the limit{each}."


def explanation(verdict: Json) -> str:
    return f"The limit is {words.limit(verdict['max_noise_rate'])}. {sentence(verdict)}"
