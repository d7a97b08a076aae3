"""`--publish`: the only code that writes to notebooks/ and figures/."""

import re
import shutil
from pathlib import Path
from typing import Any

import nbformat

from qa_lib.data.dataset import Dataset
from qa_lib.storage import atomic
from qa_lib.study.places import FIGURES, NOTEBOOKS, RESULTS_PAGE, published_run
from qa_lib.training.runs import Run


def publish_runs(records: list[dict[str, Any]], dev: Dataset) -> None:
    """Store the runs that the published profile reads."""
    for record in records:
        if "run" in record:
            folder = published_run(record["name"])
            Run(record["run"], dev).export(folder, record["top_k"], **record["provenance"])


def publish_measured(out: Path, notebooks: list[str]) -> None:
    """Store the tables of scores that the published profile reads."""
    for source in (path for name in notebooks for path in out.glob(f"measured/{name}/*.parquet")):
        with atomic(NOTEBOOKS / source.relative_to(out)) as draft:
            shutil.copyfile(source, draft)


def publish_notebook(executed: Path, profile: str) -> None:
    """Keep a notebook's tables and figures, without anything about this machine or this moment."""
    notebook = nbformat.read(executed, 4)
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.tags]
    for cell in notebook.cells:
        if "parameters" in cell.metadata.tags:
            cell.source = re.sub(r'(?m)^profile = "\w+"', f'profile = "{profile}"', cell.source)
        if "local" in cell.metadata.tags:  # it shows a path, or a passage
            cell.outputs = []
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.tags else {}
    with atomic(NOTEBOOKS / executed.name) as draft:
        nbformat.write(notebook, draft)
    out, name = executed.parent, executed.stem
    copies = {figure: FIGURES / figure.name for figure in out.glob(f"figures/{name}-*.png")}
    if profile == "published":
        copies |= {each: NOTEBOOKS / "verdicts" / each.name for each in out.glob(f"verdicts/{name}.json")}
        copies |= {out / RESULTS_PAGE.name: RESULTS_PAGE} if name == "results" else {}
    for source, target in copies.items():
        with atomic(target) as draft:
            shutil.copyfile(source, draft)
