import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecaps.core.errors import InputError
from edgecaps.core.model.catalogue import GTSRB
from edgecaps.data.crop_sets import CropSet, NoLabelsError, find_crops
from edgecaps.data.sampling import balanced, validation_mask
from edgecaps.data.scenes import Scene, hold_out
from edgecaps.evaluation.crops import evaluate_crops
from tests.support import class_folders, crop, edgecaps, save

GTSRB_LABELS = tuple(sign.label for sign in GTSRB)

SHOWN = (14, 2, 38, 2, 10, 17)
LABELLED = (14, 2, 38, 2, 10, 13)


def official(root, images="GTSRB/Final_Test/Images", table="GT-final_test.csv"):
    for number, class_id in enumerate(SHOWN):
        save(root / images / f"{number:05d}.ppm", crop(class_id))
    (root / images / "GT-final_test.test.csv").write_text("Filename;Width\n")
    (root / images / ".DS_Store").touch()
    if table:
        (root / table).write_text(
            "Filename;Width;ClassId\n" + "".join(f"{n:05d}.ppm;64;{c}\n" for n, c in enumerate(LABELLED))
        )


def kaggle(root):
    for number, class_id in enumerate(SHOWN):
        save(root / f"Test/{number:05d}.png", crop(class_id))
    save(root / "Meta/0.png", crop(0))
    (root / "Test.csv").write_text(
        "Width,ClassId,Path\n" + "".join(f"64,{c},Test/{n:05d}.png\n" for n, c in enumerate(LABELLED))
    )


def folders(root, name):
    for number, (shown, labelled) in enumerate(zip(SHOWN, LABELLED, strict=True)):
        save(root / name(labelled) / f"{number}.PNG", crop(shown))


LAYOUTS = {
    "labels beside GTSRB": official,
    "labels in GTSRB": lambda root: official(root, table="GTSRB/GT-final_test.csv"),
    "labels in Final_Test": lambda root: official(root, table="GTSRB/Final_Test/GT-final_test.csv"),
    "labels in Images": lambda root: official(root, table="GTSRB/Final_Test/Images/GT-final_test.csv"),
    "torchvision": lambda root: official(root, "gtsrb/GTSRB/Final_Test/Images", "gtsrb/GT-final_test.csv"),
    "kaggle": kaggle,
    "numbered folders": lambda root: folders(root / "test", str),
    "padded folders": lambda root: folders(root, "{:05d}".format),
    "named folders": lambda root: folders(root, lambda n: GTSRB_LABELS[n].title().replace(" ", "_")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_result(tmp_path, classifier, layout):
    LAYOUTS[layout](tmp_path)
    crops = find_crops(tmp_path, "test")
    summary = evaluate_crops(classifier, crops).as_json()
    assert (summary["images"], summary["top1"]) == (6, 5 / 6)
    assert {row["class_id"]: row["top1"] for row in summary["classes"]} == {2: 1, 10: 1, 13: 0, 14: 1, 38: 1}
    assert find_crops(crops.folder, "test").classes == crops.classes


def test_kaggles_training_set_keeps_its_tracks(tmp_path):
    names = [f"Train/{c}/{c:05d}_{track:05d}_{frame:05d}.png" for c in (2, 10) for track in (0, 1) for frame in (0, 1)]
    for name in names:
        save(tmp_path / name, crop(2))
    (tmp_path / "Train.csv").write_text("ClassId,Path\n" + "".join(f"{name.split('/')[1]},{name}\n" for name in names))
    crops = find_crops(tmp_path, "train")
    assert (crops.classes, crops.tracks()) == ([2] * 4 + [10] * 4, ["00000", "00000", "00001", "00001"] * 2)


def test_a_test_set_without_labels_is_refused(tmp_path):
    official(tmp_path, table=None)
    with pytest.raises(NoLabelsError, match=r"GT-final_test\.csv"):
        find_crops(tmp_path, "test")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("00003.ppm", "00093.ppm"), "line 5 names 00093.ppm"),
        (lambda text: text.replace("00005.ppm;64;13\n", ""), "no label for 1 of the images"),
        (lambda text: text + "00000.ppm;64;3\n", "a second, different class"),
    ],
)
def test_a_table_that_does_not_fit_its_images_is_refused(tmp_path, edit, message):
    official(tmp_path)
    table = tmp_path / "GT-final_test.csv"
    table.write_text(edit(table.read_text()))
    with pytest.raises(InputError, match=message):
        find_crops(tmp_path, "test")


