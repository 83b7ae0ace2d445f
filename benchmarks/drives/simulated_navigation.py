"""The limit with a satellite receiver in place of the wheels, and with a map, on the simulator's drives at 10 fps.

    python benchmarks/drives/simulated_navigation.py --routes DIR [--km 100] [--tuning] [--jobs N]

No sign stands where a turn ends a limit. The receiver gives a fix each second, which wanders, and now and then jumps or
is lost. It is written as GPX without speeds and as NMEA with them, and read back. The map has another number for a
tenth of the stretches between two changes of the true limit, and each of its changes is up to 15 m off.
"""

import argparse
import cmath
import json
import math
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pynmea2
from simulated_camera import NUMBERS, Shot
from simulated_drives import Trip, events_of, limits_in, plan_trips, sensor_reports, simulate, summarise, totals_of
from simulated_roads import Road, Route

from edgecaps import PassedEvent, Recogniser
from edgecaps.runtime.drive.motion.earth import moved, way_between
from edgecaps.runtime.drive.motion.receiver import Fix
from edgecaps.runtime.drive.motion.recorded.track import MotionTrack
from edgecaps.runtime.drive.motion.reports import Report
from edgecaps.runtime.events import Event, LatLon

ORIGIN, START = LatLon(49.01, 8.41), datetime(2026, 5, 4, 12)
WANDER_M, WANDER_S, JITTER_M = 2.5, 30, 0.5
JUMP_SHARE, JUMP_M, LOST_SHARE = 0.005, 80, 0.01
WRONG_SHARE, MAP_ERROR_M = 0.1, 15
NEAR_M = 15


def place_on(route: Route, along_m: float, right_m: float = 0.0) -> complex:
    east, north, heading = (
        np.interp(along_m, route.along_m, one) for one in (route.east_m, route.north_m, route.headings_rad)
    )
    return complex(east, north) + cmath.rect(right_m, heading - math.pi / 2)


def fixes_along(route: Route, rng: np.random.Generator) -> list[Fix]:
    fixes, wander = [], 0j
    for time_s in range(int(route.times_s[-1]) + 1):
        wander += -wander / WANDER_S + complex(*rng.normal(0, WANDER_M * math.sqrt(2 / WANDER_S), 2))
        error = wander + complex(*rng.normal(0, JUMP_M if rng.random() < JUMP_SHARE else JITTER_M, 2))
        before, here, after = (
            place_on(route, np.interp(time_s + s, route.times_s, route.driven_m)) for s in (-0.1, 0, 0.1)
        )
        velocity = (after - before) / 0.2 + complex(*rng.normal(0, 0.15, 2))
        if rng.random() > LOST_SHARE:
            course_deg = (90 - math.degrees(cmath.phase(velocity))) % 360
            fixes.append(Fix(time_s, moved(ORIGIN, here + error), abs(velocity), course_deg))
    return fixes


def as_gpx(fixes: Sequence[Fix]) -> str:
    points = (
        f'<trkpt lat="{place.latitude:.7f}" lon="{place.longitude:.7f}">'
        f"<time>{(START + timedelta(seconds=time_s)).isoformat()}Z</time></trkpt>"
        for time_s, place, _, _ in fixes
    )
    return f'<gpx version="1.1"><trk><trkseg>{"".join(points)}</trkseg></trk></gpx>'


def as_nmea(fixes: Sequence[Fix]) -> str:
    sentences = []
    for time_s, place, speed_m_s, course_deg in fixes:
        moment = START + timedelta(seconds=time_s)
        latitude, longitude = (f"{int(degrees) * 100 + degrees % 1 * 60:.5f}" for degrees in place)
        fields = (f"{moment:%H%M%S}", "A", latitude, "N", longitude.zfill(11), "E", f"{speed_m_s * 3600 / 1852:.2f}")
        sentences.append(str(pynmea2.RMC("GP", "RMC", (*fields, f"{course_deg:.1f}", f"{moment:%d%m%y}", "", ""))))
    return "\n".join(sentences)


