"""The ways to install the project."""

import csv
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from qa_lib.study.command import ORDER

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIREMENTS = {
    *PROJECT["dependencies"],
    *(each for extra in PROJECT["optional-dependencies"].values() for each in extra),
}
CONDA_NAMES = {"pytorch": "torch", "matplotlib-base": "matplotlib", "python-build": "build"}


def name(requirement):
    return re.match(r"[\w-]+", requirement)[0]


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def test_environment_yml_is_in_step_with_pyproject():
    *conda, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    listed = {
        each.replace(name(each), CONDA_NAMES.get(name(each), name(each))) for each in conda + pip["pip"]
    }
    assert {each for each in listed if name(each) not in ("python", "pip", "--editable")} == REQUIREMENTS


def test_every_requirement_is_pinned_without_an_address():
    pins = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    assert all(re.fullmatch(r"[\w-]+==[\d.]+", pin) for pin in pins)
    assert set(map(name, REQUIREMENTS)) <= set(map(name, pins))


@pytest.mark.slow
def test_a_wheel_and_a_git_address_run_the_demo_outside_the_checkout(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    for number, source in enumerate([next(tmp_path.glob("*.whl")), f"git+{ROOT.as_uri()}"]):
        (folder := tmp_path / str(number)).mkdir()
        run(programs / "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", source)
        run(programs / "qa-study", cwd=folder)
        run(programs / "qa-study", "--copy", "mine", cwd=folder)
        with (folder / "out" / "results.csv").open() as file:
            assert sum(row["kind"] == "trained" for row in csv.DictReader(file)) >= 15
        assert len(list(folder.glob("out/*.html"))) == len(list(folder.glob("mine/*.ipynb"))) == len(ORDER)
        run(programs / "pip", "uninstall", "--quiet", "--yes", "qa-study")


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("QA_CONDA"), reason="needs micromamba, mamba or conda, in QA_CONDA")
def test_the_conda_environment_passes_the_tests(tmp_path):
    conda, prefix = os.environ["QA_CONDA"], tmp_path / "env"
    run(
        conda,
        "env",
        "create",
        "--quiet",
        "--yes",
        "--prefix",
        prefix,
        "--file",
        ROOT / "environment.yml",
        cwd=ROOT,
    )
    tests = subprocess.run([conda, "run", "--prefix", prefix, "python", "-m", "pytest", "-q"], cwd=ROOT)
    assert tests.returncode == 0
