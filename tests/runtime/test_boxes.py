"""An upstream detector's boxes, from a file and from stdin."""

import json
import socket
import subprocess

import numpy as np
import pytest

from tests.cameras import mjpeg_camera
from tests.support import KEEP_RIGHT, LIMIT_50, NO_ENTRY, edgecaps, records, save, save_video, scene, start, wait_until

ROAD = scene([(NO_ENTRY, 40, 50, 60), (KEEP_RIGHT, 200, 100, 80)])
RED_BOX, BLUE_BOX = [40, 50, 100, 110], [200, 100, 280, 180]


@pytest.fixture
def video(tmp_path):
    return save_video(tmp_path / "drive.mp4", [ROAD] * 5)


@pytest.fixture(params=["file", "stdin"])
def run(request, tmp_path):
    def with_boxes(source, text, status=0):
        (tmp_path / "boxes.txt").write_text(text)
        boxes = "-" if request.param == "stdin" else tmp_path / "boxes.txt"
        return edgecaps("run", source, "--boxes", boxes, "--jsonl", "-", input=text, status=status)

    return with_boxes


def classes(output):
    return [[sign["class_id"] for sign in frame["signs"]] for frame in records(output, "frame")]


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
        assert next(filter(None, map(classes, process.stdout))) == [[NO_ENTRY]]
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


@pytest.mark.parametrize(
    "bad",
    [
        '{"frame": 2, "boxes": [[0, 0, 0, 0]]}',
        '{"frame": 2, "boxes": [[90, 90, 20, 20]]}',
        '{"frame": 2, "boxes": [[NaN, 1, 20, 20]]}',
        '{"frame": 2, "boxes": [[1, 2',
        '{"frame": -2, "boxes": []}',
        "Loading weights...",
    ],
)
def test_one_bad_line_is_reported_and_the_run_goes_on(run, video, bad):
    good = [json.dumps({"frame": n, "boxes": [RED_BOX]}) for n in range(5)]
    output = run(video, "\n".join([*good[:2], bad, *good[3:]]), status=1).stdout
    assert classes(output) == [[NO_ENTRY], [NO_ENTRY], [], [NO_ENTRY], [NO_ENTRY]]
    assert len(records(output, "error")) == 1


def test_a_bad_box_costs_neither_its_frame_nor_its_row(run, video):
    output = run(video, "1,40,50,100,110\n1,40,x,100,110\n1,200,100,280,180\n", status=1).stdout
    assert classes(output)[1] == [NO_ENTRY, KEEP_RIGHT]


def test_frames_that_count_from_one_are_reported_even_if_the_last_has_no_box(run, video):
    lines = "\n".join(json.dumps({"frame": n, "boxes": [RED_BOX] * (n == 2)}) for n in range(1, 6))
    assert "Frames count from 0" in run(video, lines, status=1).stderr


@pytest.mark.parametrize("first", [0, 1])
def test_frames_that_count_from_one_are_reported_even_if_no_line_is_left_over(run, tmp_path, first):
    places = [20 + 45 * (number % 5) for number in range(20)]
    frames = [scene([]), *(scene([(NO_ENTRY, x, 50, 60)]) for x in places), scene([]), scene([])]
    lines = "".join(f"{number},{x},50,{x + 60},110\n" for number, x in enumerate(places, 1 + first))
    result = run(save_video(tmp_path / "moving.avi", frames), lines, status=first)
    assert ("seem to count from 1" in result.stderr) == (first == 1)


@pytest.mark.parametrize(
    ("stems", "keys"),
    [
        (("00001", "00002", "00003"), ("00001", "00002")),
        (("00001", "00002", "00003"), ("0", "1")),
        (("17", "42", "99"), ("17", "42")),
        (("17", "42", "99"), ("0", "1")),
        (("1612.25", "1612.5", "1613"), ("1612.5", "1612.25")),
    ],
)
def test_numbers_mean_names_or_positions_whichever_fits(run, tmp_path, stems, keys):
    for stem in stems:
        save(tmp_path / "scenes" / f"{stem}.png", ROAD)
    output = run(tmp_path / "scenes", "".join(f"{key};40;50;100;110\n" for key in keys)).stdout
    assert classes(output) == [[NO_ENTRY], [NO_ENTRY], []]


def test_numbers_that_fit_both_ways_are_refused(run, tmp_path):
    for stem in "123":
        save(tmp_path / "scenes" / f"{stem}.png", ROAD)
    assert "could be the image 1.png" in run(tmp_path / "scenes", "1;40;50;100;110\n", status=1).stderr


def test_the_watchdog_is_fed_while_boxes_are_awaited(video, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(90)
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
        monkeypatch.setenv("WATCHDOG_USEC", "200000")
        with start("run", video, "--boxes", "-", stdin=subprocess.PIPE) as process:
            assert all(systemd.recv(99).endswith(b"WATCHDOG=1") for _ in range(4))
            process.terminate()


def test_a_camera_whose_upstream_detector_falls_silent_loses_its_limit(tmp_path):
    def approach(number):
        side = round(900 / (40 - number % 30))
        picture = scene([(LIMIT_50, 160 + side, 120 - side, side)])
        return picture, [160 + side, 120 - side, 160 + 2 * side, 120]

    log = tmp_path / "log.jsonl"

    def limits():
        return records(log.read_text().rpartition("\n")[0], "limit") if log.exists() else []

    views = [approach(number) for number in range(30)]
    with (
        mjpeg_camera(lambda number: views[number // 3 % 30][0] + np.uint8(number % 3)) as camera,
        start("run", camera.url, "--boxes", "-", "--jsonl", log, stdin=subprocess.PIPE) as process,
    ):

        def send_boxes():
            boxes = [views[getattr(camera, "sent", 0) // 3 % 30][1]]
            print(json.dumps({"frame": 0, "boxes": boxes}), file=process.stdin, flush=True)
            return limits() and limits()[-1]["kmh"] == 50

        wait_until(send_boxes, "a limit")
        wait_until(lambda: limits()[-1]["cause"] == "camera_fault", "the limit to go")
        process.terminate()
    assert limits()[-1]["state"] == "unknown"
