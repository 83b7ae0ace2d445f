"""Outputs behind their queues, and the files that a run leaves on a bad day."""

import csv
import fcntl
import os
import resource
import threading
import time

import pytest

from edgecaps.core.errors import InputError, OutputError
from edgecaps.runtime import Header, LimitEvent, Pipeline, Problem, read_log
from edgecaps.runtime.drive.limit.rules import load_rules
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.choice import OutputSettings, open_outputs
from edgecaps.runtime.outputs.fan_out import Outputs
from edgecaps.runtime.outputs.files.jsonl import JsonLines, LogSettings, describe_run
from tests.cameras import mjpeg_camera, standing_before
from tests.support import (
    STOP,
    class_folders,
    count_frames,
    crop,
    edgecaps,
    records,
    save_video,
    scene,
    start,
    wait_until,
)

EVENTS = [Problem(Header("test", n, n), str(n)) for n in range(20)]
ROAD = scene([(STOP, 100, 60, 70)])


class Recorder(Output):
    capacity = 4

    def __init__(self, is_a_record=True, blocked=False, failure=None):
        self.is_a_record, self.failure, self.items, self.ticks, self.closed = is_a_record, failure, [], 0, False
        self.free, self.entered = threading.Event(), threading.Event()
        blocked or self.free.set()

    def select(self, event):
        return event

    def write(self, item):
        self.entered.set()
        self.free.wait()
        if self.failure:
            raise self.failure
        self.items.append(item)

    def tick(self):
        self.ticks += 1

    def close(self):
        self.closed = True


def test_in_a_live_run_an_output_that_hangs_holds_up_nothing_and_is_reported(caplog):
    log, bus = Recorder(blocked=True), Recorder(is_a_record=False)
    bus.capacity = 10_000
    with Outputs([log, bus], is_live=True) as outputs:
        outputs.write(EVENTS[0])
        log.entered.wait()
        wait_until(lambda: outputs.write(EVENTS[1]) or any("is blocked" in e.message for e in bus.items), "the report")
        assert bus.ticks > 3
        log.free.set()
        wait_until(lambda: len(log.items) > 1, "the log to go on")
    assert (len(log.items), log.closed, bus.closed) == (1 + log.capacity, True, True)
    assert "left out" in caplog.text


def test_recordings_wait_for_a_record_which_gets_everything():
    log, written = Recorder(blocked=True), []
    with Outputs([log]) as outputs:
        loop = threading.Thread(target=lambda: [written.append(outputs.write(event)) for event in EVENTS])
        loop.start()
        wait_until(lambda: len(written) == 1 + log.capacity, "a full queue")
        loop.join(0.3)
        assert len(written) == 1 + log.capacity
        log.free.set()
        loop.join()
    assert log.items == EVENTS


def test_a_failure_ends_a_run_on_recordings_and_in_a_live_one_is_reported_once_and_tried_again():
    with pytest.raises(OutputError, match="full"), Outputs([Recorder(failure=OutputError("full"))]) as outputs:
        outputs.write(EVENTS[0])
    failing, other = Recorder(failure=OutputError("full")), Recorder()
    other.capacity = 10_000
    with Outputs([failing, other], is_live=True) as outputs:
        wait_until(lambda: outputs.write(EVENTS[0]) or len(other.items) > 10, "events")
        failing.failure = None
        wait_until(lambda: outputs.write(EVENTS[0]) or failing.items, "the output to work again")
    assert [event.message for event in other.items].count("full") == 1


def test_a_live_run_outlasts_a_full_disk_for_each_of_its_files(tmp_path):
    (tmp_path / "crops").symlink_to("/dev/full/crops")
    options = ("--jsonl", "/dev/full", "--thumbnails", tmp_path / "crops", "--csv", tmp_path / "signs.csv")
    with mjpeg_camera(standing_before(STOP)) as camera:
        result = edgecaps("run", camera.url, *options, "--max-frames", 60, status=1)
    assert result.stderr.count("cannot be written") == 2 and "60 frames" in result.stderr
    assert [row["label"] for row in csv.DictReader((tmp_path / "signs.csv").read_text().splitlines())] == ["stop"]


def test_sigterm_ends_a_run_whose_terminal_is_blocked(tmp_path):
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    log = tmp_path / "log.jsonl"
    with (
        mjpeg_camera(standing_before(STOP)) as camera,
        start("run", camera.url, "--jsonl", log, stdout=writing, stderr=writing) as process,
    ):
        wait_until(log.exists, "the run to start")
        threading.Thread(target=os.write, args=(writing, bytes(10**5)), daemon=True).start()
        size = log.stat().st_size
        wait_until(lambda: log.stat().st_size > size + 20_000, "the run to go on")
        process.terminate()
        wait_until(lambda: process.poll() is not None, "the run to end")
    assert records(log.read_text(), "frame") and os.read(reading, 1)


