"""The readings that depend on who made the labels.

Recorded facts differ by chance, so an ambiguous row is no error. People err most on ambiguous rows.
A model or a rule makes the same error on all rows that look alike, and the features learn it.
"""

from collections.abc import Sequence
from dataclasses import replace

from gx_label_noise.detectors.rates import NoiseRate
from gx_label_noise.naming import setting
from gx_label_noise.results.findings import AMBIGUOUS_ROWS, CHANCE, Reading
from gx_label_noise.wording import percent

_SURE_SHARE = 0.3
"""Careful people make about this share of the usual number of errors on ambiguous rows."""
_CARELESS_SHARE = 1.0
"""On texts and images, which are often labelled in haste, people may make this much more than usual."""
_IF = {
    "records": "the labels are recorded facts, such as churn or a price",
    "people": "people made the labels",
}


def counts_ambiguous_rows(labelled_by: str | None, reads_media: bool) -> bool:
    """Whether the estimate and the suspects take ambiguous rows to hold errors."""
    return reads_media if labelled_by is None else labelled_by != "records"


def step_to_say(labeller: str) -> str:
    return f"If {_IF[labeller]}, add {setting('labelled_by', labeller)}."


def with_peoples_errors(rate: NoiseRate, peoples: float) -> NoiseRate:
    """`rate`, where it takes ambiguous rows as chance. `peoples` is the estimate if they hold errors."""
    extra = max(peoples - rate.estimate, 0.0)
    low, high = rate.low + _SURE_SHARE * extra, min(1.0, rate.high + extra)
    return NoiseRate(rate.estimate + extra, low, high, rate.known)


def readings_of_labellers(
    by_chance: NoiseRate, by_people: NoiseRate, labelled_by: str | None, reads_media: bool
) -> list[Reading]:
    """Those that `labelled_by` leaves open, for a table that is judged by its own features."""
    chance = Reading(
        code=CHANCE,
        why="The rows are too few, or the features too weak, to part wrong labels from chance.",
        low=by_chance.low,
        high=by_chance.high,
    )
    people = Reading(
        code=AMBIGUOUS_ROWS,
        why=f"If the ambiguous rows hold errors, about {percent(by_people.estimate)} are wrong.",
        low=by_people.low,
        high=by_people.high,
    )
    learnt = Reading(
        code="learnt_errors",
        why="A model or a rule errs alike on rows that look alike, and the features learn such errors.",
        low=by_people.estimate,
        high=1.0,
    )
    if reads_media:
        extra = by_people.estimate - by_chance.estimate
        people = replace(people, high=min(1.0, people.high + _CARELESS_SHARE * extra))
    if labelled_by is not None:
        return {"records": [chance], "people": [people], "model": [people, learnt]}[labelled_by]

    as_records, as_people = step_to_say("records"), step_to_say("people")
    why = "Texts and images are often labelled by a model or a rule, and the features learn its errors."
    return [
        replace(chance, ruled_out_by=(as_people,)),
        replace(people, ruled_out_by=(as_records,)),
        *[replace(learnt, why=why, ruled_out_by=(as_people,))] * reads_media,
    ]


def still_open(readings: Sequence[Reading], labelled_by: str | None) -> list[Reading]:
    """A fit's other readings, but for those that `labelled_by` rules out."""
    if labelled_by == "records":
        return [each for each in readings if each.code != AMBIGUOUS_ROWS]
    steps = () if labelled_by else (step_to_say("records"),)
    return [
        replace(each, ruled_out_by=(*each.ruled_out_by, *steps))
        if each.code == AMBIGUOUS_ROWS
        else each
        for each in readings
    ]
