"""Inputs and outputs as URLs, on a real S3-compatible server."""

import json
import os
import shutil
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import great_expectations as gx
import pandas as pd
import pytest

import gx_label_noise.expectations as gxl
from benchmarks import servers
from gx_label_noise import audit_labels, read_history
from tests.support import missing, table

pytestmark = pytest.mark.xdist_group("s3")
FRAME, WRONG = table(120, noise=0.1, apart=8)
KEYS = ("--label", "label", "--id", "id")
SECRET = "very/secret"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    shutil.which("rclone") or missing("rclone")
    folder = tmp_path_factory.mktemp("s3")
    (folder / "labels").mkdir()
    with servers.s3(folder, "tester", SECRET) as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", address)
        patch.setenv("AWS_ACCESS_KEY_ID", "tester")
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        FRAME.to_csv("s3://labels/day.csv.gz", index=False)
        yield fsspec.filesystem(
            "s3", use_listings_cache=False, config_kwargs={"signature_version": "s3v4"}
        )


def test_a_whole_day_runs_in_the_store(cli, store):
    for number, part in enumerate((FRAME[~WRONG][:50], FRAME[~WRONG][50:])):
        store.pipe(f"labels/trusted/site={number}/part.parquet", part.to_parquet(index=False))
    assert (
        cli(
            "fit",
            "s3://labels/trusted",
            *KEYS,
            "--exclude",
            "site",
            "--output",
            "s3://labels/m.model",
        ).code
        == 0
    )
    check = "check", "s3://labels/day.csv.gz", *KEYS, "--reference", "s3://labels/m.model"
    outputs = "--report", "s3://labels/out/r.html", "--history", "s3://labels/runs"
    review = "s3://labels/review.csv"
    assert cli(*check, *outputs, "--max-noise-rate", 0.02, "--suspects", review).code == 1
    assert b"Failed" in store.cat("labels/out/r.html")
    assert read_history("s3://labels/runs")["outcome"].tolist() == ["failed"]

    sheet = pd.read_csv(store.open(review)).assign(decision="relabel")
    store.pipe(review, sheet.to_csv(index=False).encode())
    assert "would be lost" in cli(*check, "--suspects", review).err
    assert "never overwritten" in cli(*check, "--report", "s3://labels/day.csv.gz").err
    done = cli("apply", check[1], *KEYS, "--review", review, "--output", "s3://labels/fixed.csv")
    assert f"Corrected {WRONG.sum()} labels" in done.out
    assert audit_labels("s3://labels/fixed.csv", "label", id_columns="id").suspects.empty
    assert not list(Path().iterdir())


def test_credentials_appear_in_no_output(cli, store):
    signed = store.sign("labels/day.csv.gz")
    signature = signed.partition("Signature=")[2].partition("&")[0]
    outputs = "--report", "r.html", "--junit", "r.xml", "--markdown", "r.md", "--history", "runs"
    printed = cli("spot-check", signed, *KEYS, "--output", "spot.html").out
    for url in (signed, signed.replace("day", "gone"), f"s3://tester:{SECRET}@labels/day.csv.gz"):
        done = cli("check", url, *KEYS, *outputs, "--suspects", "review.html")
        written = "".join(path.read_text() for path in Path().rglob("*.*"))
        for secret in (signature, "tester", "secret"):
            assert secret not in printed + done.out + done.err + written
        assert done.code == (1 if url == signed else 2), done.err


def test_the_action_writes_to_a_url(cli):
    context = gx.get_context(mode="ephemeral")
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("rows")
    suite = gx.ExpectationSuite("labels", [gxl.ExpectColumnLabelsToNotBeSuspicious(column="label")])
    definition = gx.ValidationDefinition(
        name="day",
        data=asset.add_batch_definition_whole_dataframe("all"),
        suite=context.suites.add(suite),
    )
    action = gxl.WriteLabelReportAction(
        name="r", directory="memory://b/reports", suspects_format="jsonl"
    )
    checkpoint = gx.Checkpoint(
        name="gate",
        validation_definitions=[context.validation_definitions.add(definition)],
        actions=[action],
    )
    context.checkpoints.add(checkpoint).run({"dataframe": FRAME})
    memory = fsspec.filesystem("memory")
    (suspects,) = memory.glob("b/reports/*/*.jsonl")
    assert len(list(map(json.loads, memory.cat(suspects).splitlines()))) == WRONG.sum()
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("given", "output"), [("a.csv", "file://{}/a.csv"), ("memory://b/a.csv", "memory:///b//a.csv")]
)
def test_an_input_is_not_overwritten_under_another_name(cli, tmp_path, given, output):
    FRAME.to_csv(given, index=False)
    done = cli("check", given, *KEYS, "--report", output.format(tmp_path))
    assert "never overwritten" in done.err
    assert len(pd.read_csv(given)) == len(FRAME)


def test_a_folder_of_folders_is_read_by_its_file_url(tmp_path):
    FRAME.assign(site=FRAME.index % 2).to_parquet(tmp_path / "parts", partition_cols=["site"])
    assert len(audit_labels((tmp_path / "parts").as_uri(), "label").rows) == len(FRAME)


@contextmanager
def failing_reads(address, status):
    """A proxy in front of the store. It answers every read with `status`, and passes writes on."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_HEAD = do_GET

        def do_PUT(self):
            store = HTTPConnection(address.removeprefix("http://"))
            body = self.rfile.read(int(self.headers["Content-Length"]))
            store.request("PUT", self.path, body, dict(self.headers))
            self.send_response(store.getresponse().status)
            self.send_header("Content-Length", "0")
            self.end_headers()
            store.close()

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("status", [403, 503])
def test_a_review_is_not_taken_for_absent_while_reads_fail(cli, store, monkeypatch, status):
    finished = b"id,label,decision\nr1,cat,keep\n"
    store.pipe("labels/finished.csv", finished)
    FRAME.to_csv("day.csv", index=False)
    monkeypatch.setattr(type(store), "retries", 1)
    with failing_reads(os.environ["AWS_ENDPOINT_URL"], status) as address:
        settings = {"endpoint_url": address, "config_kwargs": {"retries": {"max_attempts": 0}}}
        monkeypatch.setitem(fsspec.config.conf, "s3", settings)
        done = cli("check", "day.csv", *KEYS, "--suspects", "s3://labels/finished.csv")
    assert (done.code, "cannot be reached" in done.err) == (2, True)
    assert store.cat("labels/finished.csv") == finished


def test_a_store_under_another_protocol_is_the_same_store(cli, store):
    store.pipe("labels/parts/a.parquet", FRAME.to_parquet(index=False))
    done = cli("check", "s3a://labels/parts", *KEYS, "--suspects", "s3://labels/parts/b.parquet")
    assert "lies in one" in done.err


def test_only_what_is_needed_is_asked_of_a_store(cli, store, monkeypatch):
    assert cli("check", "s3://labels/day.csv.gz", *KEYS, "--history", "s3://labels/kept").code == 1
    store.pipe("labels/kept/other/large.json", b"no run")
    asked, call = [], type(store)._call_s3  # noqa: SLF001

    async def recording(self, method, *more, **given):
        asked.append((method, given.get("Key", "")))
        return await call(self, method, *more, **given)

    monkeypatch.setattr(type(store), "_call_s3", recording)
    audit_labels("s3://labels/day.csv.gz", "label")
    assert {method for method, _ in asked} == {"head_object", "get_object"}
    assert len(read_history("s3://labels/kept")) == 1
    assert not [key for _, key in asked if "large" in key]
