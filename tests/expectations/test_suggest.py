import json
from pathlib import Path

import great_expectations as gx

from gx_label_noise import suggest_suite
from gx_label_noise.detectors import corrupt_labels
from tests.gate import validate
from tests.support import table

FRAME = table(1200, 3, noise=0, apart=3)[0]


def test_a_suite_from_one_half_passes_the_other_and_catches_added_noise(cli):
    FRAME[:600].to_csv("trusted.csv", index=False)
    done = cli("suggest", "trusted.csv", "--label", "label", "--id", "id", "--output", "suite.json")
    assert done.code == 0, done.err
    assert done.out.splitlines()[-2].endswith("3 of 3")
    checks = gx.ExpectationSuite(**json.loads(Path("suite.json").read_text())).expectations
    assert checks[0].id_columns == ["id"]
    other = FRAME[600:]
    assert validate(other, *checks).success
    noisy = validate(other.assign(label=corrupt_labels(other["label"], 0.1)), *checks)
    assert [result.success for result in noisy.results] == [False, False]


def test_overlap_raises_the_cut_edge_limit_far_more_than_the_noise_limit():
    easy, hard = (suggest_suite(table(1000, noise=0, apart=apart)[0], "label") for apart in (6, 2))
    assert hard.max_cut_edge_weight > easy.max_cut_edge_weight + 0.2
    assert hard.max_noise_rate < easy.max_noise_rate + 0.08
