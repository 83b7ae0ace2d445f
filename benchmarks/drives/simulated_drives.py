"""The limit in force by distance, on boxes that are simulated along real routes. No network runs.

    python benchmarks/drives/simulated_drives.py --routes DIR [--km 400] [--tuning] [--unsigned-junctions] [--jobs N]

DIR holds tables of time_s, speed_kmh and yaw_rate_dps. Every other one, in the order of their names, is kept for
--tuning, which has seeds of its own too. The rest only report.
"""

import argparse
import collections
import itertools
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from simulated_camera import HEIGHT, WIDTH, Box, Camera, Shot
from simulated_roads import Road, Route

from edgecaps import Drive, IgnoredEvent, LimitEvent, PassedEvent, Recogniser
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.core.model.mountings import Mounting
from edgecaps.evaluation.drives.shares import GRACE_S, changes_followed, score_limits
from edgecaps.runtime.drive.motion.recorded.track import MotionTrack, Playback
from edgecaps.runtime.drive.motion.reports import Report
from edgecaps.runtime.drive.records import Tick
from edgecaps.runtime.drive.viewpoint import CameraSetup, Viewpoint
from edgecaps.runtime.events import Event, Frame, Header, Motion, Sign
from edgecaps.runtime.predictions import predictions_from_scores
from edgecaps.runtime.recognition.search import Search
from edgecaps.runtime.timing import StageTimes

OUTCOMES = ("right", "too_high", "too_low", "unknown")
FIRST_REPORT_SEED = 10_000
NO_PICTURE = np.zeros((HEIGHT, WIDTH, 3), np.uint8)


class Trip(NamedTuple):
    route: Path
    seed: int
    fps: int
    signs_junctions: bool = True


class SimulatedFlow:
    """It takes the place of `PictureMotion`."""

    latest_pace = None
    has_moved = False
    pan_widths = 0.0

    def add(self, image: np.ndarray, time_s: float) -> None:
        self.has_moved |= self.latest_pace != "standing"

    def pace(self) -> str | None:
        return self.latest_pace


class SimulatedSearch(Search):
    """It takes the place of the networks."""

    signs: Sequence[Sign] = ()

    def signs_in(self, *_: object) -> list[Sign]:
        return list(self.signs)


def as_sign(box: Box, card: ClassifierCard) -> Sign:
    scores = np.full((1, len(card.labels)), 0.02, np.float32)
    scores[0, card.labels.index(box.label)] = box.score
    [prediction] = predictions_from_scores(scores, card)
    mounting = Mounting() if prediction.class_id is None else Mounting(box.zone, box.plate_kind)
    return Sign(box.xyxy, prediction, None, box.detector_score, mounting)


def events_of(
    recogniser: Recogniser, shots: Sequence[Shot], fov_deg: float | None, reports: Sequence[Report]
) -> Iterator[Event]:
    """Observe and take each shot after the reports up to its time, as a pipeline does."""
    card = recogniser.classifier.card
    drive = Drive("DE", fov_deg=fov_deg, recogniser=recogniser)
    search, flow = SimulatedSearch(recogniser), SimulatedFlow()
    viewpoint = Viewpoint(search, CameraSetup(checks_pictures=False, picture_motion=lambda: flow), StageTimes())
    playback = Playback(MotionTrack("simulated", reports), 0.0)
    for number, shot in enumerate(shots):
        header = Header("camera", number, shot.time_s)
        if reports:
            yield from drive.take(Tick(header, reports=tuple(playback.take_until(shot.time_s))))
        if not shot.is_lost:
            flow.latest_pace = shot.pace
            flow.pan_widths = shot.pan_widths
            search.signs = [as_sign(box, card) for box in shot.boxes]
            yield from drive.take(drive.observe(viewpoint, header, Frame(number, NO_PICTURE, 0, shot.time_s)))


def sensor_reports(shots: Sequence[Shot]) -> list[Report]:
    return [Report(shot.time_s, Motion(shot.speed_kmh, shot.yaw_rate_dps)) for shot in shots]


def limits_in(events: Sequence[Event]) -> list[tuple[float, int | str]]:
    return [(event.time_s, event.kmh or event.state) for event in events if isinstance(event, LimitEvent)]


def simulate(trip: Trip) -> tuple[Route, Road, Camera]:
    route = Route(trip.route)
    route.add_reversals(np.random.default_rng([trip.seed, 1]))
    road = Road(route, np.random.default_rng(trip.seed), trip.signs_junctions)
    return route, road, Camera(route, road, trip.fps, np.random.default_rng([trip.seed, trip.fps]))


