"""A few crops teach the model more, and take nothing from it. A user's own architecture trains like ours."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from edgecaps.core.errors import InputError, TrainingError
from edgecaps.core.model.folder import open_classifier
from edgecaps.data.crop_sets import find_crops
from edgecaps.jobs.training import train_model
from edgecaps.models.architecture_file import read_architecture
from edgecaps.models.weights import network_from_folder
from edgecaps.runtime import Classifier, Recogniser
from edgecaps.synthetic.photograph import drawn_crops
from edgecaps.training.fine_tuning.before_after import Comparison
from edgecaps.training.fine_tuning.class_matching import match_classes
from edgecaps.training.fine_tuning.task import widened
from tests.support import GIVE_WAY, KEEP_RIGHT, LIMIT_50, PRIORITY, STOP, class_folders, crop, edgecaps, save, scene

EXAMPLE = Path(__file__).parents[2] / "examples/small-capsnet.json"


def green_sign(side):
    image = np.full((100, 100, 3), 120, np.uint8)
    cv2.rectangle(image, (10, 10), (90, 90), (60, 150, 20), -1)
    cv2.drawMarker(image, (50, 50), (240, 240, 240), cv2.MARKER_CROSS, 44, 16)
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


def matched(tmp_path, folders, choice="auto"):
    return match_classes(find_crops(class_folders(tmp_path, folders, 2, 2), "train"), open_classifier(), choice)


def test_folders_may_be_named_by_id_label_or_sign_number(tmp_path):
    kept = matched(
        tmp_path, {"00014": STOP, "Give_Way": GIVE_WAY, "274-50": LIMIT_50, "306": PRIORITY, "50": 50, "mine": 9}
    )
    assert {kept.class_ids[at] for at in kept.targets} == {STOP, GIVE_WAY, LIMIT_50, PRIORITY, 50, 1000}
    assert kept.labels == (*open_classifier().card.labels, "mine")


def test_an_own_numbering_is_told_from_ours_and_a_mix_is_refused(tmp_path):
    assert matched(tmp_path / "ours", {14: STOP, 13: GIVE_WAY}) is not None
    assert matched(tmp_path / "theirs", {0: STOP, 1: GIVE_WAY}) is None
    with pytest.raises(TrainingError, match=r"unclear.*folder 50 as 'speed limit 50'"):
        matched(tmp_path / "mixed", {14: STOP, 13: GIVE_WAY, 50: LIMIT_50})
    assert matched(tmp_path / "told", {14: STOP, 13: GIVE_WAY}, "replace") is None


def test_a_wider_network_scores_the_old_classes_about_as_before(built_in):
    source, crops = network_from_folder(built_in).eval(), torch.from_numpy(drawn_crops(1, 40)[0])
    with torch.no_grad():
        before, after = source(crops), widened(source, len(built_in.card.labels) + 3).eval()(crops)
    torch.testing.assert_close(after[:, :-3], before, atol=0.03, rtol=0)
    assert after[:, -3:].max() < 0.2


def test_only_a_clear_loss_fails_the_gate():
    before = np.ones(400, bool)
    assert [Comparison("", before, np.arange(400) >= lost).is_a_clear_loss() for lost in (0, 5, 20)] == [
        False,
        False,
        True,
    ]


def test_fine_tuning_adds_a_class_and_keeps_every_other(tmp_path, built_in):
    data, model = class_folders(tmp_path / "data", {"stop": STOP, "13": GIVE_WAY}, 4, 1), tmp_path / "model"
    for side in range(40, 56, 2):
        save(data / f"first aid/{side}.png", green_sign(side))
    said = edgecaps("train", "--from", "builtin", "--data", data, "--epochs", 8, "-o", model).stderr
    assert "keeps all, and adds: 'first aid'" in said and "did not bring" in said and "False alarms" in said
    edgecaps("export", "--model", model, "--int8", "--no-engines")
    with Classifier.load(model) as classifier:
        read = classifier.classify(
            [green_sign(64), crop(LIMIT_50), crop(KEEP_RIGHT), np.full((40, 40, 3), 90, np.uint8)]
        )
        assert classifier.card.labels[:-1] == built_in.card.labels
    assert [(p.label, p.kmh) for p in read] == [
        ("first aid", None),
        ("speed limit 50", 50),
        ("keep right", None),
        ("unknown", None),
    ]
    gtsrb = class_folders(tmp_path / "GTSRB", {STOP: STOP, LIMIT_50: LIMIT_50}, 1, 2)
    assert json.loads(edgecaps("eval", "--model", model, "--data", gtsrb, "--json").stdout)["top1"] == 1


def test_false_reports_that_are_filed_under_unknown_are_learnt_as_non_signs(tmp_path, built_in, classifier):
    def logo(side):
        image = crop(KEEP_RIGHT, 100)
        cv2.circle(image, (50, 50), 41, (40, 200, 40), 9)
        return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)

    for side in range(40, 56, 2):
        save(tmp_path / f"data/Unknown/{side}.png", logo(side))
    assert classifier.classify([logo(64)])[0].class_id == KEEP_RIGHT
    edgecaps("train", "--from", "builtin", "--data", tmp_path / "data", "--epochs", 6, "-o", tmp_path / "model")
    with Classifier.load(tmp_path / "model") as tuned:
        assert tuned.card.labels == built_in.card.labels
        assert [one.class_id for one in tuned.classify([logo(64), crop(LIMIT_50)])] == [None, LIMIT_50]


def test_a_run_that_harms_the_model_writes_none(tmp_path):
    data, options = class_folders(tmp_path / "data", {"stop": STOP}, 4, 1), ("--epochs", 1, "--learning-rate", 0.05)
    result = edgecaps("train", "--from", "builtin", "--data", data, *options, "-o", tmp_path / "model", status=1)
    assert "clearly worse" in result.stderr and not (tmp_path / "model/model.json").exists()


def test_the_detector_fine_tunes_on_scenes_alone_and_keeps_a_class_that_they_never_label(tmp_path):
    (scenes := tmp_path / "scenes").mkdir()
    (scenes / "classes.txt").write_text("stop\n")
    for n in range(10):
        signs = [(STOP, 30 + 10 * n, 40, 40), (LIMIT_50, 230, 30 + 10 * n, 44)]
        save(scenes / f"{n}.png", scene(signs, (320, 240)))
        (scenes / f"{n}.txt").write_text(f"0 {(50 + 10 * n) / 320} 0.25 0.125 {40 / 240}\n")
    options = ("--arch", "detector", "--data", scenes, "--learning-rate", 0.001, "--threads", 1)
    assert "held-out scenes" in edgecaps("train", "--from", "builtin", *options, "-o", tmp_path / "detector").stderr
    with Recogniser.load(detector=tmp_path / "detector") as recogniser:
        scores = {s.prediction.class_id: s.detector_score for s in recogniser.recognise(scene(signs, (320, 240)))}
    assert scores.keys() == {STOP, LIMIT_50} and min(scores.values()) > 0.6


def test_the_example_architecture_trains_exports_and_passes_the_gate(tmp_path):
    data = class_folders(tmp_path / "data", {"stop": STOP, "right": KEEP_RIGHT, "priority": PRIORITY}, 8, 4)
    edgecaps("train", "--arch", EXAMPLE, "--data", data, "--epochs", 12, "--batch-size", 16, "-o", tmp_path / "model")
    assert "gate passed" in edgecaps("export", "--model", tmp_path / "model", "--int8", "--fp16", "--no-engines").stdout
    assert (
        edgecaps("classify", save(tmp_path / "a.png", crop(STOP)), "--model", tmp_path / "model").stdout.split()[-2]
        == "stop"
    )
    assert read_architecture(tmp_path / "model/model.json").layers == read_architecture(EXAMPLE).layers


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"kernel": 5', '"kernel": 9', "kernel larger than its input"),
        ('"padding": 1', '"padding": 0', "maps of different sizes"),
        ('"sources": ["stem"]', '"sources": ["other"]', "does not come before"),
        ('"channels": 24', '"maps": 24', "channels"),
        ('"primary_values": 8', '"primary_values": 7', "do not divide"),
        ("}\n}", "}", "not a usable architecture"),
    ],
)
def test_a_bad_architecture_is_explained(tmp_path, old, new, message):
    (path := tmp_path / "net.json").write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_architecture(path)


def test_a_detector_that_goes_into_a_model_is_scored_with_that_model(tmp_path, model_copy, monkeypatch):
    for n in range(10):
        save(tmp_path / f"scenes/{n}.png", scene([(STOP, 30, 40, 40)]))
    (tmp_path / "scenes/gt.txt").write_text("".join(f"{n}.png;30;40;69;79;{STOP}\n" for n in range(10)))
    jobs = []
    monkeypatch.setattr("edgecaps.training.detector.train.train_detector", lambda job, progress: jobs.append(job))
    for output in (model_copy / "detector", tmp_path / "detector"):
        train_model(output, tmp_path / "scenes", start="builtin", arch="detector")
    assert [job.classifier for job in jobs] == [model_copy, None]
