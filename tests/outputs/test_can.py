"""The limit on CAN, and the vehicle's motion from it."""

import errno
import functools
import itertools
import signal
import termios
import time
from pathlib import Path

import numpy as np
import pytest

from edgecaps.core.errors import InputError
from edgecaps.runtime import FrameResult, Frames, LimitEvent, Pipeline, Problem
from edgecaps.runtime.can_link import CanLink, CanSettings
from edgecaps.runtime.drive.motion.live.can import CanMotion, VehicleSignals
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.choice import OutputSettings, open_outputs
from edgecaps.synthetic.demo.drive import DrawnDrive, Post
from tests.adapters import Adapter, cantools
from tests.cameras import mjpeg_camera, standing_before
from tests.support import DEMO_LIMITS, STOP, crop, edgecaps, records, save, save_video, start, wait_until

OLD_DATABASE = cantools.database.load_file(Path(__file__).parents[1] / "released/0.3.0/edgecaps.dbc")


class Problems(Output):
    def __init__(self):
        self.messages = []

    def select(self, event):
        if isinstance(event, Problem):
            self.messages.append(event.message)

    def write(self, item):
        return


def past_a(kmh, path, frames=130):
    drive = DrawnDrive([Post(f"speed limit {kmh}", 30, 3), Post("stop", 400, 3)])
    return save_video(path, [drive.frame(number) for number in range(0, 3 * frames, 3)])


def test_cantools_decodes_the_demo_s_limits_and_the_last_word_is_unknown(tmp_path):
    adapter = Adapter(tmp_path / "tty")
    edgecaps("run", "--demo", "--country", "DE", "--can", adapter.address, "--can-ids", "0x300,0x301", "--threads", 1)
    wait_until(lambda: str(adapter.heard(0x300)[-1]["Cause"]) == "stopped", "the last frame")
    frames = adapter.heard(0x300, database=OLD_DATABASE)
    limits = ((f["SpeedLimit"] or None, f["ConditionalLimit"] or None, str(f["Cause"])) for f in frames)
    # On a busy machine the loop may stall, and the bus then rightly hears that nothing is known.
    changes = [limit for limit, _ in itertools.groupby(limit for limit in limits if limit[2] != "camera_fault")]
    # The adapter takes 2 s to open, so the first changes may be over by then.
    assert len(changes) >= 8 and changes == [*DEMO_LIMITS, (None, None, "stopped")][-len(changes) :]
    assert set(np.diff([frame["RollingCounter"] for frame in frames]) % 256) == {1}
    assert {30, 70} <= {frame["SignSpeed"] for frame in adapter.heard(0x301, "LastSign", OLD_DATABASE)}
    assert not adapter.heard(0x4E0)


def test_miles_and_both_stages_of_the_warning_come_in_29_bit_frames(tmp_path):
    adapter, ids = Adapter(tmp_path / "tty"), "0x18FF5000,0x18FF5100"
    (tmp_path / "speed.csv").write_text("time_s,speed_kmh\n" + "".join(f"{n / 2},43\n" for n in range(20)))
    options = ("--country", "GB", "--motion", tmp_path / "speed.csv", "--can", adapter.address, "--can-ids", ids)
    log = edgecaps("run", past_a(20, tmp_path / "a.avi", 70), *options, "--realtime", "--jsonl", "-").stdout
    heard = {
        (f["SpeedLimit"], f["PostedLimit"], str(f["PostedUnit"]), f["OverLimit"]) for f in adapter.heard(0x18FF5000)
    }
    assert {(32, 20, "mph", 1), (32, 20, "mph", 2)} <= heard
    assert [line["over_limit"] for line in records(log, "over_limit")] == [1, 2]
    assert [records(log, "limit")[-1][key] for key in ("kmh", "posted", "unit")] == [32, 20, "mph"]


def test_a_stalled_loop_goes_on_sending_but_without_a_limit(tmp_path, recogniser):
    adapter, drive = Adapter(tmp_path / "tty"), DrawnDrive()
    pipeline = Pipeline(Frames(map(drive.frame, range(0, 120, 3)), 10), recogniser)
    with CanLink(CanSettings(adapter.address)) as link, open_outputs(pipeline, OutputSettings(can=link)) as outputs:
        wait_until(adapter.heard, "the bus to open")
        has_limit = False
        for event in pipeline:
            outputs.write(event)
            has_limit |= isinstance(event, LimitEvent) and event.kmh == 50
            if has_limit and isinstance(event, FrameResult):
                break
        wait_until(lambda: any(frame["SpeedLimit"] == 50 for frame in adapter.heard()), "the limit")
        wait_until(lambda: adapter.last("CameraHealth") == "no_results", "the limit to expire")
        assert (adapter.last("LimitState"), adapter.last("SpeedLimit")) == ("unknown", "0")


