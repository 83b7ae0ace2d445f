"""Outputs behind their queues, and the files that a run leaves on a bad day."""

import os
import resource
import threading

import pytest

from edgecaps.core.errors import OutputError
from edgecaps.runtime import Frames, Header, Pipeline, Problem
from edgecaps.runtime.outputs import choice
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.fan_out import Outputs
from edgecaps.runtime.regions import WholeFrame
from tests.support import STOP, class_folders, count_frames, crop, edgecaps, records, save_video, start, wait_until

EVENTS = [Problem(Header("test", n, n), str(n)) for n in range(20)]


class Recorder(Output):
    capacity = 4

    def __init__(self, when_full="wait", blocked=False, failure=None):
        self.when_full, self.failure, self.items, self.ticks, self.closed = when_full, failure, [], 0, False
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


def test_an_output_that_hangs_holds_up_neither_the_events_nor_the_ticks_of_another(caplog):
    video, bus = Recorder("drop_oldest", blocked=True), Recorder()
    with Outputs([video, bus]) as outputs:
        outputs.write(EVENTS[0])
        video.entered.wait()
        for event in EVENTS[1:]:
            outputs.write(event)
        wait_until(lambda: bus.items == EVENTS and bus.ticks > 3, "the bus")
        video.free.set()
    assert (video.items, video.closed, bus.closed) == ([EVENTS[0], *EVENTS[-4:]], True, True)
    assert "left out 15 items" in caplog.text


def test_an_output_that_must_lose_nothing_holds_the_loop_and_gets_everything():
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


def test_a_failure_ends_the_run_or_becomes_a_problem_for_the_others():
    with pytest.raises(OutputError, match="full"), Outputs([Recorder(failure=OutputError("full"))]) as outputs:
        outputs.write(EVENTS[0])
    optional, other = Recorder(failure=OutputError("full")), Recorder()
    optional.is_essential = False
    with Outputs([optional, other]) as outputs:
        wait_until(lambda: outputs.write(EVENTS[0]) or "full" in [e.message for e in other.items], "the report")


def test_a_new_output_is_one_class_and_one_entry_in_the_table(recogniser, monkeypatch):
    added = Recorder()
    monkeypatch.setitem(choice.OUTPUTS, "recorder", lambda target, pipeline: [added])
    pipeline = Pipeline(Frames([crop(STOP)] * 3), recogniser, WholeFrame())
    with choice.open_outputs(pipeline, {"recorder": "anywhere", "jsonl": None}) as outputs:
        for event in pipeline:
            outputs.write(event)
    assert [type(event).__name__ for event in added.items] == [*["FrameResult"] * 3, "SignEvent"]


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