@pytest.mark.parametrize("option", ["--csv", "--jsonl", "--save", "--html"])
def test_an_output_replaces_only_an_earlier_one_of_its_own_kind(tmp_path, option):
    first, second = (save_video(tmp_path / name, [ROAD] * 4) for name in ("a.mp4", "b.mp4"))
    before = first.read_bytes()
    assert "would be overwritten" in edgecaps("run", option, first, second, status=1).stderr
    assert first.read_bytes() == before
    for _ in range(2):
        edgecaps("run", second, option, tmp_path / "out.mp4")


@pytest.fixture
def open_log(recogniser, tmp_path):
    def opened(**settings):
        return JsonLines(LogSettings(tmp_path / "log.jsonl", **settings), describe_run(recogniser, load_rules("DE")))

    return opened


def test_a_file_that_another_run_is_writing_is_left_alone(open_log):
    with open_log() as log:
        log.write(log.select(EVENTS[0]))
        with pytest.raises(InputError, match="Another run is writing"):
            open_log()


@pytest.mark.parametrize("rotation", ["copytruncate", "rename"])
def test_a_rotated_log_starts_again_with_what_ran(open_log, tmp_path, built_in, rotation):
    path = tmp_path / "log.jsonl"
    with open_log() as log:
        log.write(log.select(EVENTS[0]))
        os.truncate(path, 0) if rotation == "copytruncate" else path.rename(tmp_path / "log.1")
        log.write(log.select(EVENTS[1]))
    run, problem = read_log(path)
    assert run["models"]["classifier"]["weights_sha256"] == built_in.card.files["weights.safetensors"]
    assert (run["country"], problem["message"], b"\0" in path.read_bytes()) == ("DE", "1", False)


def test_a_capped_log_stays_under_its_cap_over_restarts_and_deletes_only_its_own_parts(open_log, tmp_path):
    (bystander := tmp_path / "log.20200101-000000.jsonl").write_text("notes")
    for _ in range(6):
        with open_log(max_bytes=20_000) as log:
            for event in EVENTS * 5:
                log.write(log.select(event))
    assert 12_000 < sum(path.stat().st_size for path in tmp_path.glob("log*")) < 21_000
    assert bystander.exists() and list(read_log(tmp_path / "log.jsonl"))[-1]["message"] == "19"


def test_the_cap_goes_by_the_order_of_the_parts_when_the_clock_has_gone_back(open_log, tmp_path):
    for name in ("earlier", "later"):
        with open_log(max_bytes=20_000) as log:
            for number in range(300):
                log.write(log.select(Problem(Header(name, None, 0), str(number))))
        for path in tmp_path.glob("log*") if name == "earlier" else ():
            os.utime(path, (time.time() + 86_400,) * 2)
    assert {line["source"] for path in tmp_path.glob("log*") for line in read_log(path)} == {"later"}


def test_each_part_of_a_log_restates_the_limit(open_log, tmp_path):
    with open_log(max_bytes=20_000) as log:
        log.write(log.select(LimitEvent(Header("a", 0, 0), "limit", 70, None, "sign", 1, "speed limit 70", 70, "km/h")))
        for event in EVENTS * 5:
            log.write(log.select(event))
    parts = [list(read_log(path)) for path in tmp_path.glob("log*")]
    assert len(parts) > 1 and {lines[1].get("kmh") for lines in parts} == {70}


@pytest.mark.parametrize("option", ["--csv", "--jsonl", "--save", "--html", "--state", "--thumbnails"])
def test_an_output_that_cannot_be_written_is_found_before_the_first_frame(tmp_path, option):
    (tmp_path / "file").touch()
    target = (option, tmp_path / "file/out.mp4")
    log = () if option == "--jsonl" else ("--jsonl", "-")
    result = edgecaps("run", save_video(tmp_path / "a.avi", [ROAD] * 4), *target, *log, status=1)
    assert ("cannot be written" in result.stderr, result.stdout) == (True, "")


def test_a_live_run_keeps_the_last_drive_s_report_and_says_at_once_if_it_cannot_write_its_own(tmp_path):
    with mjpeg_camera(standing_before(STOP)) as camera:
        for _ in range(2):
            edgecaps("run", camera.url, "--max-frames", 3, "--html", tmp_path / "report.html")
        bad = tmp_path / "report.html/report.html"
        log = edgecaps("run", camera.url, "--max-frames", 3, "--html", bad, "--jsonl", "-", status=1).stdout
    assert len(list(tmp_path.glob("report*.html"))) == 2
    assert [line["type"] for line in records(log) if line["type"] in ("error", "frame")] == ["error", *["frame"] * 3]


