"""When a dash camera made a clip."""

import re
from datetime import datetime, timezone
from pathlib import Path

_DATE_AND_TIME = re.compile(r"(20\d\d)\D?(\d\d)\D?(\d\d)\D{0,2}(\d\d)\D?(\d\d)\D?(\d\d)")
"""As in 20260504_120000_F.mp4, 2026_0504_120000_017.MP4 and 2026-05-04T12:00:00Z."""


def recording_time(creation_time: str, path: Path) -> float | None:
    """Return seconds on the camera's calendar, from the file's name or else its tag, or None if neither says.

    The name comes first, since a tool that copies a clip into a new file often sets the tag anew.
    """
    for text in (path.stem, creation_time):
        if found := _DATE_AND_TIME.search(text):
            year, month, day, hour, minute, second = map(int, found.groups())
            try:
                return datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc).timestamp()
            except ValueError:
                continue
    return None
