"""Execute a notebook through papermill, and keep it as a notebook and as a page that works offline."""

import os
import sys
from html import escape
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient.exceptions import DeadKernelError
from nbconvert import HTMLExporter

from qa_lib.progress import ON_TERMINAL
from qa_lib.storage import atomic
from qa_lib.study.places import INSTALLED, PACKAGE

WIDGET = "application/vnd.jupyter.widget-view+json"
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head><body>{body}</body></html>
"""


class OwnKernel(AsyncKernelManager):
    """This interpreter, whichever kernels the user has installed."""

    @property
    def kernel_spec(self) -> KernelSpec:
        command = [
            sys.executable,
            "-Xfrozen_modules=off",
            "-m",
            "ipykernel_launcher",
            "-f",
            "{connection_file}",
        ]
        paths = [] if INSTALLED else [str(PACKAGE.parent)]  # a checkout runs its own qa_lib
        paths += filter(None, [os.environ.get("PYTHONPATH")])
        return KernelSpec(
            argv=[*command, "--IPKernelApp.log_level=ERROR"],
            env={"PYTHONPATH": os.pathsep.join(paths), ON_TERMINAL: "1" * sys.stderr.isatty()},
            language="python",
        )


def execute(source: Path, parameters: dict[str, Any], out: Path) -> str | None:
    """Run a notebook into `out`. The result is the cause of its failure, if it failed."""
    target = out / source.name
    os.environ["QA_NOTEBOOK"] = source.stem
    try:
        papermill.execute_notebook(
            nbformat.read(source, 4),
            str(target).replace("{", "{{").replace("}", "}}"),  # papermill fills in braces
            parameters,
            kernel_name="python3",
            kernel_manager_class=OwnKernel,
            shutdown_kernel="immediate",
            progress_bar=False,
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        cause = " ".join(error.evalue.split())
        return cause if error.ename in ("InputError", "UnavailableError") else f"{error.ename}: {cause}"
    except DeadKernelError:
        return "Its kernel died, perhaps for lack of memory. Run it again to resume from the checkpoint."
    notebook = without_noise(nbformat.read(target, 4))
    with atomic(target) as draft:
        nbformat.write(notebook, draft)
    with atomic(target.with_suffix(".html")) as draft:
        draft.write_text(
            offline_html(notebook, source.stem, out / "explorers" / f"{source.stem}.html"), "utf-8"
        )
    return None


def without_noise(notebook: Any) -> Any:
    """Drop what only made sense while it ran: progress bars, and the state of its widgets."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [
                each for each in cell.outputs if each.get("name") != "stderr" or "Warning" in each.text
            ]
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET, None)
    return notebook


def offline_html(notebook: Any, title: str, explorer: Path) -> str:
    """nbconvert's own pages load scripts from the web. This one embeds the offline explorer instead."""
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        if output.get("data", {}).get("text/plain", "").startswith("<Explorer") and explorer.exists():
            output.data = {"text/html": "<!--explorer-->"}
    body, _ = HTMLExporter(
        template_name="basic", exclude_input_prompt=True, exclude_output_prompt=True
    ).from_notebook_node(notebook)
    if explorer.exists():
        page = escape(explorer.read_text("utf-8"))
        body = body.replace("<!--explorer-->", f'<iframe title="Explorer" srcdoc="{page}"></iframe>', 1)
    return PAGE.format(title=escape(title), style=(PACKAGE / "study" / "page.css").read_text(), body=body)
