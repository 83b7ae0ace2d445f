"""Live sources against real servers on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgecaps.core.errors import InputError
from edgecaps.runtime import FrameResult, HealthEvent, Pipeline, Problem, Recogniser, SignEvent
from edgecaps.runtime.sources import choice
from edgecaps.runtime.sources.boxes.regions import WholeFrame
from edgecaps.runtime.sources.cameras import live
from tests.cameras import free_port, mjpeg_camera, rtsp_camera, standing_before
from tests.support import (
    KEEP_RIGHT,
    NO_ENTRY,
    STOP,
    count_frames,
    crop,
    edgecaps,
    ffmpeg,
    records,
    save,
    save_video,
    start,
    wait_until,
)


class Watcher:
    """Runs a pipeline on a thread, and keeps its health states and frames."""

    def __init__(self, url, wait=False):
        self.pipeline = Pipeline.open(
            choice.open_source(url, choice.SourceSettings(wait=wait)), WholeFrame(), backend="onnxruntime", threads=1
        )
        self.states, self.frames, self.problems = [], [], []
        self._thread = threading.Thread(target=self._watch)

    def _watch(self):
        for event in self.pipeline:
            if isinstance(event, HealthEvent):
                self.states.append(event.state)
            elif isinstance(event, Problem):
                self.problems.append(event.message)
            elif isinstance(event, FrameResult):
                self.frames.append((self.states[-1], event.signs[0].prediction.class_id))

    def reaches(self, state):
        wait_until(lambda: self.states[-1:] == [state], f"{state}, after {self.states}")

    def sees(self, class_id):
        self.frames.clear()
        wait_until(lambda: ("ok", class_id) in self.frames, f"class {class_id}")

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.pipeline.stopping.set()
        self._thread.join()
        self.pipeline.close()


@pytest.fixture
def camera():
    with mjpeg_camera(standing_before(STOP)) as server:
        yield server


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not on PATH")
def test_a_real_server_is_stalled_killed_and_restarted(tmp_path):
    url, servers = f"http://127.0.0.1:{free_port()}/live", []

    def serve(class_id):
        picture = save(tmp_path / f"{class_id}.png", crop(class_id, 128))
        command = (
            f"ffmpeg -v quiet -nostdin -re -loop 1 -framerate 15 -i {picture} -vf noise=alls=6:allf=t -q:v 4 -f "
            "mpjpeg -listen 1"
        )
        servers.append(subprocess.Popen([*command.split(), url]))

    try:
        serve(NO_ENTRY)
        with Watcher(url, wait=True) as watcher:
            watcher.sees(NO_ENTRY)
            servers[-1].send_signal(signal.SIGSTOP)
            watcher.reaches("stalled")
            servers[-1].send_signal(signal.SIGCONT)
            watcher.sees(NO_ENTRY)
            servers[-1].kill()
            watcher.reaches("disconnected")
            serve(KEEP_RIGHT)
            watcher.sees(KEEP_RIGHT)
            assert set(watcher.frames) == {("ok", KEEP_RIGHT)}
            servers[-1].send_signal(signal.SIGSTOP)  # and it closes while a read is blocked
            watcher.reaches("stalled")
    finally:
        for server in servers:
            server.kill()
            server.wait()


def test_frozen_and_covered_cameras_give_no_frames_and_a_standing_car_does(camera):
    with Watcher(camera.url) as watcher:
        wait_until(lambda: len(watcher.frames) > 100, "two seconds at a red light")
        assert "frozen" not in watcher.states
        for state, picture in (("frozen", crop(STOP, 96)), ("blocked", np.zeros((96, 96, 3), np.uint8))):
            camera.picture = lambda _, picture=picture: picture
            watcher.reaches(state)
            count, sent = len(watcher.frames), camera.sent
            wait_until(lambda sent=sent: camera.sent > sent + 10, "more frames")
            assert len(watcher.frames) == count
            assert set(watcher.frames) == {("ok", STOP)}
            camera.picture = standing_before(STOP)
            watcher.sees(STOP)


def test_a_slow_loop_gets_the_newest_frame_and_counts_the_rest(camera):
    def numbered(number):
        picture = crop(STOP, 160)
        picture[:16] = np.repeat([255 * (number >> bit & 1) for bit in range(10)], 16)[:, None]
        return picture

    camera.picture, frames = numbered, []
    with Pipeline.open(camera.url, WholeFrame(), backend="onnxruntime") as pipeline:
        for frame in (event.frame for event in pipeline if isinstance(event, FrameResult)):
            shown = sum((frame.image_bgr[8, 8 + 16 * bit, 0] > 127) << bit for bit in np.arange(10))
            frames.append((frame, camera.sent - shown))
            if len(frames) == 5:
                break
            wait_until(lambda sent=camera.sent: camera.sent >= sent + 40, "the source to run ahead")
    assert frames[-1][1] < 40  # a queue would be 160 frames behind by now
    assert sum(frame.dropped for frame, _ in frames) == frames[-1][0].number - frames[0][0].number - 4 > 100


def test_a_live_run_is_logged_saved_and_stopped_without_showing_its_password(camera, tmp_path):
    url, log = camera.url.replace("//", "//admin:hunter2@") + "?pwd=hunter2", tmp_path / "log.jsonl"
    with start("run", url, "--crops", "--jsonl", log, "--save", tmp_path / "live.mp4") as process:
        wait_until(lambda: log.exists() and '"sign"' in log.read_text(), "a sign")
        process.send_signal(signal.SIGINT)
        shown = "".join(process.communicate()) + log.read_text()
    assert (process.returncode, "hunter2" in shown) == (0, False)
    assert records(log.read_text(), "health")[0]["state"] == "ok"
    assert count_frames(tmp_path / "live.mp4") > 0


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_stream_that_is_not_there_is_named_without_its_password(scheme):
    port = free_port()
    url = f"{scheme}://admin:hunter2@127.0.0.1:{port}/live"
    result = edgecaps("run", url, "--crops", status=1)
    assert f"No picture from {scheme}://127.0.0.1:{port}." in result.stderr
    assert "hunter2" not in result.stdout + result.stderr + edgecaps("doctor", url, status=2).stderr


def test_a_recording_on_a_web_server_is_not_taken_for_a_camera(camera, tmp_path):
    camera.recording = save_video(tmp_path / "clip.avi", [crop(STOP)] * 30).read_bytes()
    assert "serves a recording" in edgecaps("run", camera.url, "--crops", status=1).stderr


def test_a_missing_camera_is_named():
    assert "No picture from camera 987" in edgecaps("run", "--camera", 987, status=1).stderr


@pytest.mark.parametrize("source", ["csi:1", "rtspsrc location=rtsp://cam user-pw=hunter2 ! decodebin"])
def test_missing_gstreamer_support_is_named(monkeypatch, source):
    monkeypatch.setattr(choice, "has_gstreamer", lambda: False)
    with pytest.raises(InputError, match="no GStreamer support") as caught:
        choice.open_source(source)
    assert "hunter2" not in str(caught.value)


def test_the_watchdog_is_fed_while_the_loop_turns_and_not_while_it_hangs(tmp_path, monkeypatch):
    """A recording's loop waits for its log, so a log that nobody reads makes it hang."""
    video = save_video(tmp_path / "clip.avi", [crop(STOP, 96)] * 2000)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        address = f"edgecaps-test-{free_port()}"
        systemd.bind(f"\0{address}")
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{address}")
        monkeypatch.setenv("WATCHDOG_USEC", "200000")
        systemd.settimeout(90)
        with start("run", video, *["--roi", "0,0,96,96"] * 8, "--jsonl", "-") as process:
            assert systemd.recv(99) == b"READY=1\nWATCHDOG=1"
            systemd.settimeout(2)
            with pytest.raises(TimeoutError):
                while True:
                    assert systemd.recv(99) == b"WATCHDOG=1"
            assert process.poll() is None
            process.terminate()
            assert process.wait(90) in (0, 1)
            assert len(records(process.stdout.read())) > 5


