"""A recording's motion, clips as one drive, and the limit over a restart."""

import math
import os
import resource
import signal
import time

import pytest

from edgecaps.core.errors import InputError, OutputError
from edgecaps.runtime import FrameResult, Frames, HealthEvent, LimitEvent, Motion, Pipeline
from edgecaps.runtime.drive.motion.recorded.table import read_table
from edgecaps.runtime.drive.motion.twist import TwistReader
from edgecaps.runtime.outputs.files.state_file import StateFile
from edgecaps.synthetic.demo.drive import DrawnDrive, Post
from tests.journeys import Journey, limit
from tests.support import edgecaps, ffmpeg, records, save_video, start, wait_until

DRIVE = DrawnDrive([Post("speed limit 70", 30, 3), Post("stop", 400, 3)])
KMH = 43.2


def limits(log):
    return [(line["kmh"], line["cause"]) for line in records(log, "limit")]


@pytest.mark.parametrize(
    "table",
    [
        "time_s,speed_kmh,yaw_rate_dps\n0,48.5,-1.25\n0.5,50,\n",
        "Run 7\r\n\r\nYaw_Rate_DPS;Time_s;Speed_kmh\r\n;0,500;50\r\n;;\r\n-1,250;0;48,5\r\n",
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, table):
    (path := tmp_path / "motion.csv").write_text(table, encoding="utf-8-sig", newline="")
    assert [report[:2] for report in read_table(path)] == [(0, Motion(48.5, -1.25)), (0.5, Motion(50, None))]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,fast", "line 2"),
        ("0,900", "km/h"),
        ("0,50\n100,50\n200,50", "in seconds"),
        ("2026-13-01T00:00:00,50", "line 2"),
        ("", "no motion"),
    ],
)
def test_a_table_that_cannot_be_a_vehicle_s_is_explained(tmp_path, rows, message):
    (path := tmp_path / "motion.csv").write_text(f"time_s,speed_kmh\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_table(path)


@pytest.mark.parametrize(("third_s", "last"), [(4, (70, "sign")), (9, (None, "camera_fault"))])
def test_clips_are_one_drive_and_a_gap_between_them_is_unseen_road(tmp_path, third_s, last):
    (card := tmp_path / "card").mkdir()
    for part, second in enumerate((0, 2, third_s)):
        clip = save_video(tmp_path / "part.avi", [DRIVE.frame(n) for n in range(60 * part, 60 * part + 60, 3)])
        ffmpeg("-i", clip, "-q:v", 2, "-metadata", f"creation_time=2026-05-04T12:00:0{second}Z", card / f"{part}.mp4")
    log = edgecaps("run", card, "--one-drive", "--jsonl", "-").stdout
    assert [line["label"] for line in records(log, "passed")] == ["speed limit 70"]
    assert limits(log)[-1] == last


@pytest.mark.parametrize(("stops", "expected"), [(True, (70, "restored")), (False, (None, "start"))])
def test_a_run_that_is_killed_comes_back_with_its_limit_only_if_it_stood(tmp_path, stops, expected):
    video = save_video(tmp_path / "a.avi", [DRIVE.frame(3 * (min(n, 30) if stops else n)) for n in range(140)])
    rows = (f"{n / 10},{0 if stops and n > 30 else KMH}\n" for n in range(140))
    (tmp_path / "motion.csv").write_text("time_s,speed_kmh\n" + "".join(rows))
    state, log = tmp_path / "state", tmp_path / "log.jsonl"
    with start(
        "run", video, "--realtime", "--motion", tmp_path / "motion.csv", "--state", state, "--jsonl", log
    ) as run:
        wait_until(lambda: log.exists() and '"frame": 40,' in log.read_text(), "the sign to be passed")
        wait_until(lambda: not stops or '"kmh":70' in state.read_text(), "the state")
        run.send_signal(signal.SIGKILL)
    assert (70, "sign") in limits(log.read_text().rpartition("\n")[0])
    assert limits(edgecaps("run", video, "--max-frames", 2, "--state", state, "--jsonl", "-").stdout) == [expected]


@pytest.mark.parametrize("column", ["yaw_rate", "Yaw rate (rad/s)", "gyro_z", "Speed (mph)"])
def test_a_column_that_looks_like_motion_and_is_not_read_is_named(tmp_path, caplog, column):
    (path := tmp_path / "motion.csv").write_text(f"Speed log\ntime_s;speed_kmh;{column};rpm\n0;50;1;900\n")
    read_table(path)
    assert [column in record.getMessage() for record in caplog.records] == [True]


def test_a_speed_of_zero_while_the_picture_rushes_by_is_a_fault_and_the_drive_goes_on(recogniser, tmp_path):
    (tmp_path / "motion.csv").write_text("time_s,speed_kmh\n" + "".join(f"{n / 2},0\n" for n in range(20)))
    drive = DrawnDrive([Post("speed limit 70", 70, 3), Post("stop", 400, 3)])
    frames = Frames([drive.frame(number) for number in range(0, 220, 3)], fps=10)
    events = list(Pipeline(frames, recogniser, motion=tmp_path / "motion.csv"))
    assert [event.state for event in events if isinstance(event, HealthEvent)] == ["no_motion"]
    assert [event.kmh for event in events if isinstance(event, LimitEvent)][-1] == 70


def test_a_receiver_s_twist_gives_the_speed_and_the_turn_in_any_direction_and_wheels_can_still_reverse():
    receiver = TwistReader()
    courses = [math.radians(90 + 20 * second) for second in range(18)]
    motions = [receiver.motion(second, 5 * math.cos(to), 5 * math.sin(to), 0) for second, to in enumerate(courses)]
    assert motions[1:] == [pytest.approx((18, 20))] * 17
    assert TwistReader().motion(0, -20, 0.1, 0).speed_kmh == pytest.approx(72, abs=0.01)
    assert TwistReader().motion(0, -2, 0, 0.1) == pytest.approx((-7.2, math.degrees(0.1)))


def clip_times(recogniser, *clips):
    """Each clip is its stamp and its number of frames at 10 a second. Returns the times of each one's frames."""
    sources = [Frames([DRIVE.frame(0)[:64, :64]] * count, fps=10, name=str(stamp_s)) for stamp_s, count in clips]
    for source, (stamp_s, _) in zip(sources, clips, strict=True):
        source.recorded_s = stamp_s
    times = {}
    for event in Pipeline(sources, recogniser, one_drive=True):
        if isinstance(event, FrameResult):
            times.setdefault(event.source, []).append(event.time_s)
    return list(times.values())


def test_clips_go_by_their_stamps_whose_rounding_never_adds_up(recogniser):
    starts = [times[0] for times in clip_times(recogniser, *((1000 + 2 * n, 14) for n in reversed(range(12))))]
    assert starts == pytest.approx([2 * n for n in range(12)], abs=1)
    assert sum(map(len, clip_times(recogniser, (0, 40), (2, 40)))) == 60


@pytest.mark.parametrize(("second", "message"), [(None, "20260504_120000.mp4, or join"), (5, "the same stamp")])
def test_clips_that_cannot_be_placed_are_refused_with_a_remedy(recogniser, second, message):
    with pytest.raises(InputError, match=message):
        clip_times(recogniser, (5, 3), (second, 3))


def test_a_damaged_clip_is_road_that_was_not_seen(tmp_path):
    save_video(tmp_path / "20260504_120000.avi", [DRIVE.frame(n) for n in range(0, 120, 3)])
    (tmp_path / "20260504_120004.avi").touch()
    save_video(tmp_path / "20260504_120008.avi", [DRIVE.frame(n) for n in range(240, 270, 3)])
    log = edgecaps("run", tmp_path, "--one-drive", "--jsonl", "-", status=1).stdout
    assert limits(log)[1:] == [(70, "sign"), (None, "camera_fault")]


def leave_state(classifier, path, is_live=False):
    driven = Journey(classifier, limit(70, 30), country="DE").go(3).go(1, kmh=0)
    with StateFile(path, driven.drive, is_live) as state:
        state.write(state.select(driven.events[-1]))


def restart(classifier, path, is_live=False, kmh=0, **options):
    driven = Journey(classifier, **{"country": "DE"} | options)
    with StateFile(path, driven.drive, is_live):
        return driven.go(0.5, kmh).drive.limit.kmh


@pytest.mark.parametrize(
    ("was_live", "now", "expected"),
    [
        (True, {"is_live": True}, 70),
        (False, {}, 70),
        (False, {"is_live": True}, None),
        (True, {"is_live": True, "kmh": 30}, None),
        (False, {"country": "FR"}, None),
        (False, {"vehicle": "N3"}, None),
    ],
)
def test_a_state_holds_once_and_only_for_the_vehicle_that_still_stands_there(
    classifier, tmp_path, was_live, now, expected
):
    leave_state(classifier, tmp_path / "state", was_live)
    assert restart(classifier, tmp_path / "state", **now) == expected
    assert restart(classifier, tmp_path / "state", **now) is None


@pytest.mark.parametrize(
    "damage", [lambda text: text.replace("70", "90"), lambda text: text[:60], lambda text: "\0" * 99]
)
def test_a_damaged_state_gives_unknown_and_is_kept(classifier, tmp_path, damage):
    leave_state(classifier, path := tmp_path / "state")
    path.write_text(damaged := damage(path.read_text().strip()))
    assert restart(classifier, path) is None
    assert [other.read_text() for other in tmp_path.glob("state.*")] == [damaged]


@pytest.mark.parametrize("text", ["time,note\n1,mine\n", "{}", '{"format_version":2}', "x" * 4096])
def test_a_file_that_is_no_state_is_not_touched(classifier, tmp_path, text):
    (path := tmp_path / "notes.csv").write_text(text)
    with pytest.raises(InputError, match="no state"):
        restart(classifier, path)
    assert [(other, other.read_text()) for other in tmp_path.iterdir()] == [(path, text)]


def test_a_state_is_not_restored_after_weeks(classifier, tmp_path):
    leave_state(classifier, path := tmp_path / "state")
    os.utime(path, (time.time() - 20 * 86_400,) * 2)
    assert restart(classifier, path) is None


def test_no_limit_lasts_while_a_sign_is_ahead(classifier):
    assert Journey(classifier, limit(70, 30), limit(30, 65)).go(3).go(1, kmh=0).drive.lasting_limit is None


def test_a_restored_limit_does_not_outlast_blindness(classifier, tmp_path):
    leave_state(classifier, path := tmp_path / "state", is_live=True)
    driven = Journey(classifier, country="DE", has_motion=False)
    with StateFile(path, driven.drive, is_live=True):
        assert driven.go(0.1).go(5, cameras=()).go(1).drive.limit.kmh is None


def test_a_full_disk_restores_nothing_now_or_later_and_is_only_reported(classifier, tmp_path):
    leave_state(classifier, path := tmp_path / "state")
    driven, before = Journey(classifier, country="DE"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        state = StateFile(path, driven.drive, is_live=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    with state, pytest.raises(OutputError, match="cannot be written"):
        state.try_out()
    assert (driven.drive.limit.kmh, restart(classifier, path)) == (None, None)


@pytest.mark.parametrize("has_motion", [True, False])
def test_a_real_zone_that_is_hidden_at_a_junction_gives_30_or_a_stated_unknown(data, has_motion):
    motion = ("--motion", data / "drives/zone.csv", "--fov", 81) if has_motion else ()
    kmh, cause = limits(edgecaps("run", data / "drives/zone.mp4", *motion, "--jsonl", "-").stdout)[-1]
    assert kmh in (30, None) and cause != "start"