def test_eval_does_not_quietly_use_a_training_set(tmp_path):
    class_folders(tmp_path / "train", {1: 1}, 1, 1)
    with pytest.raises(InputError, match="has train but no test set"):
        find_crops(tmp_path, "test")


def test_other_classes_than_the_models_are_refused(tmp_path):
    official(tmp_path / "a")
    with pytest.raises(InputError, match="classes that this model does not"):
        find_crops(tmp_path / "a", "test").indices(range(62), list(map(str, range(62))))
    class_folders(tmp_path / "b", {2: 2, 61: 1}, 1, 1)
    assert "does not: 61" in edgecaps("eval", "--data", tmp_path / "b", status=1).stderr


def test_numbered_folders_sort_as_numbers_and_keep_their_ids(tmp_path):
    crops = find_crops(class_folders(tmp_path, {100: 1, 2: 2, 10: 3}, 1, 1), "train")
    assert crops.class_table() == ((2, 10, 100), ("2", "10", "100"))
    assert crops.indices((1, 2, 10, 50, 100), ("1", "2", "10", "50", "100")) == [1, 2, 4]


def test_a_class_called_train_is_a_class_and_a_folder_near_gtsrb_is_not_gtsrb(tmp_path):
    named = find_crops(class_folders(tmp_path / "named", {"train": 1, "stop": 14}, 1, 1), "train")
    assert named.class_table()[1] == ("stop", "train")
    assert find_crops(class_folders(tmp_path / "gtsrb/mine", {0: 1, 1: 2}, 1, 1), "train").class_table()[1] == (
        "0",
        "1",
    )


def test_the_smaller_gtsrb_is_named():
    assert "not the final 39,209" in CropSet(Path(), [Path()] * 26640, [0] * 26640, True).description


def test_eval_reports_a_bad_image_and_counts_the_rest(tmp_path):
    official(tmp_path)
    (tmp_path / "GTSRB/Final_Test/Images/00001.ppm").write_bytes(b"P6 junk")
    result = edgecaps("eval", "--data", tmp_path, "--json", "--precision", "fp16", status=1)
    summary = json.loads(result.stdout)
    assert [summary[key] for key in ("images", "top1", "unreadable", "precision")] == [5, 0.8, 1, "fp16"]
    assert "00001.ppm" in result.stderr


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5))
def test_validation_takes_whole_tracks_and_leaves_every_class_some(tracks):
    items = [
        (c, track, Path(f"{track:05d}_{n:05d}.ppm"))
        for c, count in enumerate(tracks)
        for track in range(count)
        for n in range(3)
    ]
    mask = validation_mask(CropSet(Path(), [item[2] for item in items], [item[0] for item in items], False))
    held, kept = ({item[:2] for item, out in zip(items, mask, strict=True) if out == side} for side in (True, False))
    assert not held & kept
    assert {c for c, _ in kept} == set(range(len(tracks)))
    assert {c for c, _ in held} == {c for c, count in enumerate(tracks) if count > 1}


def test_a_balanced_sample_favours_no_class():
    classes = np.repeat([0, 1, 2], [500, 20, 3])
    assert np.bincount(classes[balanced(classes, 23)]).tolist() == [10, 10, 3]


def test_gtsrb_is_known_by_what_it_holds_and_not_by_its_name(tmp_path):
    assert find_crops(class_folders(tmp_path / "signs", {n: n for n in range(43)}, 1, 1), "train").is_gtsrb
    assert not find_crops(class_folders(tmp_path / "GTSRB", {0: 14, 1: 13}, 1, 1), "train").is_gtsrb


def test_a_burst_of_one_sign_is_held_out_whole_or_not_at_all(tmp_path):
    rng = np.random.default_rng(0)
    for burst in range(12):
        picture = cv2.resize(rng.integers(0, 256, (3, 3, 3), np.uint8), (48, 48))
        for shot in range(5):
            noisy = picture[shot % 2 :] * rng.uniform(0.97, 1) + rng.normal(0, 2, picture[shot % 2 :].shape)
            save(tmp_path / f"stop/IMG_{5 * burst + shot}.png", noisy.clip(0, 255).astype(np.uint8))
    crops = find_crops(tmp_path, "train")
    assert sorted(validation_mask(crops).reshape(12, 5).sum(1).tolist()) == [0] * 11 + [5]
    held_out = hold_out([Scene(path) for path in crops.paths])[1]
    assert [scene.path.stem for scene in held_out] == [f"IMG_{number}" for number in range(45, 50)]
