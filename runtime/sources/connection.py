"""One connection to a camera, which is one process that reads it."""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys

from edgecaps.core.arrays import Pixels
from edgecaps.core.closing import Closing
from edgecaps.video.messages import GRACE_S, Header, Request, receive

_START = "import sys; sys.path[:] = sys.argv[1:]; from edgecaps.video.capture import main; main()"
"""It gets our own search path, so that it finds this very edgecaps, installed or not."""
_REAP_S = 1.0
"""A process that is stuck in a driver dies only when the driver returns, and is not waited for."""


class Connection(Closing):
    def __init__(self, request: Request) -> None:
        self._grace_s = 0.0 if request.driver == "network" else GRACE_S
        self._channel, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that Ctrl-C reaches only us and does not look like a lost camera.
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *sys.path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
            self._channel.sendall(json.dumps(request).encode() + b"\n")

    def receive(self, wait_s: float) -> tuple[Header, Pixels] | None:
        """Return the next message, or None if none comes in time. Raises EOFError or OSError if the camera is gone."""
        return receive(self._channel) if select.select([self._channel], [], [], wait_s)[0] else None

    def close(self) -> None:
        self._channel.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(self._grace_s)
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_REAP_S)
