"""A folder of clips as one table, and the threshold."""

import csv
import json
import resource
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from edgecaps.core.errors import InputError
from edgecaps.core.image.reading import read_image
from edgecaps.core.model.folder import open_classifier
from edgecaps.runtime.sources.choice import SourceSettings
from edgecaps.runtime.sources.clips import open_sources
from tests.cameras import mjpeg_camera, standing_before
from tests.support import KEEP_RIGHT, NO_ENTRY, STOP, class_folders, crop, edgecaps, records, save, save_video, scene


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for at, class_id in enumerate((STOP, NO_ENTRY, KEEP_RIGHT)):
        save_video(folder / f"{at}.avi", [scene([(class_id, 100, 60, side)]) for side in (36, 42, 48, 55, 63, 72)])
    return folder


def test_a_hundred_clips_give_the_rows_of_each_alone_and_a_broken_one_stops_nothing(clips, tmp_path):
    alone = []
    for at in range(3):
        edgecaps("run", clips / f"{at}.avi", "--csv", tmp_path / "one.csv")
        alone += [row | {"source": None} for row in rows(tmp_path / "one.csv")]
    (folder := tmp_path / "day").mkdir()
    for number in range(100):
        shutil.copy(clips / f"{number % 3}.avi", folder / f"clip{number}.AVI")
    (folder / "clip7.AVI").write_bytes(b"no video")
    result = edgecaps("run", folder, "--csv", tmp_path / "all.csv", "--threads", 2, status=1)
    assert "clip7.AVI is cut short" in result.stderr
    assert rows(tmp_path / "all.csv") == [
        alone[number % 3] | {"source": str(folder / f"clip{number}.AVI")} for number in range(100) if number != 7
    ]


def test_a_thumbnail_is_the_best_crop_and_a_name_stays_text(clips, tmp_path):
    shutil.copy(clips / "0.avi", tmp_path / "=1+1, ä.avi")
    for _ in range(2):
        edgecaps("run", "=1+1, ä.avi", "--csv", "signs.csv", "--thumbnails", "crops", cwd=tmp_path)
    [row], [thumbnail] = rows(tmp_path / "signs.csv"), (tmp_path / "crops").iterdir()
    assert (row["source"], row["label"], row["kmh"], row["time_s"]) == ("'=1+1, ä.avi", "stop", "", "0.200")
    assert tmp_path / Path(row["thumbnail"]) == thumbnail and len(read_image(thumbnail)) >= 76


def test_the_table_is_never_written_over_a_clip_of_the_folder(clips):
    assert "would be overwritten" in edgecaps("run", clips, "--csv", clips / "1.avi", status=1).stderr


def test_a_threshold_applies_in_every_command_and_export_stores_it(clips, tmp_path):
    image, folders = save(tmp_path / "stop.png", crop(STOP)), class_folders(tmp_path / "set", {"stop": STOP}, 1, 2)
    for options, is_accepted in (((), True), (("--threshold", 0.999), False)):
        assert (records(edgecaps("classify", image, "--json", *options).stdout)[0]["class_id"] == STOP) == is_accepted
        assert bool(records(edgecaps("run", clips / "0.avi", "--jsonl", "-", *options).stdout, "sign")) == is_accepted
        assert json.loads(edgecaps("eval", "--data", folders, "--json", *options).stdout)["accepted"] == is_accepted
    for options in (("--threshold", 0.8), ()):
        edgecaps("export", "--no-engines", "-o", tmp_path / "model", *options)
        assert open_classifier(tmp_path / "model").card.threshold == 0.8


def test_files_that_are_not_taken_for_clips_are_named(clips, tmp_path, caplog):
    shutil.copy(clips / "0.avi", tmp_path / "front.avi")
    shutil.copy(clips / "1.avi", tmp_path / "round.insv")
    with ExitStack() as stack:
        assert len(open_sources([tmp_path], SourceSettings(), stack)) == 1
    assert "round.insv" in caplog.text


def test_too_many_cameras_are_refused_before_any_is_opened():
    with mjpeg_camera(standing_before(STOP)) as camera, ExitStack() as stack:
        with pytest.raises(InputError, match="40 cameras, over the limit of 16"):
            open_sources([f"{camera.url}{number}" for number in range(40)], SourceSettings(), stack)
        assert camera.connections == 0


def test_finished_clips_hold_no_file_or_thread(clips, tmp_path):
    (folder := tmp_path / "day").mkdir()
    for number in range(60):
        shutil.copy(clips / "0.avi", folder / f"{number}.avi")

    def allow_few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    edgecaps("run", folder, "--threads", 1, "--save", tmp_path / "out/seen.mp4", preexec_fn=allow_few_files)
    assert len(list((tmp_path / "out").glob("*.mp4"))) == 60
