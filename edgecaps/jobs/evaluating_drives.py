"""The part of `evaluate_model` that scores a drive: from its recordings, or from the log of a run."""

from pathlib import Path

from rich.progress import Progress

from edgecaps.core.errors import InputError
from edgecaps.core.files.overwriting import is_own_output
from edgecaps.core.model.cards import ClassifierCard
from edgecaps.evaluation.drives.score import DriveScore, score_drive
from edgecaps.evaluation.drives.truth import Truth, read_truth
from edgecaps.runtime import FrameResult, Pipeline, read_log
from edgecaps.runtime.drive.motion.recorded.track import MotionTrack
from edgecaps.runtime.outputs.history.history import History
from edgecaps.runtime.outputs.history.itinerary import Sample
from edgecaps.runtime.sources.video.recording_time import recording_time


def is_a_log(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() == ".jsonl" or is_own_output(path, "run log"))


def score_recordings(pipeline: Pipeline, table: Path, page: Path | None, bars: Progress) -> DriveScore:
    card, rules = pipeline.recogniser.classifier.card, pipeline.rules
    truth = read_truth(table, card, rules.unit).from_date(pipeline.sources[0].recorded_s, table)
    history = History(rules.name, rules.vehicle, has_pictures=page is not None, keeps_all=True)
    bar = bars.add_task("Frames", total=None)
    for event in pipeline:
        history.note(event)
        if isinstance(event, FrameResult):
            bars.advance(bar)
    classifier = pipeline.recogniser.classifier
    return _score(history, truth, card, None, page, f"{classifier.folder.path}, {classifier.backend}")


def score_log(
    log: Path, table: Path, card: ClassifierCard, motion: Path | None, offset_s: float, page: Path | None
) -> DriveScore:
    """The log has its own country and class. `motion` takes the place of the speeds in its `frame` lines."""
    history = _history_of(log)
    if not history.drives or not history.drives[0].changes:
        raise InputError(f"{log} holds no drive. Give the log of a run on a video, a bag or a camera.")
    drive = history.drives[0]
    began_s = drive.began_unix_s or recording_time("", Path(drive.clips[0].source))
    truth = read_truth(table, card, drive.changes[0].line.get("unit", "km/h")).from_date(began_s, table)
    speeds = None
    if motion is not None:
        track = MotionTrack.read(motion)
        start_s = track.time_at_start(str(log), began_s, offset_s)
        speeds = [Sample(one.time_s - start_s, one.motion.speed_kmh, None) for one in track.reports if one.motion]
    return _score(history, truth, card, speeds, page, f"the log {log}")


def _history_of(log: Path) -> History:
    history = History(None, "M1", has_pictures=False, keeps_all=True)
    starts = 0
    for line in read_log(log):
        if line["type"] == "run":
            history.country, history.vehicle = line["country"], line["vehicle"]
        elif "time_s" in line and "path" not in line:
            history.note_line(line)
        starts += line["type"] == "limit" and line["cause"] == "start"
        if starts > 1:
            raise InputError(f"{log} holds several drives. Score each clip's own log, or run them with --one-drive.")
    return history


def _score(
    history: History, truth: Truth, card: ClassifierCard, speeds: list[Sample] | None, page: Path | None, origin: str
) -> DriveScore:
    score = score_drive(history, truth, dict(zip(card.class_ids, card.labels, strict=True)), speeds)
    if page is not None:
        from edgecaps.reports.drive_page import write_drive_page

        write_drive_page(page, history, origin, truth=truth, score=score)
    return score
