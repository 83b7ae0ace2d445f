"""The shipped models' figures, on the real data."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from edgecaps.data.crop_sets import find_crops
from edgecaps.evaluation.crops import evaluate_crops
from tests.support import NO_ENTRY, PRIORITY, edgecaps, records


@pytest.fixture(scope="module")
def int8(data, classifier):
    return evaluate_crops(classifier, find_crops(data / "GTSRB", "test"))


def test_int8_is_close_to_fp32(data, int8):
    fp32 = json.loads(edgecaps("eval", "--data", data / "GTSRB", "--precision", "fp32", "--json").stdout)
    summary = int8.as_json()
    assert (summary["images"], fp32["images"]) == (12630, 12630)
    assert abs(summary["top1"] - fp32["top1"]) <= 0.001


def test_run_gives_the_answers_of_eval(data, int8):
    options = ("--crops", "--backend", "onnxruntime", "--precision", "int8", "--jsonl", "-")
    frames = records(edgecaps("run", data / "GTSRB/Final_Test/Images", *options).stdout, "frame")
    best = {Path(frame["path"]).name: frame["signs"][0]["top"][0] for frame in frames}
    assert [best[path.name]["class_id"] for path in int8.paths] == [int8.card.class_ids[at] for at in int8.answers]
    np.testing.assert_allclose([best[path.name]["score"] for path in int8.paths], int8.scores, atol=2e-5)


def benchmark(name, data):
    script = Path(__file__).parents[1] / "benchmarks/accuracy" / name
    return json.loads(subprocess.run([sys.executable, script, "--data", data], capture_output=True, check=True).stdout)


def test_unknowns_are_refused_while_signs_are_kept(data):
    result = benchmark("unknowns.py", data)
    assert result["signs_accepted"] >= 0.99
    assert result["foreign_unknown"] >= 0.97
    assert result["missing_limits_unknown"] >= 0.95
    assert result["known_limits_right"] >= 0.95


@pytest.fixture(scope="module")
def roads(data):
    return benchmark("roads.py", data)


@pytest.fixture(scope="module")
def shares(data, int8, roads):
    scenes = json.loads(edgecaps("eval", "--data", data / "GTSDB", "--scene-range", "500-599", "--json").stdout)
    assert scenes["scenes"] == 100
    figures = {(name, measure): figure for name, of_set in roads.items() for measure, figure in of_set.items()}
    return {key: figure["share"] for key, figure in figures.items() if isinstance(figure, dict)} | {
        ("GTSRB", "top-1"): int8.as_json()["top1"],
        ("GTSDB", "recall"): scenes["recall"],
        ("GTSDB", "precision"): scenes["precision_at_iou50"],
    }


# Each has the least and the most that its share is to be.
TARGETS = {
    ("GTSRB", "top-1"): (0.9965, 1),
    ("GTSRB", "cut 10% inside the Roi, right and accepted"): (0.97, 1),
    ("GTSRB", "cut 15% inside the Roi, right and accepted"): (0.9, 1),
    ("GTSDB", "recall"): (0.97, 1),
    ("GTSDB", "precision"): (0.97, 1),
    ("GTSDB", "zones and plates flagged rightly"): (0.8, 1),
    ("GTSDB", "plain limits flagged"): (0, 0.03),
    ("TT100K", "limits right"): (0.98, 1),
    ("TT100K", "limits read as another number"): (0, 0.003),
    ("TT100K", "weights read as a limit"): (0, 0),
    ("TT100K", "other look-alikes and ends read as a limit"): (0, 0.02),
    ("TT100K", "ends read as ends"): (0.8, 1),
    ("Sicily", "signs found and right"): (0.95, 1),
    ("India", "limits found and right"): (0.9, 1),
    ("India", "limits read as another"): (0, 0.005),
    ("France", "the same, at any size and slant"): (50 / 53, 1),
    ("France", "limits read as another"): (0, 0),
    ("France", "ends right, and flagged as a zone's"): (1, 1),
}
# The shipped models miss these targets. The bounds are the figures that docs/models.md gives, with a sign
# or two to spare, since CPUs round INT8 differently.
SHORT_OF_TARGET = {
    ("GTSDB", "recall"): (66 / 71, 1),
    ("GTSDB", "precision"): (66 / 70, 1),
    ("India", "limits read as another"): (0, 0.02),
}


@pytest.mark.parametrize("figure", TARGETS, ids=": ".join)
def test_a_figure_reaches_its_target(shares, figure):
    least, most = TARGETS[figure]
    if figure in SHORT_OF_TARGET and not least <= shares[figure] <= most:
        pytest.xfail(f"It is {shares[figure]:.2%}.")
    assert least <= shares[figure] <= most


@pytest.mark.parametrize("figure", SHORT_OF_TARGET, ids=": ".join)
def test_a_figure_that_is_short_of_its_target_gets_no_worse(shares, figure):
    least, most = SHORT_OF_TARGET[figure]
    assert least <= shares[figure] <= most


def test_no_limit_is_reported_where_there_is_none(roads):
    assert roads["Lettering"]["photographs"] == 100 and roads["Lettering"]["limits reported"] == []
    assert roads["France"]["pictures with a limit that is not listed"] == []


def test_a_real_drive_gives_its_two_signs(data):
    events = records(edgecaps("run", data / "karlsruhe.mp4", "--jsonl", "-").stdout, "sign")
    assert [event["class_id"] for event in events] == [NO_ENTRY, PRIORITY]


def test_recalibrating_on_real_crops_passes_the_gate(data, tmp_path):
    result = edgecaps("export", "--int8", "--data", data / "GTSRB", "-o", tmp_path / "out", "--no-engines")
    assert "real held-out crops" in result.stdout and "Mean score error by method" in result.stderr
