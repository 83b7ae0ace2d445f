"""The limit on CAN, through SLCAN's real wire protocol on a pseudo-terminal."""

import contextlib
import itertools
import os
import threading
import tty

import pytest

from edgecaps.core.errors import InputError
from edgecaps.data.drawn.drive import Drive
from edgecaps.runtime import FrameResult, Frames, LimitEvent, Pipeline, Problem
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.can_bus import DBC, CanBus
from edgecaps.runtime.outputs.choice import open_outputs
from tests.support import DEMO_LIMITS, STOP, crop, edgecaps, wait_until

DATABASE = pytest.importorskip("cantools").database.load_file(DBC)


def crc8_j1850(data):
    crc = 0xFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ 0x1D * (crc >> 7)) & 0xFF
    return crc ^ 0xFF


class Adapter:
    """The far end of a serial CAN adapter. Unless it `listens`, nothing is taken off the wire."""

    def __init__(self, link, listens=True):
        self._far, self._near = os.openpty()
        tty.setraw(self._near)
        link.symlink_to(os.ttyname(self._near))
        self.address, self._wire = f"slcan:{link}", b""
        self.listen = threading.Thread(target=self._listen, daemon=True).start
        if listens:
            self.listen()
        else:
            os.set_blocking(self._near, False)
            with contextlib.suppress(BlockingIOError):
                while os.write(self._near, b"\r"):
                    pass

    def _listen(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self._far, 4096):
                self._wire += chunk

    def heard(self, identifier=0x4E0, message="SpeedLimitStatus"):
        decode = DATABASE.get_message_by_name(message).decode
        lines = [line for line in self._wire.decode().split("\r")[:-1] if line.startswith(f"t{identifier:03X}8")]
        payloads = [bytes.fromhex(line[5:]) for line in lines]
        assert all(crc8_j1850(payload[:7]) == payload[7] for payload in payloads)
        return [decode(payload) for payload in payloads]

    def last(self, signal):
        return next((str(frame[signal]) for frame in reversed(self.heard())), None)


class Problems(Output):
    def __init__(self):
        self.messages = []

    def select(self, event):
        if isinstance(event, Problem):
            self.messages.append(event.message)

    def write(self, item):
        return


def test_cantools_decodes_the_demo_s_limits_and_the_last_word_is_unknown(tmp_path):
    adapter = Adapter(tmp_path / "tty")
    edgecaps("run", "--demo", "--country", "DE", "--can", adapter.address, "--can-ids", "0x300,0x301", "--threads", 1)
    wait_until(lambda: str(adapter.heard(0x300)[-1]["Cause"]) == "stopped", "the last frame")
    frames = adapter.heard(0x300)
    limits = ((f["SpeedLimit"] or None, f["ConditionalLimit"] or None, str(f["Cause"])) for f in frames)
    # On a busy machine the loop may stall, and the bus then rightly hears that nothing is known.
    changes = [limit for limit, _ in itertools.groupby(limit for limit in limits if limit[2] != "camera_fault")]
    # The adapter takes 2 s to open, so the first changes may be over by then.
    assert len(changes) >= 8 and changes == [*DEMO_LIMITS, (None, None, "stopped")][-len(changes) :]
    assert [frame["RollingCounter"] for frame in frames] == [count % 256 for count in range(len(frames))]
    assert {30, 70} <= {frame["SignSpeed"] for frame in adapter.heard(0x301, "LastSign")}
    assert not adapter.heard(0x4E0)


def test_a_stalled_loop_goes_on_sending_but_without_a_limit(tmp_path, recogniser):
    adapter, drive = Adapter(tmp_path / "tty"), Drive()
    pipeline = Pipeline(Frames(map(drive.frame, range(0, 120, 3)), 10), recogniser)
    with open_outputs(pipeline, {"can": adapter.address}) as outputs:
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


@pytest.mark.parametrize("fault", ["unplugged", "full"])
def test_a_dead_bus_is_reported_once_holds_up_nothing_and_is_used_when_it_is_back(tmp_path, recogniser, fault):
    link, problems = tmp_path / "tty", Problems()
    adapter = Adapter(link, listens=False) if fault == "full" else None
    pipeline = Pipeline(Frames(itertools.repeat(crop(STOP))), recogniser, realtime=True)
    with open_outputs(pipeline, {"can": f"slcan:{link}"}, problems) as outputs:
        events = iter(pipeline)
        wait_until(lambda: outputs.write(next(events)) or problems.messages, "the report")
        if adapter is None:
            adapter = Adapter(link)
        else:
            adapter.listen()
        wait_until(lambda: outputs.write(next(events)) or adapter.last("CameraHealth") == "ok", "frames")
    [message] = problems.messages
    assert "is down or full" in message


@pytest.mark.parametrize(
    ("address", "message"),
    [("can0", "socketcan:can0"), ("slcan:x?ids=0x300,0x300", "two different"), ("slcan:x?ids=1,0x800", "11-bit")],
)
def test_a_bad_address_is_explained(address, message):
    with pytest.raises(InputError, match=message):
        CanBus(address)