def test_frame_lines_can_be_left_out_and_a_reader_skips_new_types(tmp_path):
    log = edgecaps("run", save_video(tmp_path / "a.avi", [ROAD] * 4), "--jsonl", "-", "--no-frame-lines").stdout
    (tmp_path / "log.jsonl").write_text(f'{{"type": "weather", "format_version": 1}}\n{log}')
    assert [line["type"] for line in read_log(tmp_path / "log.jsonl")] == ["run", "limit", "sign", "ignored"]


def test_a_clip_s_rows_pictures_and_video_are_finished_when_it_ends(tmp_path):
    clips = [save_video(tmp_path / f"{n}{'行车记录仪' * 15}.avi", [ROAD] * 4) for n in range(12)]
    settings = OutputSettings(video=tmp_path / "seen.mp4", table=tmp_path / "signs.csv", thumbnails=tmp_path / "crops")
    open_files = []
    with Pipeline.open(clips, threads=1) as pipeline, open_outputs(pipeline, settings) as outputs:
        for event in pipeline:
            outputs.write(event)
            if event.source == str(clips[-1]):
                wait_until(lambda: settings.table.read_text().count(",stop,") >= 11, "the rows of the earlier clips")
                assert len(list(settings.thumbnails.glob("*.jpg"))) >= 11
            open_files.append((len(os.listdir("/proc/self/fd")), threading.active_count()))  # noqa: PTH208
            time.sleep(0.002)
    assert all(last - first <= 4 for first, last in zip(open_files[10], open_files[-1], strict=True))
    assert [count_frames(tmp_path / f"seen-{n}.mp4") for n in range(1, 13)] == [4] * 12


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi"])
def test_after_a_kill_all_but_the_last_two_seconds_play_under_the_name_given(tmp_path, suffix):
    log, video = tmp_path / "log.jsonl", tmp_path / f"drive{suffix}"
    with start("run", "--demo", "--loop", "--crops", "--jsonl", log, "--save", video) as process:
        wait_until(lambda: log.exists() and log.read_text().count("\n") > 130, "some seconds of video")
        process.kill()
    assert sorted(tmp_path.iterdir()) == [video, log]
    assert count_frames(video) >= len(records(log.read_text(), "frame")) - 60


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.avi", "out.jsonl"])
def test_a_full_disk_ends_an_endless_run_and_what_was_written_stays(tmp_path, name):
    limit, option = (30_000, "--jsonl") if name.endswith("jsonl") else (400_000, "--save")
    result = edgecaps(
        *("run", "--demo", "--loop", "--crops", option, tmp_path / name),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert f"{name} cannot be written: File too large" in result.stderr
    assert (len(records((tmp_path / name).read_text())) if option == "--jsonl" else count_frames(tmp_path / name)) > 10


def test_no_command_writes_over_an_input_or_a_model_under_any_name(tmp_path, model_copy):
    data, video = (
        class_folders(tmp_path / "data", {STOP: STOP}, 1, 2),
        save_video(tmp_path / "in.mp4", [crop(STOP)] * 3),
    )
    image, weights, table = next(data.rglob("*.png")), model_copy / "weights.safetensors", tmp_path / "boxes.csv"
    table.write_text("0,5,5,60,60\n")
    for name, target in (("hard.mp4", video), ("hard.html", image), ("hard.jsonl", weights)):
        os.link(target, tmp_path / name)
    (tmp_path / "soft.html").symlink_to(weights)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for command in (
        ("run", data, "--jsonl", image),
        ("run", video, "--save", "hard.mp4"),
        ("run", video, "--boxes", table, "--jsonl", "boxes.csv"),
        ("run", video, "--boxes", "-", "--jsonl", table),
        ("run", video, "--model", model_copy, "--jsonl", "hard.jsonl"),
        ("run", "--demo", "--jsonl", model_copy / "model.json"),
        ("run", "--demo", "--jsonl", "new.mp4", "--save", "./new.mp4"),
        ("eval", "--data", data, "--html", "soft.html"),
        ("eval", "--data", data, "--html", "hard.html"),
        ("bench", "--html", weights),
        ("bench", "--compare", table, "--html", table),
    ):
        with table.open() as stdin:
            assert "would be overwritten" in edgecaps(*command, status=1, cwd=tmp_path, stdin=stdin).stderr, command
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
    for _ in range(2):
        edgecaps("run", data, "--jsonl", data / "log.jsonl")
