"""The limit in force over an hour of composed drives, half of them at 10 frames a second and half at 30.

    python benchmarks/drives/drives.py --data DIR [--minutes 60] [--validation] [--compare MINUTES]

DIR holds GTSRB, GTSDB and TT100K. --compare also runs so many minutes of the drives at each rate with a
search of every whole frame, and says how the default search, which is mostly in windows, differs.
"""

import argparse
import collections
import functools
import json
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
from composed_drives import STOP_SHARE, ComposedDrive, Materials, find_materials

from edgecaps.core.model.catalogue import CATALOGUE
from edgecaps.evaluation.drives.score import score_drive
from edgecaps.runtime import Event, FrameResult, Frames, LimitEvent, PassedEvent, Pipeline, Recogniser, SignEvent
from edgecaps.runtime.outputs.history.history import History

DRIVE_S, SIZE = 120, (960, 540)
SHARES = ("limit_right", "limit_wrong", "limit_unknown")
SAME_EVENT_S = 3.0


def events_of(recogniser: Recogniser, drive: ComposedDrive, fps: int, search: str) -> list[Event]:
    """Return all events but the frames' results, of which only the first and the last are kept."""
    events, last = [], []
    for event in Pipeline(Frames(drive.frames(fps), fps), recogniser, search=search):
        if isinstance(event, FrameResult) and event.frame.number:
            last = [event]
        else:
            events.append(event)
    return events + last


def differences(ours: Sequence[Event], full: Sequence[Event], totals: collections.Counter, delays: list[float]) -> None:
    for kind in (SignEvent, PassedEvent, LimitEvent):
        unmatched, wanted = (
            [
                (e.time_s, (e.state, e.kmh) if kind is LimitEvent else e.prediction.label)
                for e in events
                if isinstance(e, kind)
            ]
            for events in (ours, full)
        )
        for time_s, meaning in wanted:
            same = (pair for pair in unmatched if pair[1] == meaning and abs(pair[0] - time_s) < SAME_EVENT_S)
            match = min(same, key=lambda pair: abs(pair[0] - time_s), default=None)
            totals[f"{kind.__name__}: {'same' if match else 'only in the full search'}"] += 1
            if match:
                unmatched.remove(match)
                delays += [match[0] - time_s] if kind is PassedEvent else []
        totals[f"{kind.__name__}: only in the default search"] += len(unmatched)


def run_drive(args: argparse.Namespace, materials: Materials, seed: int) -> tuple[int, dict, dict, list[float]]:
    """Return the frame rate, the score and, if it is compared, the counts of events and each passing's delay."""
    cv2.setNumThreads(1)
    drive, fps, counts, delays = (
        ComposedDrive(materials, seed, DRIVE_S, SIZE, args.stops * STOP_SHARE),
        (30, 10)[seed % 2],
        collections.Counter(),
        [],
    )
    with Recogniser.load(args.model, backend="onnxruntime", precision="int8", threads=1) as recogniser:
        events = events_of(recogniser, drive, fps, "auto")
        if seed // 2 * DRIVE_S < args.compare * 60:
            differences(events, events_of(recogniser, drive, fps, "full"), counts, delays)
    history = History(None, "M1", has_pictures=False, keeps_all=True)
    for event in events:
        history.note(event)
    score = score_drive(history, drive.truth(), {sign.class_id: sign.label for sign in CATALOGUE})
    figures = {name: value for name, value in vars(score).items() if isinstance(value, int | float)}
    return fps, figures, counts, delays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--compare", type=int, default=0, metavar="MINUTES")
    parser.add_argument(
        "--validation", action="store_true", help="use no test set, so that the figures may guide choices"
    )
    parser.add_argument("--stops", type=float, default=1, help="multiplies the number of stops")
    parser.add_argument("--jobs", type=int, default=1, help="how many drives to run at once")
    args = parser.parse_args()
    materials, report = find_materials(args.data, args.validation), {}
    totals, compared, delays = collections.defaultdict(collections.Counter), collections.Counter(), []
    with ProcessPoolExecutor(args.jobs) as pool:
        results = pool.map(functools.partial(run_drive, args, materials), range(args.minutes * 60 // DRIVE_S))
        for fps, score, its_counts, its_delays in results:
            for group in (f"{fps} fps", "all"):
                totals[group].update(score | {share: score[share] * score["limit_seconds"] for share in SHARES})
            compared.update(its_counts)
            delays += its_delays
    for group, total in sorted(totals.items()):
        figures = {**total, "false_per_hour": total["false"] * 3600 / total["seconds"]}
        figures |= {share: total[share] / total["limit_seconds"] for share in SHARES}
        report[group] = {name: round(value, 4) for name, value in figures.items()}
    if delays:
        report["the default search against the full one"] = dict(sorted(compared.items())) | {
            "signs passed within 0.1 s of the same moment": sum(abs(delay) < 0.11 for delay in delays),
            "longest difference_s": round(max(map(abs, delays)), 3),
        }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
