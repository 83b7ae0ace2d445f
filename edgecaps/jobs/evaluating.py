"""`evaluate_model`"""

import collections
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rich.progress import Progress

from edgecaps.core.arguments import Count, checks_arguments
from edgecaps.core.errors import InputError
from edgecaps.core.files.overwriting import refuse_foreign_file, refuse_overwriting
from edgecaps.core.model.cards import DetectorCard
from edgecaps.core.model.folder import open_classifier, open_folder
from edgecaps.data.class_names import ClassNames
from edgecaps.data.scene_crops import labelled_crops
from edgecaps.data.scenes import find_scenes, holds_scenes
from edgecaps.evaluation.comparison import Comparison, compare_on_crops, compare_on_scenes
from edgecaps.evaluation.crops import CropResults, evaluate_crops
from edgecaps.evaluation.drives.score import DriveScore
from edgecaps.evaluation.matching import detector_card
from edgecaps.evaluation.scenes import SceneResult, evaluate_scenes
from edgecaps.jobs.evaluating_drives import is_a_log, score_log, score_recordings
from edgecaps.jobs.shared import ProgressChoice, as_path, named_model, progress_for
from edgecaps.runtime import Pipeline, Recogniser
from edgecaps.runtime.backends.choice import PrecisionChoice
from edgecaps.runtime.recognition.recogniser import least_joint_score
from edgecaps.runtime.sources.choice import SourceSettings, is_camera
from edgecaps.runtime.sources.clips import open_sources

_Folder = Path | str | None


@checks_arguments
def evaluate_model(
    model: Path | str | None = None,
    data: Path | str | None = None,
    *,
    against: Path | str | None = None,
    names: Path | str | None = None,
    crops: bool = False,
    scene_range: str | None = None,
    drive: Path | str | None = None,
    truth: Path | str | None = None,
    motion: Path | str | None = None,
    motion_offset_s: float = 0.0,
    map_limit: str | None = None,
    topic: str | None = None,
    country: Path | str | None = None,
    vehicle: str = "M1",
    fov_deg: float | None = None,
    html: Path | str | None = None,
    detector: Path | str | None = None,
    threshold: float | None = None,
    backend: str = "auto",
    precision: PrecisionChoice = "auto",
    threads: Count | None = None,
    progress: ProgressChoice = False,
) -> CropResults | SceneResult | Comparison | DriveScore:
    """Measure accuracy on labelled crops, on road scenes, or on a whole drive.

    Each result has `in_words()`, `as_json()`, and `faults`, which names what could not be used.

    Args:
        model, detector, threshold, backend, precision, threads: As `Recogniser.load` takes them.
        data: A folder for each class, or scenes in YOLO, COCO, Pascal VOC or with a gt.txt. Its test part is used.
        against: An older model's folder, or "builtin", to compare with on `data`. It keeps its own threshold.
        names: A table of name and label, for your own class names.
        crops: On scenes, whether to classify the labelled boxes alone.
        scene_range: Only the scenes with these numbers, such as "500-599".
        drive, truth: In place of `data`, a video, a folder of clips, a bag or a run's log, and its table of truth.
        motion, motion_offset_s, map_limit, topic: As `Pipeline.open` takes them. Motion adds the regulation's verdict.
        country, vehicle, fov_deg: As `Drive` takes them.
        html: A page to write, which explains each mistake.
        progress: True for bars on stderr, or a function that takes a step's name, its count and its total.

    Raises:
        InputError: If the data cannot be used, or has classes that the model lacks.
        ModelError, BackendError: As `Recogniser.load` raises them.

    Examples:
        >>> edgecaps.evaluate_model(data="crops", precision="int8").top1 > 0.9
        True
    """
    page = as_path(html)
    load = partial(Recogniser.load, backend=backend, precision=precision, threads=threads, threshold=threshold)
    refuse_overwriting([page], inputs=[data, names, model, against, detector, drive, truth, motion, country])
    refuse_foreign_file(page, "page")
    if drive is not None and truth is not None and not (data or scene_range or names or crops or against):
        if is_camera(drive):
            raise InputError("--drive takes a recording or a log. Record the camera first, with run --jsonl.")
        if is_a_log(Path(drive)):
            if country or fov_deg or detector or threshold or topic or map_limit or vehicle != "M1":
                raise InputError(f"{drive} is scored as its run went. Give it only --truth, and perhaps --motion.")
            card = open_classifier(model).card
            return score_log(Path(drive), Path(truth), card, as_path(motion), motion_offset_s, page)
        with ExitStack() as stack:
            sources = open_sources([drive], SourceSettings(threads=threads, topic=topic), stack)
            if not (clips := [source for source in sources if not source.stills]):
                raise InputError("--drive takes a video, a folder of clips, a bag or a log. Use --data for images.")
            pipeline = Pipeline(
                clips,
                stack.enter_context(load(model, detector=detector)),
                country=country,
                vehicle=vehicle,
                fov_deg=fov_deg,
                motion=motion,
                motion_offset_s=motion_offset_s,
                map_limit=map_limit,
                one_drive=len(clips) > 1,
            )
            stack.enter_context(pipeline)
            return score_recordings(pipeline, Path(truth), page, stack.enter_context(progress_for(progress)))
    if data is None or drive or truth or country or motion or fov_deg or map_limit or topic:
        raise InputError(
            "Give either --data and perhaps --against, or --drive with --truth and perhaps --country and --motion."
        )
    data = Path(data)
    has_scenes = holds_scenes(data)
    finds_signs = has_scenes and not crops
    if (scene_range and not has_scenes) or (detector and not finds_signs):
        raise InputError(
            f"--scene-range and --detector are for road scenes, and {data} is read as crops. Leave them out."
        )
    model, detector = _networks(model, detector, finds_signs)
    with load(model, detector=detector, finds_signs=finds_signs) as recogniser, progress_for(progress) as bars:
        class_names = ClassNames.of(recogniser.classifier.card, as_path(names))
        if against is None:
            return (_scenes if finds_signs else _crops)(recogniser, data, class_names, scene_range, page, bars)
        old_model, old_detector = _networks(named_model(against), None, finds_signs)
        with load(old_model, detector=old_detector, finds_signs=finds_signs, threshold=None) as old:
            return _compare(recogniser, old, data, class_names, scene_range, page, bars)


