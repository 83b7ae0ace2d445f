"""The commands and the Python code of the README and the manual, run in the order of each page on drawn files."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from edgecaps.synthetic.demo.drive import DrawnDrive, Post
from tests.cameras import free_port, mjpeg_camera, standing_before
from tests.drive.test_gps import gpx, northwards
from tests.support import GIVE_WAY, LIMIT_50, STOP, class_folders, crop, edgecaps, save, save_video, scene
from tests.test_interface import NETWORK
from tests.video.test_bags import write_bag

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_MORE = ("run ros:/", "csi:", "edgecaps download", "--artwork")
"""ROS 2, a Jetson's camera, the internet, or the real artwork. `test_package` still checks these commands' options."""
SHORTENINGS = {
    "run": ["--max-frames", 3],
    "bench": ["--seconds", 0.001, "--batch", 1, "--precision", "int8"],
    "train": ["--epochs", 1],
    "export": ["--no-engines"],
    "paper": ["--width", 0.03, "--epochs", 1, "--seeds", 1],
}
"""Each is added to its command, and takes the place of any such option before it."""
CAR_DBC = """VERSION ""
BO_ 180 SPEED: 8 XXX
 SG_ SPEED : 0|16@1+ (0.01,0) [0|250] "km/h" XXX
BO_ 36 KINEMATICS: 8 XXX
 SG_ YAW_RATE : 0|16@1- (0.1,0) [-100|100] "deg/s" XXX
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    ours = [line for line in lines if line.startswith("edgecaps ") and not any(word in line for word in NEEDS_MORE)]
    return [shlex.split(line, comments=True)[1:] for line in ours]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    save(folder / "sign.png", crop(STOP))
    save(folder / "road.png", scene([(STOP, 100, 60, 70)]))
    drive = DrawnDrive([Post("speed limit 70", 15, 3)])
    (folder / "clips").mkdir()
    video = save_video(folder / "drive.mp4", [drive.frame(n) for n in range(0, 45, 3)])
    shutil.copy(video, folder / "clips/20260504_140000.mp4")
    write_bag(folder / "drive.bag")
    class_folders(folder / "my-crops", {"stop": STOP, "give way": GIVE_WAY}, tracks=10)
    for seed, part in enumerate(("train", "test")):
        class_folders(folder / "GTSRB" / part, {n: n for n in (LIMIT_50, GIVE_WAY, STOP)}, tracks=6, seed=seed)
    for name in ("GTSDB", "my-scenes"):
        for number in range(10):
            save(folder / name / f"{number:05d}.png", scene([(STOP, 30 + 10 * number, 40, 40)]))
        rows = (f"{number:05d}.png;{30 + 10 * number};40;{69 + 10 * number};79;{STOP}\n" for number in range(10))
        (folder / name / "gt.txt").write_text("".join(rows))
    onnx.save(onnx.parser.parse_model(NETWORK), folder / "network.onnx")
    texts = {
        "labels.txt": "stop\ngive way\n",
        "boxes.csv": "frame,x1,y1,x2,y2\n0,412,96,460,144\n",
        "motion.csv": "time_s,speed_kmh\n0,43\n1,43\n2,43\n",
        "truth.csv": "time_s,sign,limit\n1.25,speed limit 70,70\n",
        "rules.json": blocks(ROOT / "docs/countries.md", "json")[0],
        "car.dbc": CAR_DBC,
        "clips/20260504_140000.gpx": gpx(northwards(5)),
        "day.gpx": gpx(northwards(5)),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(page, files, tmp_path):
    folder = shutil.copytree(files, tmp_path / "work")
    with mjpeg_camera(standing_before(STOP)) as camera:
        for words in commands(page):
            line = shlex.join(words).replace("--camera 0", camera.url).replace("socketcan:can0", "virtual:0")
            line = line.replace("/camera/image_raw", "/raw").replace("/odom", "/twist")
            line = line.replace("--view", f"--view-address 127.0.0.1:{free_port()}")
            edgecaps(*shlex.split(line), *SHORTENINGS.get(words[0], ()), cwd=folder)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_code_runs(page, files, tmp_path):
    folder = shutil.copytree(files, tmp_path / "work")
    for code in blocks(page, "python"):
        assert "stop" in subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
