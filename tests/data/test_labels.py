"""The same scenes as each tool writes them, and what is said when a file is wrong."""

import json
from pathlib import Path

import pytest

from edgecaps import evaluate_model
from edgecaps.core.errors import InputError
from edgecaps.data.class_names import ClassNames
from edgecaps.data.labels.base import ImageIndex
from edgecaps.data.scene_crops import labelled_crops
from edgecaps.data.scenes import find_scenes
from tests.support import KEEP_RIGHT, LIMIT_50, STOP, edgecaps, save, scene

SCENES = {"a": [(STOP, 40, 50, 60), (KEEP_RIGHT, 200, 100, 80)], "b.v2": [(LIMIT_50, 100, 20, 48)], "empty": []}
NAMES = {KEEP_RIGHT: "Keep_Right", STOP: "stop", LIMIT_50: "274-50"}
"""Their order is not that of the class ids."""


def write(folder, kind, names=NAMES, part="test"):
    images = folder / {"gt": "", "yolo": f"images/{part}", "coco": part, "voc": "JPEGImages"}[kind]
    files, order = {}, list(names)
    for stem, signs in SCENES.items():
        save(images / f"{stem}.png", scene(signs))
        if kind == "yolo" and signs:
            rows = (
                f"{order.index(n)} {(x + s / 2) / 320} {(y + s / 2) / 240} {s / 320} {s / 240}\n"
                for n, x, y, s in signs
            )
            files[f"labels/{part}/{stem}.txt"] = "".join(rows)
            files["data.yaml"] = f"names: {[names[n] for n in order]}"
        elif kind == "voc":
            corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format
            objects = (
                f"<object><name>{names[n]}</name><bndbox>{corners(x, y, x + s, y + s)}</bndbox></object>"
                for n, x, y, s in signs
            )
            files[f"Annotations/{stem}.xml"] = f"<annotation>{''.join(objects)}</annotation>"
    boxes = [(at, stem, *sign) for at, (stem, signs) in enumerate(SCENES.items()) for sign in signs]
    if kind == "gt":
        files["gt.txt"] = "".join(f"{stem}.ppm;{x};{y};{x + s - 1};{y + s - 1};{n}\n" for _, stem, n, x, y, s in boxes)
    elif kind == "coco":
        coco = {
            "images": [{"id": at, "file_name": f"C:\\old\\{stem}.PNG"} for at, stem in enumerate(SCENES)],
            "categories": [{"id": at + 1, "name": names[n]} for at, n in enumerate(order)],
            "annotations": [
                {"image_id": at, "category_id": order.index(n) + 1, "bbox": [x, y, s, s]} for at, _, n, x, y, s in boxes
            ],
        }
        files[f"{part}/_annotations.coco.json"] = json.dumps(coco)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def signs_in(folder, **options):
    return {one.path.stem: one.signs for one in find_scenes(folder, **options)}


EXPECTED = {stem: {(x, y, x + s, y + s): n for n, x, y, s in signs} for stem, signs in SCENES.items()}


@pytest.mark.parametrize("kind", ["gt", "yolo", "coco", "voc"])
def test_every_format_gives_the_same_scenes_crops_and_figures(tmp_path, kind):
    folder = write(tmp_path / "set", kind)
    assert signs_in(folder) == EXPECTED
    assert sorted(labelled_crops(folder, "train", ClassNames()).classes) == ["keep right", "speed limit 50", "stop"]
    figures = json.loads(edgecaps("eval", "--data", folder, "--json").stdout)
    assert [figures[key] for key in ("images", "signs", "recall", "precision_at_iou50")] == [3, 3, 1, 1]


@pytest.mark.parametrize("kind", ["yolo", "coco"])
def test_each_part_is_kept_apart(tmp_path, kind):
    write(write(tmp_path, kind, part="train"), kind, part="valid")
    for split, part in (("train", "train"), ("test", "valid")):
        assert {one.path.parent.name for one in find_scenes(tmp_path, split=split)} == {part}


