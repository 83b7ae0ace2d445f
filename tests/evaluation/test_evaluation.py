import json
from pathlib import Path

import numpy as np
import pytest

from edgecaps import Recogniser, export_model
from edgecaps.core.image.reading import list_images, read_image
from edgecaps.data.scenes import Scene
from edgecaps.evaluation.crops import wilson_interval
from edgecaps.evaluation.matching import as_pairs, candidates_in, hits, reported
from edgecaps.evaluation.scenes import average_precision
from edgecaps.evaluation.threshold import best_threshold
from tests.support import KEEP_RIGHT, NO_ENTRY, PRIORITY, STOP, class_folders, edgecaps, save, scene


def test_a_sign_is_found_once_and_only_with_its_class():
    truth = Scene(Path(), {(0, 0, 10, 10): 1, (50, 0, 60, 10): 2})
    found = [((0, 0, 10, 9), 1), ((0, 0, 10, 10), 1), ((50, 0, 60, 10), 3), ((54, 0, 64, 10), 2), ((53, 0, 63, 10), 2)]
    assert hits(found, truth) == [True, False, False, False, True]


def test_average_precision_and_the_interval_by_hand():
    assert average_precision(np.array([0.7, 0.9, 0.8]), np.array([True, True, False]), 4) == pytest.approx(
        (1 + 2 / 3) / 4
    )
    assert wilson_interval(90, 100) == pytest.approx((0.8256, 0.9448), abs=1e-4)


def test_false_alarms_raise_the_threshold_only_from_held_out_scenes(tmp_path, recogniser):
    labelled = Scene(save(tmp_path / "a.png", scene([(STOP, 100, 60, 70)])), {(100, 60, 170, 130): STOP})
    unlabelled = Scene(save(tmp_path / "b.png", scene([(PRIORITY, 30 + 50 * n, 40 * n, 15 + 3 * n) for n in range(5)])))
    assert best_threshold(recogniser, [unlabelled], [labelled]) < best_threshold(recogniser, [labelled], [unlabelled])


def test_eval_on_scenes_counts_misses_and_false_alarms(tmp_path):
    save(tmp_path / "00000.png", scene([(STOP, 40, 50, 60), (KEEP_RIGHT, 200, 100, 80)]))
    save(tmp_path / "00001.png", scene([(NO_ENTRY, 40, 50, 60)]))
    save(tmp_path / "00002.png", scene([]))
    (tmp_path / "gt.txt").write_text(
        "00000.ppm;40;50;99;109;14\n" * 2 + "00001.ppm;40;50;99;109;17\n00002.ppm;9;9;40;40;1\n00001.ppm;200;9;240;40;1"
    )
    result = json.loads(edgecaps("eval", "--data", tmp_path, "--json").stdout)
    assert [result[key] for key in ("signs", "precision_at_iou50", "recall", "false_alarms_per_frame")] == [
        4,
        2 / 3,
        0.5,
        1 / 3,
    ]
    assert json.loads(edgecaps("eval", "--data", tmp_path, "--json", "--scene-range", "1-2").stdout)["scenes"] == 2


def test_the_page_shows_the_mistakes_and_keeps_file_names_as_text(tmp_path, browser):
    data = class_folders(tmp_path / "data", {STOP: STOP, KEEP_RIGHT: NO_ENTRY}, 1, 2)
    (data / "38/00000_00000.png").rename(data / "38/<i>odd.png")
    edgecaps("eval", "--data", data, "--html", tmp_path / "errors.html")
    browser.get((tmp_path / "errors.html").as_uri())
    shown = browser.find_element("tag name", "body").text
    assert (shown.count("read as no entry"), "50.00%" in shown, "<i>odd.png" in shown) == (2, True, True)
    assert (
        browser.execute_script("return [...document.images].map(i => i.naturalWidth > 0 && i.src.startsWith('data:'))")
        == [True] * 5
    )


def test_eval_and_run_report_the_same_boxes_in_real_scenes(data, recogniser):
    for path in list_images(data / "Sicily")[::12]:
        image = read_image(path)
        in_eval = reported(candidates_in(recogniser, image), recogniser.detector.card)
        assert as_pairs(in_eval) == as_pairs(recogniser.recognise(image)), path


def test_a_lower_threshold_lets_in_more_whether_it_is_given_or_stored(data, tmp_path):
    images = [read_image(path) for path in list_images(data / "Sicily")[::2]]

    def found(model=None, **options):
        with Recogniser.load(model, backend="onnxruntime", precision="int8", **options) as loaded:
            return sum(len(loaded.recognise(image)) for image in images)

    export_model(output=tmp_path / "lenient", threshold=0.3, engines=False)
    assert found(threshold=0.8) < found() < found(threshold=0.4) < found(threshold=0.3) == found(tmp_path / "lenient")
