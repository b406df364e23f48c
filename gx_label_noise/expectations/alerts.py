"""Renderers that make GX's own Slack, Teams and e-mail actions say what is wrong with the labels.

Give one as the action's `renderer`. For a link to the report, put `WriteLabelReportAction` before that action.
"""

import html
from collections.abc import Iterator
from typing import Any, NamedTuple

from great_expectations.render.renderer import EmailRenderer, MicrosoftTeamsRenderer, SlackRenderer

from gx_label_noise.expectations.checks import REPORTS, by_column, check_of
from gx_label_noise.report import words
from gx_label_noise.results.check import Check

_MOST_ALERTS = 10
"""Slack takes 50 blocks in a message."""
_MOST_FINDINGS = 3
_MOST_CHARACTERS = 2500
"""Slack takes 3,000 in a block."""


class _Alert(NamedTuple):
    """What happened in one label column, as plain text, and the address of its report."""

    text: str
    report: str | None

    @property
    def has_web_link(self) -> bool:
        return (self.report or "").startswith(("http://", "https://"))

    @property
    def with_path(self) -> str:
        """Chat programs link only to the web."""
        return (
            self.text
            if self.has_web_link or not self.report
            else f"{self.text}\nThe report is at {self.report}"
        )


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


def _alerts(validation: Any) -> list[_Alert]:
    alerts = []
    for column, results in by_column(validation.results).items():
        if checks := [check_of(result) for result in results if not result.success]:
            text = "\n".join(dict.fromkeys(_lines(str(column), checks)))[:_MOST_CHARACTERS]
            alerts.append(_Alert(text, validation.meta.get(REPORTS, {}).get(str(column))))
    return alerts[:_MOST_ALERTS]


def _all_alerts(checkpoint_result: Any) -> list[_Alert]:
    return [alert for each in checkpoint_result.run_results.values() for alert in _alerts(each)]


class LabelSlackRenderer(SlackRenderer):
    """For `SlackNotificationAction`. Labels stay plain text, so none can mention anyone."""

    def render(
        self, validation_result: Any, *arguments: Any, **options: Any
    ) -> list[dict[str, Any]]:
        blocks = super().render(validation_result, *arguments, **options)
        for alert in _alerts(validation_result):
            text = {"type": "plain_text", "text": alert.with_path, "emoji": False}
            blocks.append({"type": "section", "text": text})
            if alert.has_web_link:
                link = {"type": "mrkdwn", "text": f"<{alert.report}|Open the report>"}
                blocks.append({"type": "section", "text": link})
        return blocks


class LabelTeamsRenderer(MicrosoftTeamsRenderer):
    """For `MicrosoftTeamsNotificationAction`. A text run, unlike a text block, takes no Markdown."""

    def render(self, checkpoint_result: Any, *arguments: Any, **options: Any) -> dict[str, Any]:
        message = super().render(checkpoint_result, *arguments, **options)
        card = message["attachments"][0]["content"]["body"]
        for alert in _all_alerts(checkpoint_result):
            for line in alert.with_path.splitlines():
                card.append(
                    {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
                )
            if alert.has_web_link:
                link = {"type": "Action.OpenUrl", "title": "Open the report", "url": alert.report}
                card.append({"type": "ActionSet", "actions": [link]})
        return message


class LabelEmailRenderer(EmailRenderer):
    """For `EmailAction`."""

    def render(self, checkpoint_result: Any) -> tuple[str, str]:
        title, body = super().render(checkpoint_result)
        paragraphs: list[str] = []
        for alert in _all_alerts(checkpoint_result):
            paragraphs += map(html.escape, alert.with_path.splitlines())
            if alert.has_web_link:
                paragraphs.append(f'<a href="{html.escape(str(alert.report))}">Open the report</a>')
        return title, "".join(f"<p>{each}</p>\n" for each in paragraphs) + body