def test_yolo_as_other_tools_save_it(tmp_path):
    folder = write(tmp_path / "set", "yolo")
    (folder / "data.yaml").unlink()
    (folder / "classes.txt").write_text("\ufeff" + "\r\n".join(NAMES.values()) + "\r\n\r\n", newline="")
    path = folder / "labels/test/a.txt"
    path.write_text("\r\n" + path.read_text().replace(".", ",").replace(" ", "\t"), newline="")
    (folder / "labels/test/b.v2.txt").write_text("2 0.3125 0.0833 0.4625 0.0833 0.4625 0.2833 0.3125 0.2833\n")
    assert signs_in(folder) == EXPECTED


@pytest.mark.parametrize(("name", "text"), [("n.csv", "Mine\n\nName;Label\nHALT;Stop\n"), ("n.json", '{"halt": 14}')])
def test_unknown_classes_are_counted_and_ignored_until_they_are_named(tmp_path, name, text):
    folder = write(tmp_path / "set", "voc", NAMES | {STOP: "halt"})
    result = edgecaps("eval", "--data", folder, "--json")
    figures = json.loads(result.stdout)
    assert (figures["signs"], figures["ignored"], figures["precision_at_iou50"]) == (
        2,
        1,
        1,
    ) and "halt (1)" in result.stderr
    (tmp_path / name).write_text(text)
    assert signs_in(folder, names=ClassNames.of(None, tmp_path / name)) == EXPECTED


def test_a_name_that_is_a_number_is_not_taken_for_an_id(tmp_path):
    with pytest.raises(InputError, match=r"No class .* --names"):
        find_scenes(write(tmp_path, "yolo", {KEEP_RIGHT: "30", STOP: "50", LIMIT_50: "60"}))


@pytest.mark.parametrize(
    ("kind", "name", "text", "message"),
    [
        ("yolo", "data.yaml", None, "no data.yaml or classes.txt"),
        ("yolo", "data.yaml", "names: [a", "not a YOLO data file"),
        ("yolo", "images/test/a.png", None, "a.txt has no image"),
        ("yolo", "labels/test/a.txt", "1 70 80 60 60", "not pixels"),
        ("yolo", "labels/test/a.txt", "7 .5 .5 .1 .1", "class 7, and there are 3 names"),
        ("yolo", "labels/test/a.txt", "stop .5 .5 .1 .1", "line 1, is not CLASS"),
        ("coco", "test/_annotations.coco.json", '{"images": [{"file_name": "a', "not a COCO file"),
        ("coco", "test/a.png", None, "no image of that name"),
        ("coco", "test/_annotations.coco.json", None, "no YOLO, COCO or Pascal VOC labels"),
        ("voc", "Annotations/a.xml", "<annotation><object>", "a.xml is not a Pascal VOC"),
    ],
)
def test_a_wrong_or_missing_file_is_named(tmp_path, kind, name, text, message):
    path = write(tmp_path / "set", kind) / name
    path.unlink() if text is None else path.write_text(text)
    with pytest.raises(InputError, match=message):
        find_scenes(tmp_path / "set")


def test_sicily_and_belarus_load_as_they_are(data):
    for name, scenes, boxes in (("Sicily", 205, 299), ("Belarus", 724, None)):
        found = find_scenes(data / name)
        assert len(found) == scenes and any(one.signs for one in found) and any(one.ignored for one in found)
        assert boxes in (None, sum(len(one.signs) + len(one.ignored) for one in found))


def pictures(folder, *names):
    for name in names:
        save(folder / name, scene(SCENES["b.v2"]))


def voc(corners=(100, 20, 148, 68), size=""):
    edges = "".join(
        f"<{edge}>{at}</{edge}>" for edge, at in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    )
    return f"<annotation>{size}<object><name>274-50</name><bndbox>{edges}</bndbox></object></annotation>"


