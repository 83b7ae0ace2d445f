"""The recogniser on plain arrays, and what pipelines share."""

from concurrent.futures import ThreadPoolExecutor

import jsonschema
import numpy as np
import pytest

from edgecaps.core.errors import BackendError, InputError
from edgecaps.runtime import FrameResult, Frames, LimitEvent, Pipeline, Problem, Recogniser, SignEvent, json_schema
from tests.support import KEEP_RIGHT, LIMIT_50, NO_ENTRY, STOP, crop, edgecaps, records, save_video, scene

SCENES = [
    scene([(class_id, 20 + 50 * at, 60, 60)]) for at, class_id in enumerate((STOP, LIMIT_50, NO_ENTRY, KEEP_RIGHT))
]


def test_it_remembers_nothing_so_threads_get_what_one_caller_gets(recogniser):
    expected = [recogniser.recognise(frame) for frame in SCENES]
    assert [(signs[0].prediction.kind, signs[0].prediction.kmh) for signs in expected[:2]] == [
        ("other", None),
        ("limit", 50),
    ]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(recogniser.recognise, SCENES * 6)) == expected * 6


def test_given_boxes_are_all_answered_in_their_order(recogniser):
    signs = recogniser.recognise(SCENES[0], np.array([(250.2, 150, 400, 230), (20, 60, 80, 120)]))
    assert [(sign.box_xyxy, sign.prediction.label) for sign in signs] == [
        ((250, 150, 320, 230), "unknown"),
        ((20, 60, 80, 120), "stop"),
    ]


def test_closing_closes_only_what_was_loaded_for_it(classifier, detector):
    with Recogniser(classifier, detector) as shared, Pipeline(Frames(SCENES), shared) as pipeline:
        list(pipeline)
    assert shared.recognise(SCENES[0]) and classifier.classify([crop(STOP)])
    with Pipeline.open(Frames(SCENES), threads=1) as pipeline:
        pass
    with pytest.raises(BackendError, match="closed"):
        pipeline.recogniser.recognise(SCENES[0])


def test_each_source_has_its_own_tracker_and_its_own_times(recogniser):
    front = Frames([SCENES[0]] * 3, timestamps_s=[7.0, 7.1, 7.25], name="front")
    sources = [front, Frames([SCENES[0]] * 3, 10, name="rear")]
    events = [event for event in Pipeline(sources, recogniser) if isinstance(event, SignEvent)]
    assert [(e.source, e.frame, e.time_s, e.track_id) for e in events] == [("front", 2, 7.25, 1), ("rear", 2, 0.2, 1)]


@pytest.mark.parametrize(
    ("times_s", "message"), [([1, 0], "rise"), ([0, np.nan], "cannot be seconds"), ([0], "ends before frame 1")]
)
def test_bad_timestamps_are_named_and_cost_only_their_source(recogniser, times_s, message):
    with pytest.raises(InputError, match=message):
        list(Pipeline(Frames(SCENES, timestamps_s=times_s), recogniser))
    events = list(Pipeline([Frames(SCENES, timestamps_s=times_s), Frames(SCENES)], recogniser))
    assert [type(e) for e in events if not isinstance(e, LimitEvent)] == [FrameResult, Problem, *[FrameResult] * 4]


def test_every_line_has_the_header_and_fits_the_schema(tmp_path):
    video = save_video(tmp_path / "a.avi", [SCENES[1]] * 20)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    lines = records(edgecaps("run", video, "--jsonl", "-", status=1).stdout)
    assert {line["type"] for line in lines} == {"run", "frame", "sign", "ignored", "limit", "error"}
    for line in lines:
        jsonschema.validate(line, json_schema())
        assert line["source"] == str(video) and "time_s" in line
        assert "frame" in line or line["type"] == "run"
