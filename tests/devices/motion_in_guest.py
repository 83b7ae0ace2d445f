"""Runs inside the virtual machine: plays a real car's CAN log on SocketCAN, and writes down the motion that is read."""

import json
import subprocess
import time
from pathlib import Path

import can

from edgecaps.runtime.can_link import CanLink, CanSettings
from edgecaps.runtime.drive.motion.live.can import CanMotion, VehicleSignals

SPEED = 0x0B4

subprocess.run("ip link add vcan0 type vcan && ip link set vcan0 up", shell=True, check=True)
reports = []
with CanLink(CanSettings("socketcan:vcan0")) as link, can.Bus("vcan0", "socketcan") as car:
    motion = CanMotion(link, VehicleSignals(Path("toyota.dbc"), "SPEED.SPEED", "KINEMATICS.YAW_RATE"))
    while not link.send([]):
        time.sleep(0.1)
    for frame in can.CanutilsLogReader("toyota.log"):
        frame.channel = None
        car.send(frame)
        count = len(reports) + (frame.arbitration_id == SPEED)
        while len(reports) < count:  # an emulated processor cannot keep the log's own pace
            time.sleep(0.001)
            reports += [report.motion for report in motion.take()]
Path("result.json").write_text(json.dumps(reports))
