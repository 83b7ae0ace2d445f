"""Runs inside the virtual machine, against the kernel's `vivid` camera, and writes what it saw to result.json."""

import json
import subprocess
import sys
import time
from pathlib import Path

RUN = [sys.executable, "-m", "edgecaps", "run", "--camera", "0", "--crops", "--threads", "1", "--jsonl", "-"]
DRIVER = Path("/sys/bus/platform/drivers/vivid")


def control(*arguments):
    return subprocess.run(["v4l2-ctl", *arguments], capture_output=True, text=True, check=False).stdout


def watch(*options, meanwhile):
    """Start a run, call `meanwhile` with a function that reads its log up to a wanted line, and stop it."""
    lines = []
    with subprocess.Popen([*RUN, "--wait", *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:

        def until(**wanted):
            for line in map(json.loads, run.stdout):
                lines.append(line)
                if wanted.items() <= line.items():
                    return

        until(type="frame")
        seen = meanwhile(until)
        run.terminate()
        return {"lines": lines, "seen": seen, "notes": run.communicate()[1], "status": run.returncode}


def replug(until):
    control("--set-ctrl", "disconnect=1")
    until(state="disconnected")
    (DRIVER / "unbind").write_text("vivid.0")
    while list(Path("/sys/class/video4linux").glob("video*")):
        time.sleep(0.1)
    (DRIVER / "bind").write_text("vivid.0")
    until(state="ok")
    until(type="frame")
    return control("--get-fmt-video", "--get-parm")


results = {
    "offered": watch("--size", "320x180", "--fps", "10", meanwhile=replug),
    "not offered": watch("--size", "330x190", "--fps", "7", meanwhile=lambda _: control("--get-parm")),
}
Path("result.json").write_text(json.dumps(results))
