"""`edgecaps run` and `classify` on files."""

import gc
import itertools
import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edgecaps.data.drawn.drive import ROUTE, Drive
from edgecaps.runtime import Pipeline, SignEvent
from edgecaps.runtime.regions import FixedRegions
from edgecaps.runtime.sources.recorded import Frames
from tests.support import (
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
RED_BOX, BLUE_BOX = [40, 50, 100, 110], [200, 100, 280, 180]
ON_THE_ROUTE = sorted(class_id for class_id, _ in ROUTE if class_id is not None)


@pytest.fixture
def video(tmp_path):
    return save_video(tmp_path / "Fahrt nach Köln.MP4", [ROAD] * 5)


def classes(output):
    return [[sign["class_id"] for sign in frame["signs"]] for frame in records(output, "frame")]


def test_the_demo_gives_one_event_for_each_sign_and_none_for_the_130(tmp_path):
    result = edgecaps("run", "--demo", "--jsonl", "-", "--save", tmp_path / "demo.mp4", "--threads", 1)
    assert sorted(event["class_id"] for event in records(result.stdout, "sign")) == ON_THE_ROUTE
    frames = records(result.stdout, "frame")
    assert (
        [frame["frame"] for frame in frames]
        == list(range(count_frames(tmp_path / "demo.mp4")))
        == list(range(Drive.frames))
    )
    assert {"captured_ns", "latency_ms", "dropped"} <= frames[9].keys()
    assert frames[9]["signs"][0].keys() == {"box_xyxy", "track_id", "class_id", "label", "score", "top"}
    assert {"capture", "detect", "crop", "inference", "output"} <= set(result.stderr.split())


def test_the_demo_at_ten_frames_a_second_gives_the_same_events():
    drive = Drive()
    with Pipeline.open(Frames(map(drive.frame, range(0, drive.frames, 3)), fps=10), threads=1) as pipeline:
        assert sorted(event.prediction.class_id for event in pipeline if isinstance(event, SignEvent)) == ON_THE_ROUTE


@pytest.mark.parametrize("regions", [(), ("--roi", "34,44,72,72", "--roi", "192,92,96,96")])
def test_a_video_gives_every_frame_and_red_stays_red(video, regions):
    output = edgecaps("run", video, *regions, "--jsonl", "-").stdout
    assert list(map(sorted, classes(output))) == [[NO_ENTRY, KEEP_RIGHT]] * 5
    assert len(records(output, "sign")) == 2


BOX_TEXTS = {
    "json": f'{{"frame": 1, "boxes": [{RED_BOX}, {BLUE_BOX}]}}\n\n{{"frame": 3, "boxes": [{[*BLUE_BOX, 0.9]}]}}\n',
    "json by box": "".join(
        json.dumps({"frame": n, "box_xyxy": box}) + "\n" for n, box in ((1, RED_BOX), (1, BLUE_BOX), (3, BLUE_BOX))
    ),
    "table": "frame,x1,y1,x2,y2\n1,40,50,100,110\n1,200,100,280,180\n3,200.2,100,280,180",
    "no header": "1 40 50 100 110\n1 200 100 280 180\n3 200 100 280 180\n",
    "spreadsheet": "\ufeffBoxes\r\n\r\nScore;Frame;X1;Y1;X2;Y2\r\n1;1;40;50;100;110\r\n"
    ";;;;;\r\n1;1;200;100;280;180\r\n1;3;200,2;100;280;180\r\n",
}


@pytest.mark.parametrize("form", BOX_TEXTS)
def test_upstream_boxes_reach_their_frames_from_a_file_and_from_stdin(video, tmp_path, form):
    (path := tmp_path / "boxes").write_text(BOX_TEXTS[form])
    for result in (
        edgecaps("run", video, "--boxes", path, "--jsonl", "-"),
        edgecaps("run", video, "--boxes", "-", "--jsonl", "-", input=BOX_TEXTS[form]),
    ):
        assert classes(result.stdout) == [[], [NO_ENTRY, KEEP_RIGHT], [], [KEEP_RIGHT], []]


def test_a_frame_is_answered_as_soon_as_its_boxes_come_and_a_silent_detector_does_not_block_a_stop(video):
    with start("run", video, "--boxes", "-", "--jsonl", "-", stdin=subprocess.PIPE) as process:
        print(json.dumps({"frame": 0, "boxes": [RED_BOX]}), file=process.stdin, flush=True)
        assert classes(process.stdout.readline()) == [[NO_ENTRY]]
        process.terminate()
        assert process.wait(90) == 0


def test_a_detector_that_ends_without_a_word_is_reported(video):
    assert "No boxes came" in edgecaps("run", video, "--boxes", "-", input="", status=1).stderr


@pytest.mark.parametrize("names", [("a.png", "b.png", "c.png"), (0, 1, 2)])
def test_the_boxes_of_a_bad_image_do_not_hold_up_the_rest(tmp_path, names):
    for name in ("a.png", "c.png"):
        save(tmp_path / name, ROAD)
    (tmp_path / "b.png").touch()
    lines = "".join(f"{name},40,50,100,110\n" for name in names)
    result = edgecaps("run", tmp_path, "--boxes", "-", "--jsonl", "-", input=lines, status=1)
    assert (classes(result.stdout), result.stderr.count("Error")) == ([[NO_ENTRY]] * 2, 1)


def test_boxes_find_images_by_name(tmp_path):
    for name in ("a.png", "b.png"):
        save(tmp_path / "scenes" / name, ROAD)
    (tmp_path / "gt.txt").write_text("B.ppm;40;50;100;110;17\n")
    assert classes(edgecaps("run", tmp_path / "scenes", "--boxes", tmp_path / "gt.txt", "--jsonl", "-").stdout) == [
        [],
        [NO_ENTRY],
    ]


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ("0,400,50,460,110", "outside the 320x240 frame"),
        ("0,40,50,20,20", "not a width and height"),
        ("0,0.1,0.2,0.3,0.4", "in shares of the frame"),
        ("5,40,50,100,110", "Frames count from 0"),
        ("frame,x,y,w,h\n0,4,5,100,110", "no header line"),
        ('{"frame": 0, "boxes": [[1, 2, 3]]}', "line 1: the boxes cannot"),
        ('{"frame": 0, "boxes": [[1, 2', "not a whole JSON object"),
        ('{"boxes": []}', "which frame"),
    ],
)
def test_bad_boxes_are_named(video, tmp_path, boxes, message):
    (tmp_path / "boxes").write_text(boxes)
    assert message in edgecaps("run", video, "--boxes", tmp_path / "boxes", status=1).stderr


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
        (("--demo",), "exactly one"),
        (("--save", "out.gif"), ".mp4"),
        (("--backend", "torch", "--precision", "int8"), "torch"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_destroys_nothing(video, tmp_path, arguments, message):
    (log := tmp_path / "log.jsonl").write_text("yesterday")
    assert message in edgecaps("run", video, "--jsonl", log, *arguments, status=1).stderr
    assert log.read_text() == "yesterday"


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


def test_the_loop_keeps_nothing_from_old_frames(classifier):
    signs = [cv2.resize(crop(class_id), (40, 40)) for class_id in range(43)]
    frames = Frames(np.copy(signs[n // 5 % 43]) for n in itertools.count())
    events, blocks = iter(Pipeline(frames, FixedRegions([(0, 0, 40, 40)]), classifier)), []
    for _ in range(2):
        for _ in itertools.islice(events, 3000):
            pass
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 200


def test_waiting_for_a_paced_frame_is_not_capture_time(classifier, monkeypatch):
    slept = []
    clock = SimpleNamespace(
        sleep=slept.append, monotonic=lambda: sum(slept), monotonic_ns=lambda: int(sum(slept) * 1e9)
    )
    monkeypatch.setattr("edgecaps.runtime.sources.recorded.time", clock)
    monkeypatch.setattr("edgecaps.runtime.pipeline.monotonic_ns", clock.monotonic_ns)
    pipeline = Pipeline(Frames([crop(STOP)] * 3, fps=1, paced=True), FixedRegions([(0, 0, 64, 64)]), classifier)
    assert list(pipeline) and sum(slept) == 2
    assert pipeline.times.summary()["capture"]["max_ms"] == 0
