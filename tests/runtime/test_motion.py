"""A recording's motion, clips as one drive, and the limit over a restart."""

import json
import signal

import pytest

from edgecaps.core.errors import InputError
from edgecaps.runtime import Motion
from edgecaps.runtime.drive.motion.table import MotionTable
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
    assert list(MotionTable(path).take_until(1)) == [(0, Motion(48.5, -1.25)), (0.5, Motion(50, None))]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,fast", "line 2"),
        ("0,900", "km/h"),
        ("0,50\n100,50\n200,50", "in seconds"),
        ("1.7e9,50", "own seconds"),
        ("", "no motion"),
    ],
)
def test_a_table_that_cannot_be_a_vehicle_s_is_explained(tmp_path, rows, message):
    (path := tmp_path / "motion.csv").write_text(f"time_s,speed_kmh\n{rows}\n")
    with pytest.raises(InputError, match=message):
        MotionTable(path)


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


@pytest.mark.parametrize("damage", [lambda text: text.replace("70", "90"), lambda text: text[:60], json.dumps])
def test_a_damaged_state_gives_unknown_and_is_kept(classifier, tmp_path, damage):
    leave_state(classifier, path := tmp_path / "state")
    path.write_text(damaged := damage(path.read_text().strip()))
    assert restart(classifier, path) is None
    assert [other.read_text() for other in tmp_path.glob("state.*")] == [damaged]


@pytest.mark.parametrize("has_motion", [True, False])
def test_a_real_zone_that_is_hidden_at_a_junction_gives_30_or_a_stated_unknown(data, has_motion):
    motion = ("--motion", data / "drives/zone.csv", "--fov", 81) if has_motion else ()
    kmh, cause = limits(edgecaps("run", data / "drives/zone.mp4", *motion, "--jsonl", "-").stdout)[-1]
    assert kmh in (30, None) and cause != "start"
