"""Ending a run on Ctrl-C or SIGTERM, even if a terminal, a disk or a driver has it blocked."""

import os
import select
import signal
import threading

_GRACE_S = 8.0
"""A sound run ends in about a second, and gives a blocked output three. systemd waits 90, and Docker 10."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def stop_on_signals(stopping: threading.Event) -> None:
    """The first signal sets `stopping`, so that outputs are whole. A second one, or a long wait, ends the process."""
    # Python runs handlers on the main thread, which may be the blocked one. It writes to this pipe at once.
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)

    def watch() -> None:
        while (number := os.read(reading, 1)[0]) not in _SIGNALS:
            pass
        stopping.set()
        select.select([reading], [], [], _GRACE_S)
        os._exit(128 + number)

    threading.Thread(target=watch, name="signals", daemon=True).start()
