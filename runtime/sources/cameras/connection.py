"""One connection to a camera, which is one process that reads it."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import threading

from edgecaps.core.closing import Closing
from edgecaps.core.files.secrets import redact
from edgecaps.core.image.yuv import Image
from edgecaps.runtime.sources.video.messages import GRACE_S, Header, Inbox, Request, shared_memory

_START = "import sys; sys.path[:] = sys.argv[1:]; from edgecaps.runtime.sources.video.capture import main; main()"
"""It gets our own search path, so that it finds this very edgecaps, installed or not."""
_LONGEST_LINE = 300
_AN_ERROR = re.compile("error|fail|cannot|can't|denied|busy", re.IGNORECASE)
_REAP_S = 1.0
"""A process that is stuck in a driver dies only when the driver returns, and is not waited for."""


class Connection(Closing):
    def __init__(self, request: Request) -> None:
        self._grace_s = 0.0 if request.driver == "network" else GRACE_S
        self._channel, theirs = socket.socketpair()
        self._memory = shared_memory()
        self._inbox = Inbox(self._channel, self._memory.fileno())
        with theirs:
            # In a session of its own, so that Ctrl-C reaches only us and does not look like a lost camera.
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *sys.path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                pass_fds=[self._memory.fileno()],
                start_new_session=True,
            )
            self._channel.sendall(json.dumps([self._memory.fileno(), request]).encode() + b"\n")
        self._address = str(request.address)
        self._says_secrets = request.driver == "network" or "://" in self._address
        self._last_words = ""
        self._listener = threading.Thread(target=self._listen, name="camera errors", daemon=True)
        self._listener.start()

    @property
    def last_words(self) -> str:
        """The last error that the camera's driver printed, as a sentence, or nothing. Ask once it is closed."""
        return f" It said: {self._last_words.rstrip('.')}." if self._last_words else ""

    def _listen(self) -> None:
        assert self._process.stderr is not None
        with self._process.stderr as errors:
            while line := errors.readline(_LONGEST_LINE):
                text = line.decode(errors="replace").strip()
                # A stream's errors may quote any part of its address, so none of them is safe to show.
                if _AN_ERROR.search(text) and not self._says_secrets and self._address not in text:
                    self._last_words = redact(text)

    def receive(self, wait_s: float) -> tuple[Header, Image | None] | None:
        """Return the next message, or None if none comes in time. Raises EOFError or OSError if the camera is gone."""
        return self._inbox.receive(wait_s)

    def close(self) -> None:
        self._channel.close()
        self._memory.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(self._grace_s)
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_REAP_S)
        self._listener.join(_REAP_S)