def totals_of(limits: Sequence[tuple[float, int | str]], route: Route, road: Road) -> dict[str, float]:
    shares = score_limits(limits, road.limits, route.times_s[-1], route.metres_at)
    totals = {outcome: getattr(shares, outcome) * shares.total for outcome in OUTCOMES}
    for change in road.limits:
        cause = "sign" if change in road.limits_at_signs else "turn"
        totals[f"{cause}s"] = totals.get(f"{cause}s", 0) + 1
        totals[f"{cause}s_in_time"] = totals.get(f"{cause}s_in_time", 0) + changes_followed(limits, [change])[1]
    return totals


def lower_true_signs_ignored(events: Sequence[Event], shots: Sequence[Shot]) -> int:
    """Count the places where a limit of our road, below the one in force, was ruled out and no other track counted."""
    posts = {box.xyxy: box.post for shot in shots for box in shot.boxes if box.post is not None and box.post.is_ours}
    in_force, ignored, counted = None, set(), set()
    for event in events:
        if isinstance(event, LimitEvent):
            in_force = event.kmh
        elif isinstance(event, PassedEvent | IgnoredEvent) and (post := posts.get(event.box_xyxy)) is not None:
            if isinstance(event, PassedEvent) or event.reason in ("vanished", "gap"):
                counted.add(post.along_m)
            elif post.label.startswith("speed limit") and int(post.label.split()[-1]) < (in_force or 0):
                ignored.add(post.along_m)
    return len(ignored - counted)


def run_trip(trip: Trip) -> dict[str, dict[str, float]]:
    route, road, camera = simulate(trip)
    shots = camera.shots()
    totals = {}
    with Recogniser.load(finds_signs=False, backend="onnxruntime", threads=1) as recogniser:
        for has_motion in (True, False):
            inputs = (camera.stated_fov_deg, sensor_reports(shots)) if has_motion else (None, [])
            events = list(events_of(recogniser, shots, *inputs))
            limits = limits_in(events)
            totals[f"{trip.fps} fps, {'with' if has_motion else 'without'} motion"] = totals_of(limits, route, road) | {
                "lower_true_signs_ignored": lower_true_signs_ignored(events, shots)
            }
    return totals


def plan_trips(folder: Path, km: float, is_tuning: bool, rates: Sequence[int] = (10, 30)) -> list[Trip]:
    """Drive the routes in turn, each time with other signs, until they add up to that distance at each rate."""
    routes = sorted(folder.glob("*.csv"))[(0 if is_tuning else 1) :: 2]
    lengths_km = {path: Route(path).along_m[-1] / 1000 for path in routes}
    trips = []
    for seed, path in enumerate(itertools.cycle(routes), 0 if is_tuning else FIRST_REPORT_SEED):
        if km <= 0:
            break
        trips += [Trip(path, seed, fps) for fps in rates]
        km -= lengths_km[path]
    return trips


def summarise(results: Iterator[dict[str, dict[str, float]]]) -> dict[str, dict[str, float]]:
    sums = collections.defaultdict(collections.Counter)
    for result in results:
        for row, totals in result.items():
            sums[row].update(totals)
    report = {}
    for row, total in sorted(sums.items()):
        metres = sum(total[outcome] for outcome in OUTCOMES)
        report[row] = {
            "km with a true limit": round(metres / 1000, 1),
            **{outcome: round(total[outcome] / metres, 4) for outcome in OUTCOMES},
            "lower true signs ignored": total["lower_true_signs_ignored"],
            f"changes at signs followed within {GRACE_S:g} s": f"{total['signs_in_time']} of {total['signs']}",
            f"changes at turns followed within {GRACE_S:g} s": f"{total['turns_in_time']} of {total['turns']}",
        }
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--routes", type=Path, required=True)
    parser.add_argument("--km", type=float, default=400, help="at each of 10 and 30 frames a second")
    parser.add_argument("--tuning", action="store_true", help="use the routes and seeds that may guide choices")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--unsigned-junctions", action="store_true", help="put up no sign where a turn ends a limit")
    args = parser.parse_args()
    trips = plan_trips(args.routes, args.km, args.tuning)
    trips = [trip._replace(signs_junctions=not args.unsigned_junctions) for trip in trips]
    with ProcessPoolExecutor(args.jobs) as pool:
        print(json.dumps(summarise(pool.map(run_trip, trips)), indent=1))


if __name__ == "__main__":
    main()
