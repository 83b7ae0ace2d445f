"""NV12 frames and the vehicle's speed from your own loop, to the limit in force.

    python own_loop.py VIDEO SPEED_KMH

The video and the constant speed take the place of your camera and your bus.
"""

import sys

import av

import edgecaps

speed_kmh = float(sys.argv[2])

with av.open(sys.argv[1]) as video, edgecaps.Drive(country="DE", vehicle="M1") as drive:
    for frame in video.decode(video=0):
        events = drive.move(frame.time, speed_kmh=speed_kmh)
        events += drive.push(frame.to_ndarray(format="nv12"), frame.time, pixel_format="nv12")
        for event in events:
            if isinstance(event, edgecaps.LimitEvent):
                print(f"{event.time_s:.1f} s: {event.kmh or event.state} ({event.cause})")
            elif isinstance(event, edgecaps.OverLimitEvent):
                print(f"{event.time_s:.1f} s: over the limit, stage {event.over_limit}")
