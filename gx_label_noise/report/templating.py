"""The template environment of every page. All text is escaped."""

import jinja2

from gx_label_noise.naming import without_secrets
from gx_label_noise.report import words
from gx_label_noise.wording import (
    count_of,
    cut_short,
    exact_percent,
    label_text,
    percent,
    score_text,
    spell,
)

environment = jinja2.Environment(
    loader=jinja2.PackageLoader("gx_label_noise.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.globals.update(words=words)
environment.filters.update(
    percent=percent,
    exact_percent=exact_percent,
    count="{:,.0f}".format,
    count_of=count_of,
    tags=lambda label: list(map(spell, label)) if isinstance(label, tuple) else [],
    score=score_text,
    label=label_text,
    short=cut_short,
    without_secrets=without_secrets,
)
