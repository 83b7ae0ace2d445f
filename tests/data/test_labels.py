"""The same scenes as each tool writes them, and what is said when a file is wrong."""

import json

import pytest

from edgecaps.core.errors import InputError
from edgecaps.data.class_names import ClassNames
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


def test_the_page_for_scenes_shows_misses_and_false_alarms_on_a_phone(tmp_path, browser):
    folder = write(tmp_path / "set", "voc", NAMES | {STOP: "no entry"})
    edgecaps("eval", "--data", folder, "--html", tmp_path / "page.html")
    metrics = {"width": 390, "height": 720, "deviceScaleFactor": 2, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get((tmp_path / "page.html").as_uri())
    assert [caption.text.split("\n")[0] for caption in browser.find_elements("tag name", "figcaption")] == [
        "no entry",
        "stop",
    ]
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
