"""What users stored with each release, as that release wrote it. Never remake any of it.

0.1.0 is a tiny model of three drawn signs. The later ones hold the models that they shipped, a benchmark report and
run logs. 0.3.0 has its rules file and DBC too, and 0.4.0 a state file and its examples, which test_examples.py runs.
"""

import json
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from edgecaps.bench.report import read_report
from edgecaps.core.model.folder import CALIBRATION, CARD, open_classifier, open_folder
from edgecaps.evaluation.matching import overlaps
from edgecaps.runtime import Classifier, FrameResult, Frames, Pipeline, Recogniser, SignEvent, json_schema, read_log
from edgecaps.synthetic.demo.drive import DrawnDrive
from tests.support import KEEP_RIGHT, PRIORITY, STOP, crop, edgecaps, records, save, save_video, scene

RELEASED = Path(__file__).parent
SHIPPED = RELEASED / "0.2.0/model"
SIGNS = (STOP, PRIORITY, KEEP_RIGHT)
LABELS = ["stop", "priority road", "keep right"]
MODELS = {"0.1.0": ["stop", "priority", "right"], "0.2.0/model": LABELS, "0.3.0/model": LABELS, "0.4.0/model": LABELS}


@pytest.fixture(params=MODELS)
def release(request, tmp_path):
    return shutil.copytree(RELEASED / request.param, tmp_path / "model"), MODELS[request.param]


def labels(folder, **options):
    with Classifier.load(folder, **options) as classifier:
        return [prediction.label for prediction in classifier.classify([crop(sign) for sign in SIGNS])]


def test_it_classifies_as_stored_and_after_a_new_export(release):
    folder, expected = release
    ranges = (folder / CALIBRATION).read_bytes()
    for precision in ("fp32", "fp16", "int8"):
        assert labels(folder, backend="onnxruntime", precision=precision) == expected
    assert labels(folder, backend="torch", precision="fp32") == expected
    edgecaps("export", "--model", folder, "--int8", "--fp16", "--no-engines")
    assert labels(folder, backend="onnxruntime", precision="int8") == expected
    assert (folder / CALIBRATION).read_bytes() == ranges


def test_it_finds_signs(release, tmp_path):
    folder, expected = release
    road = save(tmp_path / "road.png", scene([(STOP, 20, 60, 70), (PRIORITY, 130, 40, 50), (KEEP_RIGHT, 230, 99, 40)]))
    (frame,) = records(edgecaps("run", road, "--model", folder, "--jsonl", "-").stdout, "frame")
    assert {sign["label"] for sign in frame["signs"]} == set(expected)


@pytest.mark.parametrize("card", sorted(RELEASED.rglob(CARD)), ids=lambda card: str(card.relative_to(RELEASED)))
def test_every_field_and_file_of_a_card_is_still_there(card):
    stored, folder = json.loads(card.read_text()), open_folder(card.parent)
    opened = json.loads(folder.card.model_dump_json())
    opened["architecture"] = {key: opened["architecture"][key] for key in stored["architecture"]}
    if "frames" in stored and stored["format_version"] < 3:
        opened["frames"] = dict.fromkeys(opened["frames"])
    if folder.card.role == "detector" and stored["format_version"] < 3:  # its threshold stands in for its power too
        old = opened["training"].pop("settings_of_version_2")
        assert old["threshold"] < opened["threshold"] <= 2 * old["threshold"] + 1e-3
        opened |= old
    unused = ("class_ids", "labels", "crop_margin") if folder.card.role == "detector" else ()
    assert all(opened[key] == value for key, value in stored.items() if key not in ("format_version", *unused))
    assert all(folder.read(name) for name in stored["files"])


def test_old_labels_get_their_meanings():
    meanings = open_classifier(SHIPPED).card.meanings
    assert [(meanings[at].kind, meanings[at].kmh) for at in (2, 6, 32, 14)] == [
        *(("limit", 50), ("end", 80), ("end", None), ("other", None))
    ]


@pytest.mark.parametrize("log", sorted(RELEASED.rglob("*.jsonl")), ids=lambda log: log.name)
def test_a_log_opens_whole_and_fits_the_schema(log):
    lines, validator = records(log.read_text()), jsonschema.Draft202012Validator(json_schema())
    assert list(read_log(log)) == lines
    assert all(map(validator.is_valid, lines)) and not validator.is_valid(lines[0] | {"type": "other"})


