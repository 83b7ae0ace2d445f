"""Ending an engine's build from another thread."""

import threading

_this_thread = threading.local()


def cancel_builds_on(event: threading.Event) -> None:
    """From now on, a build that this thread runs is given up once the event is set."""
    _this_thread.event = event


def cancel_event() -> threading.Event:
    """Return this thread's event, or one that is never set."""
    event: threading.Event = getattr(_this_thread, "event", None) or threading.Event()
    return event