@pytest.mark.parametrize("fault", ["unplugged", "full", "refusing"])
def test_a_dead_bus_is_reported_once_holds_up_nothing_and_is_used_when_it_is_back(tmp_path, recogniser, fault):
    path, problems = tmp_path / "tty", Problems()
    adapter = None if fault == "unplugged" else Adapter(path, fault != "full", b"\a" * (fault == "refusing"))
    pipeline = Pipeline(Frames(map(standing_before(STOP), itertools.count())), recogniser, realtime=True)
    with (
        CanLink(CanSettings(f"slcan:{path}")) as link,
        open_outputs(pipeline, OutputSettings(can=link), problems) as outputs,
    ):
        events = iter(pipeline)
        wait_until(lambda: outputs.write(next(events)) or problems.messages, "the report")
        adapter = adapter or Adapter(path)
        adapter.answer = b""
        if fault == "full":
            adapter.listen()
        wait_until(lambda: outputs.write(next(events)) or adapter.last("CameraHealth") == "ok", "frames")
    [message] = problems.messages
    assert f"slcan:{path} is down or full" in message


def test_frames_do_not_pile_up_behind_one_that_waits_and_the_counter_shows_the_wait(tmp_path, recogniser):
    adapter, problems = Adapter(tmp_path / "tty", answer=b"z\r"), Problems()
    pipeline = Pipeline(Frames(map(standing_before(STOP), itertools.count())), recogniser, realtime=True)
    with (
        CanLink(CanSettings(adapter.address)) as link,
        open_outputs(pipeline, OutputSettings(can=link), problems) as outputs,
    ):
        events = iter(pipeline)
        wait_until(lambda: outputs.write(next(events)) or len(adapter.heard()) > 5, "frames")
        adapter.answer, before = b"", len(adapter.heard())
        wait_until(lambda: outputs.write(next(events)) or problems.messages, "the report")
        waiting = len(adapter.heard())
        adapter.answer = b"z\r"
        wait_until(lambda: outputs.write(next(events)) or len(adapter.heard()) > waiting, "the bus to come back")
    frames = adapter.heard()
    assert waiting - before <= 1
    assert (frames[waiting]["RollingCounter"] - frames[waiting - 1]["RollingCounter"]) % 256 > 1


def test_a_pause_of_our_own_process_is_no_fault_of_the_bus(tmp_path):
    adapter = Adapter(tmp_path / "tty", answer=b"z\r")
    with start("run", "--demo", "--loop", "--crops", "--can", adapter.address, "--threads", 1) as process:
        for pause_s in [0.04] * 15 + [1.0]:
            count = len(adapter.heard())
            wait_until(lambda count=count: len(adapter.heard()) > count, "a frame")
            process.send_signal(signal.SIGSTOP)
            time.sleep(pause_s)
            process.send_signal(signal.SIGCONT)
        process.terminate()
        assert "CAN" not in process.communicate()[1]


def test_a_pause_while_a_frame_leaves_the_port_is_no_fault_either(tmp_path, monkeypatch):
    adapter, drain, pauses = Adapter(tmp_path / "tty"), termios.tcdrain, []

    def interrupted(descriptor):
        if pauses:
            raise termios.error(pauses.pop(), "Interrupted system call")
        drain(descriptor)

    monkeypatch.setattr(termios, "tcdrain", interrupted)
    with CanLink(CanSettings(adapter.address)) as link:
        wait_until(lambda: link.send([(0x300, bytes(8))]), "the bus to open")
        pauses += [errno.EINTR] * 2
        assert link.send([(0x300, bytes(8))]) and not pauses
        assert link.take_reports() == []


def test_a_recording_s_limit_neither_reaches_a_live_bus_nor_outlives_its_clip(tmp_path):
    clip = past_a(120, tmp_path / "a.avi", 45)
    adapter, log = Adapter(tmp_path / "tty"), tmp_path / "log.jsonl"
    with (
        mjpeg_camera(standing_before(STOP)) as camera,
        start("run", camera.url, clip, "--realtime", "--can", adapter.address, "--jsonl", log) as process,
    ):
        wait_until(lambda: log.exists() and '"cause": "sign"' in log.read_text(), "the clip's limit")
        count = len(adapter.heard())
        wait_until(lambda: len(adapter.heard()) > count + 3, "more frames")
        process.terminate()
        process.communicate()
    assert {frame["SpeedLimit"] for frame in adapter.heard()} == {0}

    adapter = Adapter(tmp_path / "other tty")
    photographs = [save(tmp_path / f"photographs/{n}.png", crop(STOP)) for n in range(12)]
    edgecaps("run", clip, photographs[0].parent, "--realtime", "--can", adapter.address)
    limits = [(frame["SpeedLimit"], str(frame["Cause"])) for frame in adapter.heard()]
    last = max(at for at, (kmh, _) in enumerate(limits) if kmh == 120)
    assert (0, "start") in limits[last:]


