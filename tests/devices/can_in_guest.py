"""Runs inside the virtual machine: sends a recorded run's limits over SocketCAN, and writes down what a socket hears.

An emulated processor is too slow to recognise frames in time, so the limits come from the demo's log.
"""

import json
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import numpy as np

from edgecaps.runtime import FrameResult, Header, LimitEvent, Problem, read_log
from edgecaps.runtime.can_link import CanLink, CanSettings
from edgecaps.runtime.events import Frame
from edgecaps.runtime.outputs.base import Output
from edgecaps.runtime.outputs.can_bus import CanBus
from edgecaps.runtime.outputs.fan_out import Outputs
from edgecaps.runtime.outputs.status import StatusBoard

PATIENCE_S = 60
BUS_OFF = 0x40
heard = []
reports = []


class Reports(Output):
    def select(self, event):
        if isinstance(event, Problem):
            reports.append(event.message)

    def write(self, item):
        raise AssertionError("nothing is selected")


def now():
    return Header("demo", 0, time.monotonic())


def link(*words):
    subprocess.run(["ip", "link", *words], check=True)


def listen(receiver):
    while True:
        try:
            frame = receiver.recv(16)
        except OSError:  # the link is down
            continue
        if int.from_bytes(frame[:4], "little") == 0x4E0:
            heard.append(frame[8:])


def turn_until(condition, has_frames=True):
    give_up_s = time.monotonic() + PATIENCE_S
    while not condition() and time.monotonic() < give_up_s:
        if has_frames:
            frame = Frame(0, np.zeros((1, 1, 3), np.uint8), time.monotonic_ns(), 0)
            outputs.write(FrameResult(now(), frame, [], [], 0))
        time.sleep(0.02)


def one_more_frame():
    count = len(heard)
    turn_until(lambda: len(heard) > count + 1)


link("add", "vcan0", "type", "vcan")
link("set", "vcan0", "up")
receiver = socket.socket(socket.AF_CAN, socket.SOCK_RAW, socket.CAN_RAW)
receiver.bind(("vcan0",))
threading.Thread(target=listen, args=(receiver,), daemon=True).start()
with CanLink(CanSettings("socketcan:vcan0")) as bus, Outputs([CanBus(bus, StatusBoard()), Reports()]) as outputs:
    for line in read_log("demo.jsonl"):
        if line["type"] == "limit":
            one_more_frame()
            outputs.write(LimitEvent(now(), *(line[key] for key in ("state", "kmh", "conditional_kmh", "cause")), 0))
    one_more_frame()
    marks = {"demo": len(heard)}
    turn_until(lambda: heard[-1][0] == 0, has_frames=False)
    marks["stalled"] = len(heard)
    # An emulated processor on a busy machine may stall for long enough to be reported. That must have passed.
    turn_until(lambda: bus._failed_s is None)
    reports.clear()
    link("set", "vcan0", "down")
    turn_until(lambda: reports)
    link("set", "vcan0", "up")
    one_more_frame()
    one_more_frame()
    marks["back"] = len(heard)
    receiver.send(struct.pack("=IB3x8s", socket.CAN_ERR_FLAG | BUS_OFF, 8, bytes(8)))
    turn_until(lambda: "bus-off" in reports[-1])
    one_more_frame()
time.sleep(0.5)
result = {"frames": [data.hex() for data in heard], "marks": marks, "reports": reports}
Path("result.json").write_text(json.dumps(result))