def test_a_log_plays_back_as_boxes(tmp_path):
    drive = DrawnDrive()
    video = save_video(tmp_path / "drive.avi", [drive.frame(n) for n in range(0, drive.frames, 2)], fps=15)
    log = RELEASED / "0.2.0/drive.jsonl"
    played = records(edgecaps("run", video, "--boxes", log, "--model", SHIPPED, "--jsonl", "-").stdout, "frame")
    assert [[sign["box_xyxy"] for sign in frame["signs"]] for frame in played] == [
        [sign["box_xyxy"] for sign in frame["signs"]] for frame in records(log.read_text(), "frame")
    ]


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/bench.json")), ids=lambda path: path.parent.name)
def test_a_bench_report_opens_whole_and_can_be_compared_with(path):
    assert read_report(path) == json.loads(path.read_text())
    options = ("--backend", "onnxruntime", "--precision", "int8", "--batch", 1, "--seconds", 0.01, "--threads", 2)
    assert "do not compare" in edgecaps("bench", *options, "--compare", path, status=3).stderr


def test_the_drawn_drive_gives_the_signs_that_it_gave_in_0_2_0():
    """The boxes are no longer means over many cells, so their edges may differ a little."""
    drive = DrawnDrive()
    frames = Frames(map(drive.frame, range(0, drive.frames, 2)), fps=15)
    options = {"search": "full", "backend": "onnxruntime", "precision": "fp32", "threads": 1}  # as 0.2.0 searched
    with Pipeline.open(frames, model=SHIPPED, **options) as pipeline:
        replayed = [event.as_json() for event in pipeline if isinstance(event, FrameResult | SignEvent)]
    stored = records((RELEASED / "0.2.0/drive.jsonl").read_text())
    old_frames, new_frames = ([line for line in lines if line["type"] == "frame"] for lines in (stored, replayed))
    is_found_again = [
        overlaps(sign["box_xyxy"], [s["box_xyxy"] for s in new["signs"] if s["label"] == sign["label"]]).max(initial=0)
        > 0.7
        for old, new in zip(old_frames, new_frames, strict=True)
        for sign in old["signs"]
    ]
    assert np.mean(is_found_again) > 0.97
    old_signs, new_signs = ([line["label"] for line in lines if line["type"] == "sign"] for lines in (stored, replayed))
    assert new_signs == old_signs


def test_the_boxes_that_0_2_0_found_get_the_scores_that_they_got():
    drive = DrawnDrive()
    frames = records((RELEASED / "0.2.0/drive.jsonl").read_text(), "frame")
    with Recogniser.load(SHIPPED, backend="onnxruntime", precision="fp32", finds_signs=False) as recogniser:
        for line in frames[::5]:
            signs = recogniser.recognise(drive.frame(2 * line["frame"]), [sign["box_xyxy"] for sign in line["signs"]])
            np.testing.assert_allclose(
                [s.prediction.score for s in signs], [s["score"] for s in line["signs"]], atol=1e-4
            )


@pytest.mark.parametrize("model", ["0.2.0/model", "0.3.0/model"])
@pytest.mark.parametrize(("precision", "search"), [("int8", "full"), ("fp16", "full"), ("int8", "graph")])
def test_a_detector_of_one_size_searches_whole_levels(model, precision, search):
    road = scene([(STOP, 20, 60, 70), (PRIORITY, 930, 540, 30)], (1000, 600))
    options = {"model": RELEASED / model, "backend": "onnxruntime", "precision": precision, "search": search}
    with Pipeline.open(Frames([road]), **options) as pipeline:
        [result] = (event for event in pipeline if isinstance(event, FrameResult))
    assert {sign.prediction.class_id for sign in result.signs} == {STOP, PRIORITY}


def test_the_models_and_the_rules_of_0_3_0_give_the_demo_its_limits():
    options = ("--model", RELEASED / "0.3.0/model", "--country", RELEASED / "0.3.0/DE.json", "--threads", 1)
    lines = records(edgecaps("run", "--demo", *options, "--jsonl", "-").stdout, "limit")
    assert [line["kmh"] for line in lines] == [None, 50, 130, 50, 30, 50, 100, 70, 80, 100]


def test_the_state_of_0_4_0_gives_its_limit(tmp_path):
    state = shutil.copy(RELEASED / "0.4.0/limit.state", tmp_path)
    log = edgecaps("run", "--demo", "--max-frames", 2, "--country", "DE", "--state", state, "--jsonl", "-").stdout
    assert [(line["kmh"], line["cause"]) for line in records(log, "limit")] == [(70, "restored")]