def test_one_bad_jpeg_costs_one_frame_and_no_reconnection(camera):
    with Watcher(camera.url) as watcher:
        watcher.sees(STOP)
        camera.spoilt = camera.sent + 5
        wait_until(lambda: watcher.problems, "the report")
        watcher.sees(STOP)
    assert (camera.connections, watcher.problems[0].split(": ")[-1][:2]) == (1, "1.")


def test_a_no_signal_picture_is_a_fault_of_health_and_the_camera_is_tried_again(camera):
    with Watcher(camera.url) as watcher:
        watcher.sees(STOP)
        camera.no_signal = cv2.imencode(".jpg", crop(NO_ENTRY))[1].tobytes()
        watcher.reaches("disconnected")
        wait_until(lambda: camera.connections >= 3, "another attempt")
        assert ("ok", NO_ENTRY) not in watcher.frames
        camera.no_signal = None
        watcher.sees(STOP)


def test_a_camera_s_process_that_stops_is_a_stall_and_is_replaced(camera):
    with Watcher(camera.url) as watcher:
        watcher.sees(STOP)
        children = (
            pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()
        )
        [reader] = [pid for pid in children if b"video.capture" in Path(f"/proc/{pid}/cmdline").read_bytes()]
        os.kill(int(reader), signal.SIGSTOP)
        watcher.reaches("stalled")
        watcher.sees(STOP)
    assert camera.connections > 1


def test_after_a_pause_of_the_whole_process_the_next_frame_is_a_new_one(camera, tmp_path):
    log = tmp_path / "log.jsonl"

    def frames():
        return records(log.read_text().rpartition("\n")[0], "frame") if log.exists() else []

    with start("run", camera.url, "--crops", "--jsonl", log) as process:
        wait_until(frames, "a frame")
        process.send_signal(signal.SIGSTOP)
        camera.picture = standing_before(NO_ENTRY)
        wait_until(lambda sent=camera.sent: camera.sent > sent + 100, "a backlog")
        camera.picture = standing_before(KEEP_RIGHT)
        wait_until(lambda sent=camera.sent: camera.sent > sent + 50, "the road to go on")
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: frames()[-1]["signs"][0]["class_id"] == KEEP_RIGHT, "the present")
        process.terminate()
    assert {frame["signs"][0]["class_id"] for frame in frames()} == {STOP, KEEP_RIGHT}