def test_a_real_car_s_frames_give_its_speed_and_yaw_rate(data, tmp_path):
    adapter, dbc = Adapter(tmp_path / "tty"), data / "drives/toyota.dbc"
    database = cantools.database.load_file(dbc, strict=False)
    texts = [line.split()[2].split("#") for line in (data / "drives/toyota.log").read_text().splitlines()]
    frames = [(int(identifier, 16), bytes.fromhex(payload)) for identifier, payload in texts]
    signals = ("--vehicle-dbc", dbc, "--speed-signal", "SPEED.SPEED", "--yaw-signal", "kinematics.yaw_rate")
    log, heard = tmp_path / "log.jsonl", set()

    def has_heard(expected):
        lines = records(log.read_text().rpartition("\n")[0], "frame") if log.exists() else []
        heard.update((line["speed_kmh"], line["yaw_rate_dps"]) for line in lines if "speed_kmh" in line)
        return expected in heard

    with (
        mjpeg_camera(standing_before(STOP)) as camera,
        start("run", camera.url, "--can", adapter.address, "--motion", "can", *signals, "--jsonl", log) as process,
    ):
        wait_until(adapter.heard, "the bus to open")
        for part in np.array_split(np.arange(len(frames)), 5):
            pair = [next(frames[at] for at in part if frames[at][0] == wanted) for wanted in (0x024, 0x0B4)]
            yaw, speed = (database.decode_message(*frame) for frame in pair)

            def is_logged(pair=pair, expected=(speed["SPEED"], yaw["YAW_RATE"]), other=frames[part[0]]):
                for frame in (*pair, *[other] * (other[0] not in (0x024, 0x0B4))):
                    adapter.receive(*frame)
                return has_heard(expected)

            wait_until(is_logged, "the motion")
        process.terminate()
        process.communicate()
    assert len({speed for speed, _ in heard}) >= 4


def test_the_map_s_limit_comes_in_and_goes_out_again_until_it_stops(tmp_path):
    adapter, dbc = Adapter(tmp_path / "tty"), tmp_path / "car.dbc"
    dbc.write_text(
        'BO_ 1 NAV: 1 X\n SG_ LIMIT : 0|8@1+ (1,0) [0|255] "mph" X\nVAL_ 1 LIMIT 254 "unlimited" 255 "invalid";\n'
    )

    def shows(raw, expected):
        if raw is not None:
            adapter.receive(1, bytes([raw]))
        return [(one["SpeedLimit"], str(one["LimitState"]), str(one["Cause"])) for one in adapter.heard()[-1:]] == [
            (*expected, "map")
        ]

    signals = ("--vehicle-dbc", dbc, "--map-signal", "NAV.LIMIT")
    with (
        mjpeg_camera(standing_before(STOP)) as camera,
        start("run", camera.url, "--can", adapter.address, *signals) as run,
    ):
        wait_until(adapter.heard, "the bus to open")
        steps = [(30, 48, "limit"), (255, 0, "unknown"), (254, 0, "unlimited"), (50, 80, "limit"), (None, 0, "unknown")]
        for raw, *expected in steps:
            wait_until(functools.partial(shows, raw, expected), f"the map's {raw}")
        run.terminate()
        run.communicate()


def test_a_signal_that_the_dbc_lacks_is_named_with_those_like_it(tmp_path):
    (dbc := tmp_path / "car.dbc").write_text('BO_ 1 WHEELS: 8 X\n SG_ SPEED : 0|8@1+ (1,0) [0|255] "rpm" X\n')
    with CanLink(CanSettings("virtual:car")) as link:
        for name, message in (("WHEEL.SPEED", "such as: WHEELS.SPEED"), ("WHEELS.SPEED", "is in rpm")):
            with pytest.raises(InputError, match=message):
                CanMotion(link, VehicleSignals(dbc, name))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--can", "can0"), "socketcan:can0"),
        (("--can", "slcan:x", "--can-ids", "0x300,0x300"), "two different"),
        (("--can", "slcan:x", "--can-ids", "1,0x20000000"), "29 bits"),
        (("--can", "kvaser:0", "--max-frames", 30), "kvaser:0 is down"),
        (("--motion", "can"), "--vehicle-dbc"),
    ],
)
def test_a_bad_setting_is_explained(options, message):
    assert message in edgecaps("run", "--demo", *options, status=1).stderr
