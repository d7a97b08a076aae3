"""Run the study's notebooks headlessly, reusing finished runs."""

import argparse
import ast
import json
import logging
import shutil
import signal
import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qa_lib.config import checked_device
from qa_lib.data.downloads import squad_file
from qa_lib.data.questions import load_squad
from qa_lib.errors import InputError, unknown
from qa_lib.study.outputs import Outputs, files_of
from qa_lib.study.parameters import Parameters, listed
from qa_lib.study.places import FIGURES, INSTALLED, NOTEBOOKS, ORDER, RESULTS_PAGE
from qa_lib.study.profiles import row_named, split_lesson
from qa_lib.study.side_by_side import started, timed
from qa_lib.study.summary import summarise

PUBLISHABLE = {"runs", "glove", "device", "long_questions", "new_domain", "test_sets", "precision"}


def parser() -> argparse.ArgumentParser:
    epilog = (
        "To answer a file of questions with a reader, see: %(prog)s predict --help. "
        "To ask a folder of documents, see: %(prog)s ask --help."
    )
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog, allow_abbrev=False)
    add = parser.add_argument
    add("notebooks", nargs="*", metavar="NOTEBOOK", help=f"{', '.join(ORDER)}, or a path (default: all)")
    add("--profile", default="demo", help="demo (default), cpu, paper or published")
    add(
        "--data",
        metavar="DIR",
        help="a folder with one train* and one dev* file (default: download SQuAD 2.0)",
    )
    add("--out", metavar="DIR", default="out", help="where the results go (default: out)")
    add(
        "-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a notebook parameter"
    )
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    add("--publish", action="store_true", help="update notebooks/ and figures/ in the checkout")
    add("--copy", metavar="DIR", type=Path, help="copy the notebooks there to edit them, and run nothing")
    return parser


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is a Ctrl-C
    try:
        if argv[:1] == ["predict"]:
            from qa_lib.study import answering

            return answering.predict(answering.parser().parse_args(argv[1:]))
        if argv[:1] == ["ask"]:
            from qa_lib.study import asking

            return asking.ask(asking.parser().parse_args(argv[1:]))
        arguments = parser().parse_intermixed_args(argv)
        return copy_notebooks(arguments.copy, arguments.notebooks) if arguments.copy else run(arguments)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        logging.getLogger("asyncio").disabled = True  # it would report the interrupted cell as we exit
        print("\nStopped. The same command goes on from where it was.", file=sys.stderr)
        return 130


def find(name: str) -> Path:
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name).absolute()
    if not (path := NOTEBOOKS / f"{name.removesuffix('.ipynb')}.ipynb").is_file():
        raise unknown("notebook", name, ORDER)
    return path