def _networks(model: Path | str | None, detector: Path | str | None, finds_signs: bool) -> tuple[_Folder, _Folder]:
    """Return the folders of the classifier and the detector. A detector as the model goes with our classifier."""
    if finds_signs and detector is None and isinstance(open_folder(model).card, DetectorCard):
        return None, model
    return model, detector


def _compare(
    new: Recogniser, old: Recogniser, data: Path, names: ClassNames, span: str | None, page: Path | None, bars: Progress
) -> Comparison:
    faults: list[str] = []
    origins: Mapping[Path, str] = {}
    if new.detector is None:
        crops = labelled_crops(data, "test", names, span, faults)
        origins = crops.origins
        advance = partial(bars.advance, bars.add_task("Images", total=len(crops.paths)))
        comparison = compare_on_crops(new.classifier, old.classifier, crops, advance)
    else:
        scenes = find_scenes(data, span, names=names, faults=faults)
        advance = partial(bars.advance, bars.add_task("Scenes", total=len(scenes)))
        comparison = compare_on_scenes(new, old, scenes, advance)
    comparison.faults += faults
    if page is not None:
        from edgecaps.reports.comparison_page import write_comparison_page

        subject = f"New: {_described(new)}. Old: {_described(old)}. On {data}"
        write_comparison_page(page, comparison, subject, origins)
    return comparison


def _subject(recogniser: Recogniser, data: Path) -> str:
    return f"The model {_described(recogniser)}, on {data}"


def _described(recogniser: Recogniser) -> str:
    classifier, detector = recogniser.classifier, recogniser.detector
    with_detector = "" if detector is None else f" and the detector {detector.folder.path}"
    return f"{classifier.folder.path}{with_detector}, with {classifier.backend}"


def _scenes(
    recogniser: Recogniser, data: Path, names: ClassNames, span: str | None, page: Path | None, bars: Progress
) -> SceneResult:
    faults: list[str] = []
    scenes = find_scenes(data, span, names=names, faults=faults)
    result = evaluate_scenes(recogniser, scenes, partial(bars.advance, bars.add_task("Scenes", total=len(scenes))))
    result.faults += faults
    if page is not None:
        from edgecaps.reports.scenes_page import write_scenes_page

        ignored = collections.Counter(name for scene in scenes for name in scene.ignored_names)
        joint_threshold = least_joint_score(detector_card(recogniser), recogniser.classifier.card.leniency)
        write_scenes_page(page, result, _subject(recogniser, data), dict(ignored.most_common()), joint_threshold)
    return result


def _crops(
    recogniser: Recogniser, data: Path, names: ClassNames, span: str | None, page: Path | None, bars: Progress
) -> CropResults:
    faults: list[str] = []
    crops = labelled_crops(data, "test", names, span, faults)
    bar = bars.add_task("Images", total=len(crops.paths))
    results = evaluate_crops(recogniser.classifier, crops, partial(bars.advance, bar))
    results.faults.extend(faults)
    if page is not None:
        from edgecaps.reports.errors_page import write_errors_page

        write_errors_page(page, results, _subject(recogniser, data))
    return results
