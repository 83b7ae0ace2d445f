"""The script that made the shipped models, on a few drawn pictures."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import ImageFont

from edgecaps.core.model.folder import COMPANIONS, open_folder
from edgecaps.synthetic.subjects.places import TOWN_BOARDS
from tests.support import STOP, class_folders, save, scene

RECIPES = Path(__file__).parents[2] / "recipes"
RED_RING = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="100" height="100">'
    '<circle cx="50" cy="50" r="44" fill="white" stroke="red" stroke-width="12"/></svg>'
)
VOC = (
    "<annotation><filename>0.png</filename><object><name>stop</name>"
    "<bndbox><xmin>41</xmin><ymin>41</ymin><xmax>90</xmax><ymax>90</ymax></bndbox></object></annotation>"
)


def tiny_data(root):
    class_folders(root / "GTSRB", {n: n for n in range(43)}, tracks=2, frames=1)
    rows = []
    for number in range(240, 250):
        save(root / f"GTSDB/{number:05d}.png", scene([(number % 9, 20 * (number % 10), 60, 50)]))
        rows.append(f"{number:05d}.png;{20 * (number % 10)};60;{20 * (number % 10) + 49};109;{number % 9}\n")
    (root / "GTSDB/gt.txt").write_text("".join(rows))
    save(root / "Belarus/0.png", scene([(STOP, 40, 40, 50)]))
    (root / "Belarus/0.xml").write_text(VOC)
    for number in (4, 5):
        save(root / f"Lettering/00{number}.png", scene([]))
    save(root / "Night/train/1.png", scene([]) // 4)
    (root / "StVO").mkdir()
    (root / "StVO/250.svg").write_text(RED_RING)
    (root / "fonts/plain").mkdir(parents=True)
    (root / "fonts/plain/plain.ttf").write_bytes(ImageFont.load_default(20).font_bytes)
    return root


def test_it_makes_all_three_networks_and_resumes_without_training_again(tmp_path):
    # Its tables of labels are for the real scenes.
    recipes = shutil.copytree(RECIPES, tmp_path / "recipes")
    (recipes / "gtsdb-mountings.csv").write_text("file;x;y;mounting\n00240;25;85;zone\n")
    command = ["bash", recipes / "shipped.sh", tiny_data(tmp_path / "data"), tmp_path / "out", "1"]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    first, again = (subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2))
    assert (first.returncode, again.returncode) == (0, 0), first.stderr + again.stderr
    assert (first.stderr.count("Training "), again.stderr.count("Training ")) == (6, 0)
    assert [path.name for path in (tmp_path / "out/lettering").iterdir()] == ["004.png"]
    folders = [open_folder(tmp_path / "out/model" / name) for name in ("", *COMPANIONS)]
    assert all(folder.has("calibration.json") for folder in folders)
    assert all(folder.card.training["note"].startswith("recipes/shipped.sh at ") for folder in folders)
    assert (len(folders[0].card.labels), folders[0].card.town_boards) == (75, TOWN_BOARDS)
