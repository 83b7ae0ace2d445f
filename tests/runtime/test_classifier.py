import subprocess
import sys

import cv2
import numpy as np
import pytest

from edgecaps.core.errors import BackendError, InputError, ModelError
from edgecaps.core.model.folder import open_detector
from edgecaps.runtime import Classifier
from edgecaps.runtime.predictions import predictions_from_scores
from tests.support import PRIORITY, STOP, crop


def test_a_prediction_has_its_class_and_its_runners_up(classifier):
    [prediction] = classifier.classify([crop(STOP)])
    assert (prediction.class_id, prediction.label) == (STOP, "stop")
    assert prediction.top[0] == (STOP, "stop", prediction.score)
    assert prediction.top[0].score > prediction.top[1].score >= prediction.top[2].score


def test_the_end_of_a_priority_road_is_not_a_priority_road(classifier):
    ended = cv2.line(crop(PRIORITY, 96), (67, 29), (29, 67), (20, 20, 20), 8)
    assert [p.label for p in classifier.classify([crop(PRIORITY, 96), ended])] == ["priority road", "unknown"]


def test_views_grey_and_alpha_are_taken(classifier):
    sign = crop(STOP)
    forms = [np.asfortranarray(sign), np.pad(sign, 4)[4:-4, 4:-4, 4:-4], cv2.cvtColor(sign, cv2.COLOR_BGR2BGRA)]
    assert classifier.classify(forms) == classifier.classify([sign] * 3)
    assert classifier.classify([cv2.cvtColor(sign, cv2.COLOR_BGR2GRAY)])[0].top[0].class_id == STOP


@pytest.mark.parametrize(
    "crops", [crop(STOP), [crop(STOP) / 255], [None], [crop(STOP)[:0]], [crop(STOP).transpose(2, 0, 1)]]
)
def test_what_would_need_a_guess_is_refused(classifier, crops):
    with pytest.raises(InputError, match=r"uint8 array|classify\(\[crop\]\)"):
        classifier.classify(crops)


def test_a_score_that_is_not_a_number_is_an_error_and_not_an_answer(built_in):
    with pytest.raises(BackendError, match="not a number"):
        predictions_from_scores(np.array([[0.9] + [np.nan] * 42]), built_in.card)


def test_wrong_choices_are_named(built_in):
    with pytest.raises(InputError, match="'int4' is not one of"):
        Classifier.load(precision="int4")
    with pytest.raises(ModelError, match="holds a detector"):
        Classifier.load(open_detector().path)


def test_the_runtime_loads_neither_pytorch_nor_onnx(tmp_path):
    code = "import sys, edgecaps.runtime as r; r.Classifier.load(); print({'torch', 'onnx', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"set()\n"