def read_back(text: str, suffix: str) -> list[Report]:
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, f"track{suffix}")).write_text(text)
        track = MotionTrack.read(path)
    start_s = track.time_at_start("the drive", (START - datetime(1970, 1, 1)).total_seconds())
    return [report._replace(time_s=report.time_s - start_s) for report in track.reports]


def map_of(route: Route, road: Road, rng: np.random.Generator) -> list[tuple[float, int]]:
    changes = []
    for time_s, kmh in road.limits:
        at_s = route.time_at(route.metres_at(time_s) + rng.uniform(-MAP_ERROR_M, MAP_ERROR_M))
        neighbours = sorted(set(NUMBERS) - {kmh}, key=lambda number: abs(number - kmh))[:4]
        changes.append((at_s, int(rng.choice(neighbours)) if rng.random() < WRONG_SHARE else kmh))
    return sorted(changes)


def map_reports(changes: Sequence[tuple[float, int]], seconds: float) -> list[Report]:
    times_s = np.arange(0, seconds, 0.5)
    values = np.array([0, *(kmh for _, kmh in changes)])[np.searchsorted([s for s, _ in changes], times_s, "right")]
    return [Report(time_s, map_kmh=kmh) for time_s, kmh in zip(times_s.tolist(), values.tolist(), strict=True)]


def signs_placed(events: Sequence[Event], shots: Sequence[Shot], route: Route) -> dict[str, int]:
    posts = {box.xyxy: box.post for shot in shots for box in shot.boxes if box.post is not None and box.post.is_ours}
    passed = [event for event in events if isinstance(event, PassedEvent) and event.box_xyxy in posts]
    misses_m = [
        abs(way_between(ORIGIN, event.position) - place_on(route, post.along_m, post.right_m))
        for event in passed
        if event.position is not None and (post := posts[event.box_xyxy])
    ]
    return {"passed": len(passed), "placed": len(misses_m), "near": sum(miss_m <= NEAR_M for miss_m in misses_m)}


def run_trip(trip: Trip) -> dict[str, dict[str, float]]:
    route, road, camera = simulate(trip)
    shots = camera.shots()
    rng = np.random.default_rng([trip.seed, 2])
    fixes, by_map = fixes_along(route, rng), map_of(route, road, rng)
    inputs = {
        "camera and wheels": sensor_reports(shots),
        "camera and GPX": read_back(as_gpx(fixes), ".gpx"),
        "camera and NMEA": read_back(as_nmea(fixes), ".nmea"),
        "camera, wheels and map": [*sensor_reports(shots), *map_reports(by_map, route.times_s[-1])],
    }
    totals = {"map alone": totals_of(by_map, route, road)}
    with Recogniser.load(finds_signs=False, backend="onnxruntime", threads=1) as recogniser:
        for name, reports in inputs.items():
            events = list(events_of(recogniser, shots, camera.stated_fov_deg, reports))
            totals[name] = totals_of(limits_in(events), route, road) | signs_placed(events, shots, route)
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--routes", type=Path, required=True)
    parser.add_argument("--km", type=float, default=100)
    parser.add_argument("--tuning", action="store_true", help="use the routes and seeds that may guide choices")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    trips = [trip._replace(signs_junctions=False) for trip in plan_trips(args.routes, args.km, args.tuning, [10])]
    with ProcessPoolExecutor(args.jobs) as pool:
        results = list(pool.map(run_trip, trips))
    for name, figures in summarise(iter(results)).items():
        del figures["lower true signs ignored"]
        passed, placed, near = (sum(one[name].get(key, 0) for one in results) for key in ("passed", "placed", "near"))
        places = {f"passed signs within {NEAR_M} m": f"{near} of {passed}; {placed} have a place"} if placed else {}
        print(json.dumps({name: figures | places}))


if __name__ == "__main__":
    main()
