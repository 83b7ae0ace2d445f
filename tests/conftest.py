import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from edgecaps.core.model.folder import BUILT_IN, COMPANIONS, open_classifier
from edgecaps.runtime import Classifier, Detector, Recogniser
from edgecaps.runtime.recognition.mounting_reader import MountingReader

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def engine_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGECAPS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "engines"


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("EDGECAPS_DATA"):
        pytest.skip("EDGECAPS_DATA does not name a folder with the real data")
    return Path(os.environ["EDGECAPS_DATA"])


@pytest.fixture(scope="session")
def built_in():
    return open_classifier()


@pytest.fixture
def model_copy(tmp_path):
    return Path(shutil.copytree(BUILT_IN, tmp_path / "model", ignore=shutil.ignore_patterns(*COMPANIONS)))


@pytest.fixture(scope="session")
def classifier():
    with Classifier.load(backend="onnxruntime", precision="int8", threads=1) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def detector():
    with Detector.load(backend="onnxruntime", precision="int8", threads=1) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def recogniser(classifier, detector):
    with MountingReader.load(backend="onnxruntime", precision="int8", threads=1) as reader:
        yield Recogniser(classifier, detector, reader)


@pytest.fixture(scope="session")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (driver_path := shutil.which("chromedriver")):
        pytest.skip("chromedriver is not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("google-chrome") or ""
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", "disable-dev-shm-usage", "window-size=1280,760"]
    for flag in flags + (["no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        yield driver
