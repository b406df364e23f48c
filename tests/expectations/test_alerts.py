"""Alerts through GX's own actions, to a web server and a mail server on this machine."""

import email
import json
from urllib.parse import urlparse

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Message

import gx_label_noise.expectations as gxl
from benchmarks.servers import free_port
from gx_label_noise import LabelAuditError, draw_spot_check
from tests.gate import checkpoint_for, context_at, frame_definition, validate
from tests.support import table

SOUTH = "<!channel> <b>south</b>"


def two_vendors():
    clean, noisy = table(400, noise=0, apart=7)[0], table(400, noise=0.3, apart=7)[0]
    vendor = np.resize(["north", SOUTH], 400)
    return clean.assign(vendor=vendor, label=noisy["label"].where(vendor == SOUTH, clean["label"]))


FRAME = two_vendors()
COMMON = {"column": "label", "id_columns": ["id"], "exclude_columns": ["vendor"]}


def rate_check():
    return gxl.ExpectColumnLabelNoiseRateToBeBetween(**COMMON, by="vendor", max_value=0.05)


@pytest.fixture
def mailbox():
    """Its port, and the mails that it got."""
    mails = []

    class Handler(Message):
        def handle_message(self, message):
            mails.append(email.message_from_bytes(message.as_bytes()))

    server = Controller(Handler(), hostname="127.0.0.1", port=free_port())
    server.start()
    yield server.port, mails
    server.stop()


def test_a_saved_checkpoint_says_what_happened_in_slack_teams_and_mail(tmp_path, webhook, mailbox):
    (address, received), (port, mails) = webhook, mailbox
    actions = [
        gxl.WriteLabelReportAction(
            name="report", directory=tmp_path / "out", report_url="https://reports.example/labels"
        ),
        gx.checkpoint.SlackNotificationAction(
            name="slack", slack_webhook=f"{address}/slack", renderer=gxl.LabelSlackRenderer()
        ),
        gx.checkpoint.MicrosoftTeamsNotificationAction(
            name="teams", teams_webhook=f"{address}/teams", renderer=gxl.LabelTeamsRenderer()
        ),
        gx.checkpoint.EmailAction(
            name="mail",
            smtp_address="127.0.0.1",
            smtp_port=str(port),
            sender_alias="gate@example.com",
            receiver_emails="team@example.com",
            renderer=gxl.LabelEmailRenderer(),
        ),
    ]
    checkpoint_for(context_at(tmp_path), [rate_check()], actions)
    run = context_at(tmp_path).checkpoints.get("gate").run({"dataframe": FRAME})

    (result,) = next(iter(run.run_results.values())).results
    (report,) = tmp_path.glob("out/*/*.html")
    link = f"https://reports.example/labels/{report.parent.name}/{report.name}"
    mail = mails[0].get_payload(0).get_payload(decode=True).decode()
    for message in (json.dumps(received["/slack"]), json.dumps(received["/teams"]), mail):
        for part in ("Failed, in column", f"{result.result['observed_value']:.1%}", "south", link):
            assert part in message
    assert SOUTH not in mail
    marked_up = [b["text"] for b in received["/slack"]["blocks"] if "text" in b]
    assert {each["type"] for each in marked_up if SOUTH in each["text"]} == {"plain_text"}


def test_an_alert_gives_the_cause_of_a_check_that_could_not_run(tmp_path, webhook):
    address, received = webhook
    actions = [
        gxl.WriteLabelReportAction(name="report", directory=tmp_path),
        gx.checkpoint.SlackNotificationAction(
            name="slack", slack_webhook=address, renderer=gxl.LabelSlackRenderer()
        ),
    ]
    checkpoint_for(context_at(), [rate_check()], actions).run(
        {"dataframe": FRAME.assign(label="cat")}
    )
    sections = [block for block in received["/"]["blocks"] if block["type"] == "section"]
    text = sections[-1]["text"]["text"]
    assert text.startswith("Could not check, in column 'label'")
    assert "one class only" in text
    assert [urlparse(text.split()[-1]).path] == list(map(str, tmp_path.glob("*/*.html")))


def test_a_description_fits_two_screens_and_has_no_traceback(tmp_path):
    draw_spot_check(FRAME, "label", spot := tmp_path / "spot.csv", id_columns="id", rows=10)
    pd.read_csv(spot).assign(decision="keep").to_csv(spot, index=False)
    description = validate(
        FRAME,
        rate_check(),
        gxl.ExpectColumnLabelsToNotBeSuspicious(**COMMON),
        gxl.ExpectColumnLabelsToNotConflict(**COMMON),
        gxl.ExpectColumnLabelsToPassSpotCheck(
            column="label", id_columns=["id"], spot_check=spot, max_value=0.05
        ),
    ).describe()
    assert len(description.splitlines()) <= 120
    assert "Traceback" not in description
    assert "of the labels are wrong" in description
    assert "10 reviewed labels" in description


def chats(address):
    return [
        gx.checkpoint.SlackNotificationAction(
            name="slack",
            slack_webhook=f"{address}/slack",
            notify_on="failure",
            renderer=gxl.LabelSlackRenderer(),
        ),
        gx.checkpoint.MicrosoftTeamsNotificationAction(
            name="teams",
            teams_webhook=f"{address}/teams",
            notify_on="failure",
            renderer=gxl.LabelTeamsRenderer(),
        ),
    ]


def test_the_alert_goes_out_when_the_report_cannot_be_written(tmp_path, webhook):
    address, received = webhook
    (tmp_path / "taken").write_text("a file")
    actions = [gxl.WriteLabelReportAction(name="r", directory=tmp_path / "taken"), *chats(address)]
    passing = gxl.ExpectColumnLabelsToNotConflict(**COMMON)
    with pytest.raises(LabelAuditError, match="must be a folder"):
        checkpoint_for(context_at(), [passing], actions).run({"dataframe": FRAME})
    assert ["must be a folder" in json.dumps(received[path]) for path in ("/slack", "/teams")] == [
        True
    ] * 2


def test_many_failures_fit_in_one_message_and_a_query_stays_at_the_links_end(tmp_path, webhook):
    address, received = webhook
    context, definitions = context_at(), []
    data = frame_definition(context)
    for n in range(7):
        absent = [
            gxl.ExpectColumnLabelsToNotConflict(column=f"{'é' * 150}{n}{k}") for k in range(5)
        ]
        suite = context.suites.add(gx.ExpectationSuite(f"suite {n}", absent))
        definition = gx.ValidationDefinition(name=f"day {n}", data=data, suite=suite)
        definitions.append(context.validation_definitions.add(definition))
    report = gxl.WriteLabelReportAction(
        name="r", directory=tmp_path, report_url="https://reports.example/labels/?team=7"
    )
    gate = gx.Checkpoint(
        name="gate", validation_definitions=definitions, actions=[report, *chats(address)]
    )
    context.checkpoints.add(gate).run({"dataframe": FRAME})
    slack, teams = (json.dumps(received[path]) for path in ("/slack", "/teams"))
    assert (len(received["/slack"]["blocks"]) <= 50, len(teams) < 28_000) == (True, True)
    for message in (slack, teams):
        assert "does not fit" in message
        assert ".html?team=7" in message
