"""The template environment of every page. All text is escaped."""

import jinja2

from gx_label_noise.naming import without_secrets
from gx_label_noise.report import words
from gx_label_noise.wording import count_of, exact_percent, label_text, percent, score_text, spell


def _short(value: object, most: int = 80) -> str:
    text = spell(value)
    return text if len(text) <= most else f"{text[:most]}\u2026"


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
    short=_short,
    without_secrets=without_secrets,
)