def texts(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("kind", ["yolo", "voc"])
def test_parts_that_are_given_as_lists_are_honoured(tmp_path, kind):
    write(tmp_path, kind, part="all")
    if kind == "yolo":
        lists = {"seen.txt": "./images/all/a.png\n", "unseen.txt": "images\\all\\b.v2.png\n"}
        lists["data.yaml"] = f"train: seen.txt\nval: unseen.txt\nnames: {list(NAMES.values())}"
    else:
        lists = {"ImageSets/Main/train.txt": "a\n", "ImageSets/Main/val.txt": "b.v2\n"}
    texts(tmp_path, lists)
    assert (list(signs_in(tmp_path, split="train")), list(signs_in(tmp_path))) == (["a"], ["b.v2"])


@pytest.mark.parametrize("kind", ["yolo", "coco"])
def test_training_images_are_never_scored_in_silence(tmp_path, kind, caplog):
    assert signs_in(write(tmp_path, kind, part="train")) == EXPECTED
    assert "only a train part" in caplog.text


def test_a_place_that_is_named_like_a_part_stays_in_its_own(tmp_path):
    stems = ("train/town/a", "val/town/b", "val/train_station/day/1/morning/c")
    pictures(tmp_path, *(f"{stem}.png" for stem in stems))
    texts(tmp_path, {f"{stem}.xml": voc() for stem in stems})
    assert sorted(signs_in(tmp_path)) == ["b", "c"]


def test_boxes_for_another_size_are_fitted_and_for_another_shape_refused(tmp_path, caplog):
    size = "<size><width>{}</width><height>{}</height></size>".format
    pictures(tmp_path, "a.png")
    texts(tmp_path, {"a.xml": voc((200, 40, 296, 136), size(640, 480))})
    assert signs_in(tmp_path) == {"a": EXPECTED["b.v2"]}
    assert "labelled at another size" in caplog.text
    texts(tmp_path, {"a.xml": voc(size=size(240, 320))})
    with pytest.raises(InputError, match=r"a\.png has the size 320x240, and its labels are for 240x320"):
        find_scenes(tmp_path)


def test_the_masks_of_a_voc_set_are_not_taken_for_its_images(tmp_path):
    pictures(write(tmp_path, "voc"), "SegmentationClass/a.png", "SegmentationObject/a.png")
    assert signs_in(tmp_path) == EXPECTED


def test_coco_with_captions_polygons_and_empty_annotations_loads(tmp_path):
    path = write(tmp_path, "coco") / "test/_annotations.coco.json"
    coco = json.loads(path.read_text())
    coco["annotations"][2] |= {"bbox": [], "segmentation": [[100, 20, 148, 20, 148, 68, 100, 68]]}
    coco["annotations"].append({"image_id": 2, "category_id": 1, "bbox": [0, 0, 0, 0]})
    captions = {"images": coco["images"], "annotations": [{"image_id": 0, "caption": "a road"}]}
    texts(tmp_path, {path: json.dumps(coco), "test/captions.json": json.dumps(captions)})
    assert signs_in(tmp_path) == EXPECTED


def test_frames_of_many_videos_with_one_name_are_each_compared_with_one_image():
    paths = [Path(f"set/video{number}/frame.png") for number in range(3000)]
    index = ImageIndex(paths)
    assert [index.find(path.with_suffix(".xml"), path) for path in paths] == paths


def test_a_bad_image_and_a_box_outside_its_frame_are_named_and_the_rest_is_scored(tmp_path):
    pictures(write(tmp_path, "voc"), "JPEGImages/far.png", "JPEGImages/torn.png")
    texts(tmp_path, {"Annotations/far.xml": voc((400, 20, 448, 68)), "Annotations/torn.xml": voc()})
    torn = tmp_path / "JPEGImages/torn.png"
    torn.write_bytes(torn.read_bytes()[:200])
    result = evaluate_model(data=tmp_path, backend="onnxruntime", threads=1)
    assert (result.scenes, result.recall) == (3, 1)
    assert sorted("far.png" in fault and "lies outside" in fault for fault in result.faults) == [False, True]
    assert any("torn.png" in fault for fault in result.faults)


def test_a_line_break_inside_quotes_does_not_start_a_row(tmp_path):
    folder = write(tmp_path / "set", "voc", NAMES | {STOP: "halt"})
    texts(tmp_path, {"names.csv": 'name,label,note\nhalt,stop,"red,\nwith eight sides"\n'})
    assert signs_in(folder, names=ClassNames.of(None, tmp_path / "names.csv")) == EXPECTED
