"""The ways to install the project."""

import ast
import csv
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from qa_lib.study.command import ORDER
from tests.needs import need

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
REQUIREMENTS = {*PROJECT["dependencies"], *EXTRAS["cluster"], *EXTRAS["dev"]}


def name(requirement):
    return re.match(r"[\w-]+", requirement)[0]


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def imported_libraries(folder):
    nodes = [node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    tops = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"qa_lib"}
    owners = packages_distributions()
    return {owners[top][0].lower().replace("_", "-") for top in tops}


def test_every_library_that_we_import_is_declared():
    assert imported_libraries(ROOT / "qa_lib") <= set(map(name, PROJECT["dependencies"] + EXTRAS["cluster"]))


def test_every_requirement_is_pinned_without_an_address():
    pins = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    assert all(re.fullmatch(r"[\w-]+==[\d.]+", pin) for pin in pins)
    assert set(map(name, REQUIREMENTS)) <= set(map(name, pins))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder := tmp_path_factory.mktemp("dist"), ROOT)
    return next(folder.glob("*.whl"))


@pytest.mark.slow
@pytest.mark.parametrize("python", ["python3.14", "python3.15"])
def test_a_wheel_and_a_git_address_run_the_demo_outside_the_checkout(python, wheel, tmp_path):
    need(shutil.which(python), f"needs {python} on PATH")
    run(python, "-m", "venv", "venv", cwd=tmp_path)
    programs = tmp_path / "venv" / "bin"
    for number, source in enumerate([wheel, f"git+{ROOT.as_uri()}"]):
        (folder := tmp_path / str(number)).mkdir()
        run(programs / "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:", source)
        run(programs / "qa-study", cwd=folder)
        run(programs / "qa-study", "--copy", "mine", cwd=folder)
        with (folder / "out" / "results.csv").open() as file:
            rows = list(csv.DictReader(file))
        lacking = [row for row in rows if row["kind"] == "not run"]
        assert lacking == [row for row in rows if row["embedder"] in ("word2vec", "glove")]
        assert all("needs gensim" in row["note"] for row in lacking if row["embedder"] == "word2vec")
        assert sum(row["kind"] == "trained" for row in rows) >= 9
        assert len(list(folder.glob("out/*.html"))) == len(list(folder.glob("mine/*.ipynb"))) == len(ORDER)
        run(programs / "pip", "uninstall", "--quiet", "--yes", "qa-study")
    shutil.rmtree(tmp_path / "venv")  # 7 GB, which pytest would keep


@pytest.mark.slow
def test_the_conda_environment_passes_the_tests(tmp_path):
    conda, prefix = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None), tmp_path / "env"
    need(conda, "needs micromamba, mamba or conda on PATH")
    run(conda, "env", "create", "--quiet", "--yes", "--prefix", prefix, "--file", "environment.yml", cwd=ROOT)
    tests = subprocess.run([conda, "run", "--prefix", prefix, "make", "test", f"BIN={prefix}/bin"], cwd=ROOT)
    shutil.rmtree(prefix)
    assert tests.returncode == 0
