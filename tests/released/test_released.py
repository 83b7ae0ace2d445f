"""Each folder here is a tiny model of three drawn signs, as that release trained and exported it. Never remake one."""

import shutil
from pathlib import Path

import pytest

from edgecaps.runtime import Classifier
from tests.support import KEEP_RIGHT, PRIORITY, STOP, crop, edgecaps, records, save, scene

SIGNS = {"stop": STOP, "priority": PRIORITY, "right": KEEP_RIGHT}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*/model.json")), ids=lambda card: card.parent.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param.parent, tmp_path / "model")


def labels(folder, **options):
    with Classifier.load(folder, **options) as classifier:
        return [prediction.label for prediction in classifier.classify([crop(sign) for sign in SIGNS.values()])]


def test_it_classifies_as_stored_and_after_a_new_export(folder):
    for precision in ("fp32", "fp16", "int8"):
        assert labels(folder, backend="onnxruntime", precision=precision) == list(SIGNS)
    assert labels(folder, backend="torch", precision="fp32") == list(SIGNS)
    edgecaps("export", "--model", folder, "--int8", "--fp16", "--no-engines")
    assert labels(folder, backend="onnxruntime", precision="int8") == list(SIGNS)


def test_it_finds_signs_with_the_built_in_detector(folder, tmp_path):
    road = save(tmp_path / "road.png", scene([(STOP, 20, 60, 70), (PRIORITY, 130, 40, 50), (KEEP_RIGHT, 230, 99, 40)]))
    (frame,) = records(edgecaps("run", road, "--model", folder, "--jsonl", "-").stdout, "frame")
    assert {sign["label"] for sign in frame["signs"]} == set(SIGNS)
