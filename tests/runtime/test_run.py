"""`edgecaps run` and `classify` on files."""

import gc
import itertools
import signal
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edgecaps.runtime import Pipeline, SignEvent
from edgecaps.runtime.sources.boxes.regions import FixedRegions
from edgecaps.runtime.sources.recorded import Frames
from edgecaps.synthetic.demo.drive import DEMO_ROUTE, ROUTE, DrawnDrive
from tests.support import (
    DEMO_LIMITS,
    KEEP_RIGHT,
    NO_ENTRY,
    STOP,
    count_frames,
    crop,
    edgecaps,
    records,
    save,
    save_video,
    scene,
    start,
    wait_until,
)

ROAD = scene([(NO_ENTRY, 40, 50, 60), (KEEP_RIGHT, 200, 100, 80)])


@pytest.fixture
def video(tmp_path):
    return save_video(tmp_path / "Fahrt nach Köln.MP4", [ROAD] * 5)


def classes(output):
    return [[sign["class_id"] for sign in frame["signs"]] for frame in records(output, "frame")]


def test_the_demo_gives_each_sign_once_and_the_limits_that_they_set(tmp_path):
    options = ("--country", "de", "--jsonl", "-", "--save", tmp_path / "demo.mp4", "--threads", 1)
    result = edgecaps("run", "--demo", *options)
    assert [(line["label"], line["zone"], line["plate"]) for line in records(result.stdout, "passed")] == [
        (post.label, post.fitting == "zone", post.fitting == "plate") for post in DEMO_ROUTE
    ]
    limits = records(result.stdout, "limit")
    assert [(line["kmh"], line["conditional_kmh"], line["cause"]) for line in limits] == DEMO_LIMITS
    frames = records(result.stdout, "frame")
    assert [frame["frame"] for frame in frames] == list(range(DrawnDrive.demo().frames))
    assert count_frames(tmp_path / "demo.mp4") == len(frames)
    assert {"captured_ns", "latency_ms", "dropped"} <= frames[9].keys()
    assert frames[9]["signs"][0].keys() - {"predicted"} == {
        "box_xyxy",
        "track_id",
        "class_id",
        "label",
        "score",
        "kind",
        "kmh",
        "top",
        "zone",
        "plate",
        "plate_kind",
    }
    assert {"capture", "detect", "crop", "inference", "output"} <= set(result.stderr.split())


def test_a_drive_at_ten_frames_a_second_confirms_each_sign_once():
    drive = DrawnDrive()
    with Pipeline.open(Frames(map(drive.frame, range(0, drive.frames, 3)), fps=10), threads=1) as pipeline:
        labels = [event.prediction.label for event in pipeline if isinstance(event, SignEvent)]
    assert sorted(labels) == sorted(post.label for post in ROUTE)


@pytest.mark.parametrize("regions", [(), ("--roi", "34,44,72,72", "--roi", "192,92,96,96")])
def test_a_video_gives_every_frame_and_red_stays_red(video, regions):
    output = edgecaps("run", video, *regions, "--jsonl", "-").stdout
    assert list(map(sorted, classes(output))) == [[NO_ENTRY, KEEP_RIGHT]] * 5
    assert len(records(output, "sign")) == 2


def test_one_bad_image_is_reported_and_the_rest_are_classified(tmp_path):
    save(tmp_path / "1 Halt ⛔.PNG", crop(STOP))
    (tmp_path / "2.jpg").write_bytes(b"not an image")
    save(tmp_path / "10.ppm", crop(KEEP_RIGHT))
    run = edgecaps("run", tmp_path, "--crops", "--jsonl", "-", status=1)
    classify = edgecaps("classify", tmp_path, "--json", status=1)
    expected = [(str(tmp_path / "1 Halt ⛔.PNG"), STOP), (str(tmp_path / "10.ppm"), KEEP_RIGHT)]
    frames = records(run.stdout, "frame")
    assert [(frame["path"], frame["signs"][0]["class_id"]) for frame in frames] == expected
    assert [(line["path"], line["class_id"]) for line in records(classify.stdout)] == expected
    assert [frame["signs"][0]["track_id"] for frame in frames] == [None, None]
    assert "2.jpg is empty, cut short or not an image" in run.stderr and "2.jpg" in classify.stderr


@pytest.mark.parametrize(
    ("name", "kept", "message"), [("a.mp4", 0, "is empty"), ("a.mp4", 0.5, "cut short"), ("a.avi", 0.5, "truncated")]
)
def test_an_empty_or_truncated_video_is_named(tmp_path, name, kept, message):
    path = save_video(tmp_path / name, [ROAD] * 30)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert message in edgecaps("run", path, "--crops", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--roi", "300,0,40,40"), "outside the 320x240 frame"),
        (("--roi", "1,2,3"), "X,Y,W,H"),
        (("--crops", "--roi", "0,0,9,9"), "at most one"),
        (("--demo",), "or --demo"),
        (("--save", "out.gif"), ".mp4"),
        (("--backend", "torch", "--precision", "int8"), "torch"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_destroys_nothing(video, tmp_path, arguments, message):
    yesterday = '{"type": "error", "format_version": 1, "message": "yesterday"}'
    (log := tmp_path / "log.jsonl").write_text(yesterday)
    assert message in edgecaps("run", video, "--jsonl", log, *arguments, status=1).stderr
    assert log.read_text() == yesterday


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    (tmp_path / "huge.ppm").write_bytes(b"P6 20000 20000 255 ")
    assert "over the limit of 134 megapixels" in edgecaps("classify", tmp_path / "huge.ppm", status=1).stderr


def test_the_source_is_never_overwritten(video):
    assert "would be overwritten" in edgecaps("run", video, "--save", video, status=1).stderr
    assert count_frames(video) == 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_whole_lines_and_a_playable_video(tmp_path, number):
    log, video = tmp_path / "log.jsonl", tmp_path / "out.mp4"
    with start("run", "--demo", "--loop", "--jsonl", log, "--save", video) as process:
        wait_until(lambda: log.exists() and log.read_text().count("\n") > 8, "some frames")
        process.send_signal(number)
        assert "latency" in process.communicate()[1]
    assert process.returncode == 0
    assert count_frames(video) == len(records(log.read_text(), "frame"))


def test_the_loop_keeps_nothing_from_old_frames(recogniser):
    signs = [cv2.resize(crop(class_id), (40, 40)) for class_id in range(43)]
    frames = Frames(np.copy(signs[n // 5 % 43]) for n in itertools.count())
    events, blocks = iter(Pipeline(frames, recogniser, FixedRegions([(0, 0, 40, 40)]))), []
    for _ in range(2):
        for _ in itertools.islice(events, 3000):
            pass
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 200


def test_waiting_for_a_paced_frame_is_not_capture_time(recogniser, monkeypatch):
    slept = []
    clock = SimpleNamespace(
        sleep=slept.append, monotonic=lambda: sum(slept), monotonic_ns=lambda: int(sum(slept) * 1e9)
    )
    monkeypatch.setattr("edgecaps.runtime.pipeline.source_loop.time", clock)
    monkeypatch.setattr("edgecaps.runtime.pipeline.source_loop.monotonic_ns", clock.monotonic_ns)
    pipeline = Pipeline(Frames([crop(STOP)] * 3, fps=1), recogniser, FixedRegions([(0, 0, 64, 64)]), realtime=True)
    assert list(pipeline) and sum(slept) == pytest.approx(2)
    assert pipeline.times.summary()["capture"]["max_ms"] == 0
