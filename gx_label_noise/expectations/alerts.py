"""Renderers that make GX's own Slack, Teams and e-mail actions say what is wrong with the labels.

Give one as the action's `renderer`. For a link to the report, put `WriteLabelReportAction` before that action.
"""

import html
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

from great_expectations.render.renderer import EmailRenderer, MicrosoftTeamsRenderer, SlackRenderer

from gx_label_noise.errors import LabelAuditError
from gx_label_noise.expectations.base import LabelExpectation
from gx_label_noise.expectations.compat import attachment_of, expectation_class
from gx_label_noise.expectations.data_docs import error_message
from gx_label_noise.report import words
from gx_label_noise.results.result import Check

REPORTS = "label_reports"
"""In a validation's `meta`: for each label column, the address of its report."""
ACTION_ERROR = "label_report_error"
"""In the same place: why the report action stopped, if it did."""
_MOST_BLOCKS = 46
"""Slack takes 50 in a message. GX adds three, and one says what was left out."""
_MOST_BYTES = 24_000
"""Teams takes 28 KB, with the card around these blocks."""
_MOST_FINDINGS = 3
_MOST_CHARACTERS = 2500
"""Slack takes 3,000 in a block."""
Block = dict[str, Any]
Alert = tuple[str, str | None]
"""What happened in one label column, as plain text, and the web address of its report."""


def _lines(column: str, checks: list[Check]) -> Iterator[str]:
    for check in checks:
        state = words.STATES[check.verdict.state]
        sentences = [*words.headlines(check.result), check.verdict.explanation]
        yield f"{state}, in column {column!r}: {' '.join(sentences)}"
    results = [check.result for check in checks]
    for pair in [r.rates.confusions[0] for r in results if r.rates and r.rates.confusions][:1]:
        yield words.confusion_sentence(pair)
    for scores in [r.scores for r in results if r.scores and r.scores.statuses.suspect][:1]:
        yield f"{words.status_sentence(scores)} Next, review the suspects, which the report lists."
    findings = dict.fromkeys(each.message for result in results for each in result.record.findings)
    yield from list(findings)[:_MOST_FINDINGS]


def _alerts(validation: Any) -> Iterator[Alert]:
    if error := validation.meta.get(ACTION_ERROR):
        yield f"Could not write the report: {error}"[:_MOST_CHARACTERS], None
    for column, results in by_column(validation.results).items():
        if checks := [check_of(result) for result in results if not result.success]:
            text = "\n".join(dict.fromkeys(_lines(str(column), checks)))[:_MOST_CHARACTERS]
            report = validation.meta.get(REPORTS, {}).get(str(column))
            # Chat programs link only to the web, so any other report is named in the text.
            if report and not report.startswith(("http://", "https://")):
                text, report = f"{text}\nThe report is at {report}", None
            yield text, report


def _all_alerts(checkpoint_result: Any) -> list[Alert]:
    validations = checkpoint_result.run_results.values()
    return list(dict.fromkeys(alert for each in validations for alert in _alerts(each)))


def _within_the_cap(blocks: list[Block], as_block: Callable[[str], Block]) -> list[Block]:
    """The first blocks of a whole message. A chat program refuses all of one that is too long."""
    sizes = accumulate(len(json.dumps(block)) for block in blocks[:_MOST_BLOCKS])
    n_kept = sum(size <= _MOST_BYTES for size in sizes)
    if n_kept == len(blocks):
        return blocks
    return [*blocks[:n_kept], as_block("The rest does not fit in a message. See the reports.")]


def _for_slack(text: str) -> Block:
    return {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}


def _for_teams(text: str) -> Block:
    """A text run, unlike a text block, takes no Markdown."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}


class _OnAPass(dict[str, Any]):
    """A block about a validation that passed. Those give way to the others."""


class LabelSlackRenderer(SlackRenderer):
    """For `SlackNotificationAction`. Labels stay plain text, so none can mention anyone."""

    def render(self, validation_result: Any, *arguments: Any, **options: Any) -> list[Block]:
        blocks = super().render(validation_result, *arguments, **options)
        for text, url in _alerts(validation_result):
            blocks.append(_for_slack(text))
            if url:
                link = {"type": "mrkdwn", "text": f"<{url}|Open the report>"}
                blocks.append({"type": "section", "text": link})
        return list(map(_OnAPass, blocks)) if validation_result.success else blocks

    def concatenate_text_blocks(
        self, action_name: str, text_blocks: list[Block], *arguments: Any, **options: Any
    ) -> Block:
        failures_first = sorted(text_blocks, key=lambda block: isinstance(block, _OnAPass))
        blocks = _within_the_cap(failures_first, _for_slack)
        return super().concatenate_text_blocks(action_name, blocks, *arguments, **options)


class LabelTeamsRenderer(MicrosoftTeamsRenderer):
    """For `MicrosoftTeamsNotificationAction`."""

    def render(self, checkpoint_result: Any, *arguments: Any, **options: Any) -> dict[str, Any]:
        message = super().render(checkpoint_result, *arguments, **options)
        card = message["attachments"][0]["content"]
        header, *validations = card["body"]
        blocks = [header]
        for text, url in _all_alerts(checkpoint_result):
            lines = list(map(_for_teams, text.splitlines()))
            blocks.append({"type": "Container", "items": lines})
            if url:
                link = {"type": "Action.OpenUrl", "title": "Open the report", "url": url}
                blocks.append({"type": "ActionSet", "actions": [link]})
        card["body"] = _within_the_cap([*blocks, *validations], _for_teams)
        return message


class LabelEmailRenderer(EmailRenderer):
    """For `EmailAction`."""

    def render(self, checkpoint_result: Any) -> tuple[str, str]:
        title, body = super().render(checkpoint_result)
        paragraphs: list[str] = []
        for text, url in _all_alerts(checkpoint_result):
            paragraphs += map(html.escape, text.splitlines())
            if url:
                paragraphs.append(f'<a href="{html.escape(url)}">Open the report</a>')
        return title, "".join(f"<p>{each}</p>\n" for each in paragraphs) + body


def by_column(results: list[Any]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for result in results:
        if issubclass(expectation_class(result), LabelExpectation):
            columns.setdefault(result.expectation_config.kwargs["column"], []).append(result)
    return columns


def check_of(result: Any) -> Check:
    """The verdict that the expectation got from its audit; one that raised has none."""
    kind, checked = expectation_class(result), attachment_of(result)
    demand = kind.demand(kind.given_in(result.expectation_config))
    if checked is not None:
        return checked._replace(demand=demand)
    given, message = result.expectation_config.kwargs, error_message(result.exception_info) or ""
    error = LabelAuditError(message, "raised")
    check = Check.not_run(given["column"], given.get("batch_id"), error, demand)
    with suppress(LabelAuditError):  # the date may be what was wrong
        return check.dated(given.get("batch_date"))
    return check