def copy_notebooks(folder: Path, names: list[str]) -> int:
    sources = list(map(find, names or ORDER))
    if taken := [source.name for source in sources if (folder / source.name).exists()]:
        raise InputError(
            f"{folder} already holds {taken[0]}. Choose another folder, so that no edit is lost."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        shutil.copyfile(source, folder / source.name)
    print(f"Copied {len(sources)} notebooks. Open them with: jupyter lab {folder}")
    return 0


def declared(notebook: Path) -> list[str]:
    """The names in a notebook's parameters cell."""
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        sources = (
            "".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", ())
        )
        nodes = ast.walk(ast.parse(next(sources, "")))
        return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    except (ValueError, KeyError, SyntaxError) as error:
        raise InputError(f"{notebook} isn't a readable notebook: {error}") from error


def refuse_to_overwrite(out: Path, notebooks: list[Path]) -> None:
    """Results may replace earlier results, but no file of the user's, and no published figure."""
    Outputs(out).require_ours(
        ["results.csv", *(name for source in notebooks for name in files_of(source.stem))]
    )
    if clash := next(
        (source for source in notebooks if source.resolve() == (out / source.name).resolve()), None
    ):
        raise InputError(f"The results would replace {clash}. Choose another --out.")
    if (out / "figures").resolve() == FIGURES.resolve():
        raise InputError(f"The results would replace those in {FIGURES}. Choose another --out.")


def plan(arguments: argparse.Namespace) -> tuple[dict[Path, dict[str, Any]], Parameters]:
    """Each notebook's parameters, with every name, type and row checked."""
    given = dict(arguments.p)
    options = {
        name: value for name in ("profile", "data", "out", "scheduler") if (value := getattr(arguments, name))
    }
    values = options | given
    profile = Parameters.of({"profile": values["profile"]}).profile
    demo = profile == "demo"
    lacking = set() if demo else {"your_data"}
    if profile in ("cpu", "paper") and "long_questions" not in given:
        lacking.add("long_documents")
    names = arguments.notebooks or [name for name in ORDER if name not in lacking]
    known = {path: declared(path) for path in map(find, names)}
    for name in given.keys() - (offered := {name for names in known.values() for name in names}):
        raise unknown("parameter", name, sorted(offered))
    parameters = Parameters.of({name: value for name, value in values.items() if hasattr(Parameters, name)})
    values |= {name: getattr(parameters, name) for name in values if hasattr(Parameters, name)}
    values |= {
        name: str(Path(values[name]).expanduser().absolute())
        for name in ("data", "out", "test", "documents", "long_questions", "new_domain")
        if values.get(name)
    }

    if parameters.device and (device := checked_device(parameters.device)) not in ("auto", "cpu"):
        from qa_lib.models.hardware import find_device  # only a GPU is worth importing torch for

        find_device(device)
    refuse_to_overwrite(Path(values["out"]), list(known))
    if any(path.stem in ORDER and path.stem != "your_data" for path in known):
        if parameters.data and demo:
            raise InputError(
                "The demo has its own corpus. Add --profile cpu, or name the your_data notebook."
            )
        if parameters.data or parameters.profile == "published":
            squad_file("dev", parameters.data)
        for name in listed(parameters.runs):
            row_named(split_lesson(name)[0], parameters)
    if arguments.publish and (INSTALLED or parameters.profile == "paper" or given.keys() - PUBLISHABLE):
        raise InputError(
            "--publish works in a checkout, on the demo, cpu or published profile's own settings."
        )
    jobs = {path: {name: values[name] for name in names if name in values} for path, names in known.items()}
    for path, given in jobs.items():
        if "fine_tune" in known[path]:  # your_data, or a copy of it
            from qa_lib.study.own_data import OwnStudy

            with warnings.catch_warnings(action="ignore"):  # the notebook will give them
                OwnStudy(path.stem, given)
    return jobs, replace(parameters, data=values.get("data"), out=values["out"])


def run(arguments: argparse.Namespace) -> int:
    jobs, parameters = plan(arguments)
    from qa_lib.study.runner import execute  # slow to import, so only once all is checked

    out = Path(str(parameters.out))
    out.mkdir(parents=True, exist_ok=True)
    records: list[dict[str, Any]] = []
    failures = {}
    work = {notebook: partial(timed, execute, notebook, values, out) for notebook, values in jobs.items()}
    reading = [each for each in work if each.stem in ORDER[: ORDER.index("results")]]
    with started({each: work[each] for each in reading if parameters.profile == "published"}) as ahead:
        for number, (notebook, finish) in enumerate((work | ahead).items(), 1):
            print(f"── {notebook.stem} ({number} of {len(jobs)})", file=sys.stderr, flush=True)
            (cause, seconds), recorded = finish(), out / "records" / f"{notebook.stem}.json"
            if cause:
                failures[notebook.stem] = cause
            elif recorded.exists():
                records += json.loads(recorded.read_bytes())
            print(f"   {'failed' if cause else 'done'} in {seconds:.0f} s", file=sys.stderr)

    summarise(records, out)
    for name, cause in failures.items():
        print(f"{name} failed: {cause}", file=sys.stderr)
    if "results" in (path.stem for path in jobs) and "results" not in failures:
        print(f"The claims' verdicts are in {out / RESULTS_PAGE.name}")
    if arguments.publish and not failures:
        from qa_lib.study.publishing import publish_measured, publish_notebook, publish_runs

        if parameters.profile == "cpu":
            publish_runs(records, load_squad(squad_file("dev", parameters.data)))
            publish_measured(out, [notebook.stem for notebook in jobs])
        else:
            for notebook in jobs:
                publish_notebook(out / notebook.name, parameters.profile)
    return 1 if failures else 0
