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


def test_int8_is_accurate_and_close_to_fp32(data, int8):
    fp32 = json.loads(edgecaps("eval", "--data", data / "GTSRB", "--precision", "fp32", "--json").stdout)
    summary = int8.as_json()
    assert (summary["images"], fp32["images"]) == (12630, 12630)
    assert summary["top1"] >= 0.9965
    assert abs(summary["top1"] - fp32["top1"]) <= 0.001


def test_run_gives_the_answers_of_eval(data, int8):
    options = ("--crops", "--backend", "onnxruntime", "--precision", "int8", "--jsonl", "-")
    frames = records(edgecaps("run", data / "GTSRB/Final_Test/Images", *options).stdout, "frame")
    best = {Path(frame["path"]).name: frame["signs"][0]["top"][0] for frame in frames}
    assert [best[path.name]["class_id"] for path in int8.paths] == int8.answers.tolist()
    np.testing.assert_allclose([best[path.name]["score"] for path in int8.paths], int8.scores, atol=2e-5)


def test_unknowns_are_refused_while_signs_are_kept(data):
    script = Path(__file__).parents[1] / "benchmarks/unknowns.py"
    result = json.loads(
        subprocess.run([sys.executable, script, "--data", data], capture_output=True, check=True).stdout
    )
    assert result["signs_accepted"] >= 0.99
    assert result["foreign_unknown"] >= 0.97
    assert result["missing_limits_unknown"] >= 0.95
    assert result["known_limits_right"] >= 0.95


@pytest.fixture(scope="module")
def held_out_scenes(data):
    return json.loads(edgecaps("eval", "--data", data / "GTSDB", "--scene-range", "500-599", "--json").stdout)


def test_recall_on_road_scenes_kept_out_of_training(held_out_scenes):
    assert held_out_scenes["scenes"] == 100
    assert held_out_scenes["recall"] >= 0.97


def test_precision_on_road_scenes_kept_out_of_training(held_out_scenes):
    assert held_out_scenes["precision_at_iou50"] >= 0.97


def test_other_countries_limits_their_look_alikes_cut_boxes_zones_and_plates(data):
    script = Path(__file__).parents[1] / "benchmarks/roads.py"
    result = json.loads(
        subprocess.run([sys.executable, script, "--data", data], capture_output=True, check=True).stdout
    )
    china, crops, scenes = (
        {k: v["share"] for k, v in result[name].items() if "share" in v} for name in ("TT100K", "GTSRB", "GTSDB")
    )
    assert china["limits right"] >= 0.97 and china["limits read as another number"] <= 0.003
    assert max(china["weights read as a limit"], china["other look-alikes and ends read as a limit"]) <= 0.02
    assert china["ends read as ends"] >= 0.8
    assert result["Sicily"]["signs found and right"]["share"] >= 0.95
    assert crops["cut 10% inside the Roi, right and accepted"] >= 0.97
    assert crops["cut 15% inside the Roi, right and accepted"] >= 0.9
    assert scenes["zones and plates flagged rightly"] >= 0.8 and scenes["plain limits flagged"] <= 0.03


def test_a_real_drive_gives_its_two_signs(data):
    events = records(edgecaps("run", data / "karlsruhe.mp4", "--jsonl", "-").stdout, "sign")
    assert [event["class_id"] for event in events] == [NO_ENTRY, PRIORITY]


def test_recalibrating_on_real_crops_passes_the_gate(data, tmp_path):
    result = edgecaps("export", "--int8", "--data", data / "GTSRB", "-o", tmp_path / "out", "--no-engines")
    assert "real held-out crops" in result.stdout and "Mean score error by method" in result.stderr
