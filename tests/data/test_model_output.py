"""What language models and their tools write, and the shapes that are not checked."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gx_label_noise import LabelAuditError, audit_labels, audit_votes

WORDS = {
    "refund": "money back charge card invoice fee",
    "outage": "server down error slow crash offline",
}


def tickets(rng, n_rows=80):
    """The first has the wrong topic."""
    topics = list(np.resize(list(WORDS), n_rows))
    texts = [" ".join(rng.choice(WORDS[topic].split(), 6)) for topic in topics]
    return list(zip(texts, ["outage", *topics[1:]], strict=True))


def in_a_batch(text, topic):
    answer = f"```json\n{json.dumps({'topic': topic})}\n```"
    body = {
        "id": "c1",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": answer}}],
    }
    return {"text": text, "response": {"status_code": 200, "body": body}}


def in_a_chat(text, topic):
    opening = [{"role": "system", "content": "Name the topic."}] * (len(text) % 2)
    asked = {"role": "user", "content": [{"type": "text", "text": text}]}
    return {"messages": [*opening, asked, {"role": "assistant", "content": topic}]}


def as_json_text(text, topic):
    return {"text": text, "answer": json.dumps({"topic": topic})}


@pytest.mark.parametrize(
    ("line", "root"), [(in_a_batch, "response"), (in_a_chat, "messages"), (as_json_text, "answer")]
)
def test_the_field_that_is_advised_is_checked_and_corrected(cli, rng, line, root):
    rows = tickets(rng)
    Path("a.jsonl").write_text("".join(json.dumps(line(*row)) + "\n" for row in rows))
    label = re.search(r"as in --label (\S+)\.", cli("check", "a.jsonl", "--label", root).err)[1]
    cli("check", "a.jsonl", "--label", label, "--suspects", "r.csv")
    review = pd.read_csv("r.csv")
    assert review["row"].tolist() == [1]
    review.assign(decision="relabel").to_csv("r.csv", index=False)
    assert (
        cli("apply", "a.jsonl", "--label", label, "--review", "r.csv", "--output", "b.jsonl").code
        == 0
    )
    assert audit_labels("b.jsonl", label).rows["label"].tolist() == ["refund", "outage"] * 40


def test_an_answer_that_is_no_json_is_unassessed(rng):
    frame = pd.DataFrame([as_json_text(*row) for row in tickets(rng)])
    frame.loc[5, "answer"] = "I cannot help with that."
    assert audit_labels(frame, "answer.topic").rows.query(
        "status == 'unassessed'"
    ).index.tolist() == [5]


def test_lists_of_votes_and_of_annotators_are_the_long_table(rng):
    long = pd.DataFrame(
        {
            "item": np.repeat(range(40), 3),
            "who": list("abc") * 40,
            "vote": rng.choice(list("xy"), 120),
        }
    )
    lists = long.groupby("item", as_index=False).agg(list)
    crowds = [
        audit_votes(each, "vote", item_column="item", annotator_column="who")
        for each in (long, lists)
    ]
    pd.testing.assert_frame_equal(crowds[0].items, crowds[1].items)
    lists.at[0, "who"] = ["a"]
    with pytest.raises(LabelAuditError, match="different numbers of votes"):
        audit_votes(lists, "vote", item_column="item", annotator_column="who")


@pytest.mark.parametrize("task", ["class", "tags"])
@pytest.mark.parametrize("as_cell", [lambda cell: cell, json.dumps], ids=["nested", "text"])
@pytest.mark.parametrize(
    "boxes",
    [
        [{"bbox": [1, 2, 3, 4], "category": "cat"}],
        {"bbox": [[1, 2, 3, 4]], "category": [0]},
        [[0, 0.5, 0.5, 0.1, 0.2]],
    ],
)
def test_boxes_are_refused_as_boxes(boxes, as_cell, task):
    frame = pd.DataFrame({"size": range(30), "objects": [as_cell(boxes)] * 30})
    with pytest.raises(LabelAuditError, match="holds boxes"):
        audit_labels(frame, "objects", task=task)


def test_pairs_are_refused_with_code_that_reshapes_them(rng):
    texts = [text for text, _ in tickets(rng)]
    frame = pd.DataFrame({"prompt": "Help", "chosen": texts[::2], "rejected": texts[1::2]})
    with pytest.raises(LabelAuditError, match="Pairs") as refusal:
        audit_labels(frame, "chosen")
    reshaped = eval(re.search(r"frame\.melt\(.*\)", str(refusal.value))[0])
    assert audit_labels(reshaped, "label").rows["label"].value_counts().tolist() == [40, 40]
