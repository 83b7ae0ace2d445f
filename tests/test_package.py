"""What the package declares, and what its docs tell users to type."""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import pytest
import typer.main
from packaging.requirements import Requirement

from edgecaps.cli.main import app
from edgecaps.runtime import json_schema
from edgecaps.runtime.drive.limit.rules import countries

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_on_a_jetson_pip_leaves_opencv_tensorrt_and_numpy_1_alone():
    jetson = {"platform_release": "5.15.148-tegra", "extra": "gpu"}
    wanted = {
        r.name: r for r in map(Requirement, metadata.requires("edgecaps")) if not r.marker or r.marker.evaluate(jetson)
    }
    assert not [name for name in wanted if re.match("opencv|tensorrt|torch", name)]
    assert ("1.26.4" in wanted["numpy"].specifier, "2.0" in wanted["numpy"].specifier) == (True, False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_options_and_links_exist(page):
    commands, text = typer.main.get_command(app).commands, page.read_text().replace("\\\n", "")
    for name, rest in re.findall(r"(?:^|[`/=])edgecaps (\w+)([^`|>#\n]*)", text, re.MULTILINE):
        known = {
            option for parameter in commands[name].params for option in (*parameter.opts, *parameter.secondary_opts)
        }
        assert {word for word in shlex.split(rest) if re.match(r"--?[a-z]", word)} <= known | {"--help"}, (name, rest)
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_every_option_is_explained_by_its_help():
    commands = typer.main.get_command(app).commands
    assert [(name, one.name) for name, command in commands.items() for one in command.params if not one.help] == []


def test_the_manual_lists_every_country():
    assert " ".join(countries()) in (ROOT / "docs/countries.md").read_text()


def test_the_published_schema_is_the_one_that_the_events_generate():
    assert json.loads((ROOT / "docs/run-log.schema.json").read_text()) == json_schema()


def test_the_checkout_runs_without_being_installed(tmp_path):
    """Without site's .pth files, only the dependencies can be found."""
    environment = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    command = [sys.executable, "-S", "-m", "edgecaps", "run", "--demo", "--max-frames", "60"]
    assert "speed limit 50" in subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    assert subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True).returncode != 0