def test_a_connection_that_a_hung_server_never_answers_is_given_up(camera, monkeypatch):
    monkeypatch.setattr(live, "OPEN_TIMEOUT_S", 3600)
    camera.unanswered = 1
    with Watcher(camera.url, wait=True) as watcher:
        watcher.sees(STOP)


def test_an_rtsp_camera_is_read_from_the_one_keyframe_that_it_starts_with(tmp_path):
    picture = save(tmp_path / "sign.png", crop(NO_ENTRY, 96))
    clip = ffmpeg(
        *("-loop", 1, "-r", 20, "-i", picture, "-t", 100, "-vf", "noise=alls=8:allf=t", "-pix_fmt", "yuv420p"),
        *("-preset", "ultrafast", "-x264-params", "keyint=infinite:scenecut=0", tmp_path / "clip.h264"),
    )
    with rtsp_camera(clip, fps=20) as url, Watcher(url) as watcher:
        watcher.sees(NO_ENTRY)


def test_two_streams_share_one_classifier_and_killing_one_costs_the_other_no_event(classifier):
    shown = [STOP, NO_ENTRY, KEEP_RIGHT, STOP, KEEP_RIGHT]
    with mjpeg_camera(standing_before(shown[0])) as front, mjpeg_camera(standing_before(NO_ENTRY)) as rear:
        sources = [choice.open_source(server.url) for server in (front, rear)]
        names, events, rear_states = [source.name for source in sources], [], []
        with sources[0], sources[1], Pipeline(sources, Recogniser(classifier), WholeFrame()) as pipeline:
            for event in pipeline:
                if isinstance(event, HealthEvent) and event.source == names[1]:
                    rear_states.append(event.state)
                elif isinstance(event, SignEvent) and event.source == names[1]:
                    rear.kill()
                elif isinstance(event, SignEvent):
                    events.append(event.prediction.class_id)
                if "disconnected" in rear_states and events == shown:
                    break
                if "disconnected" in rear_states and events and front.showing != len(events):
                    front.showing, front.picture = len(events), standing_before(shown[len(events)])
    assert (events, rear_states[0]) == (shown, "ok")
    assert classifier.classify([crop(STOP)])[0].class_id == STOP


def test_a_camera_that_is_not_there_yet_is_a_fault_stops_no_other_and_each_gets_its_video(camera, tmp_path):
    log = tmp_path / "log.jsonl"

    def lines(kind):
        return records(log.read_text().rpartition("\n")[0], kind) if log.exists() else []

    with mjpeg_camera(standing_before(NO_ENTRY)) as late:
        late.no_signal = b"starting"
        sources = (camera.url, late.url, f"{camera.url}2")
        host, late_host = (server.url.removesuffix("/video") for server in (camera, late))
        with start("run", *sources, "--crops", "--jsonl", log, "--save", tmp_path / "a.mkv") as process:
            wait_until(lambda: len(lines("sign")) == 2 and len(lines("health")) >= 3, "the other two")
            assert [line["state"] for line in lines("health") if line["source"] == late_host] == ["disconnected"]
            late.no_signal = None
            wait_until(lambda: len(lines("sign")) == 3, "the late one")
            process.terminate()
    assert {line["source"] for line in lines("sign")} == {f"{host} #1", f"{host} #2", late_host}
    assert all(0 <= line["time_s"] < 900 and line["time"].endswith("+00:00") for line in lines(None))
    assert all(count_frames(tmp_path / f"a-{number}.mkv") > 0 for number in (1, 2, 3))


def test_a_live_run_keeps_the_log_and_the_video_of_the_one_before(camera, tmp_path):
    for name in ("drive.jsonl", "drive.mp4"):
        (tmp_path / name).write_text("yesterday")
    for _ in range(2):
        edgecaps("run", camera.url, "--max-frames", 3, "--jsonl", "drive.jsonl", "--save", "drive.mp4", cwd=tmp_path)
    for suffix in ("jsonl", "mp4"):
        contents = [path.read_bytes() for path in tmp_path.glob(f"drive*.{suffix}")]
        assert (len(contents), contents.count(b"yesterday"), all(contents)) == (3, 1, True)


def test_a_full_disk_ends_a_live_runs_video_and_not_its_results(camera, tmp_path):
    (tmp_path / "full.mkv").symlink_to("/dev/full")
    with start("run", camera.url, "--crops", "--jsonl", "-", "--save", tmp_path / "full.mkv") as process:
        kinds = (json.loads(line)["type"] for line in process.stdout)
        assert "error" in kinds and "frame" in kinds
        process.terminate()
        assert "No space left" in process.communicate()[1]
    assert process.returncode == 1
