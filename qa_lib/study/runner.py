"""Execute a notebook through papermill, and keep it as a notebook and as a page that works offline."""

import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient.exceptions import DeadKernelError

from qa_lib import errors
from qa_lib.progress import ON_TERMINAL
from qa_lib.study.outputs import LEDGER, STAGING, Outputs, files_of
from qa_lib.study.page import offline_html
from qa_lib.study.phone import ON_PHONE
from qa_lib.study.places import INSTALLED, PACKAGE

WIDGET = "application/vnd.jupyter.widget-view+json"


class OwnKernel(AsyncKernelManager):
    """This interpreter, whichever kernels the user has installed."""

    shutdown_wait_time = 120.0  # it is interrupted first, and may need this long to save a checkpoint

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
            argv=[*command, "--IPKernelApp.log_level=CRITICAL"],
            env={"PYTHONPATH": os.pathsep.join(paths), ON_TERMINAL: "1" * sys.stderr.isatty()},
            language="python",
        )


def execute(source: Path, parameters: dict[str, Any], out: Path) -> str | None:
    """Run a notebook, and replace its files in `out` if it succeeds. If not, this gives the cause."""
    outputs, name = Outputs(out), source.stem
    with TemporaryDirectory() as temporary:
        staging = Path(temporary)
        os.environ |= {errors.UNDER_COMMAND: name, STAGING: temporary}
        try:
            cause = _run(source, parameters, target := staging / source.name)
        finally:
            del os.environ[errors.UNDER_COMMAND], os.environ[STAGING]
        if cause:
            outputs.write({f"failed/{source.name}": target.read_bytes()})
            return cause
        notebook = nbformat.read(target, 4)
        page = offline_html(without_noise(notebook), parameters, staging / "explorers" / f"{name}.html")
        target.with_suffix(".html").write_text(page, "utf-8")
        for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
            image = output.get("metadata", {}).get("image/png", {})
            image.pop(ON_PHONE, None)  # only the page has a use for it
        nbformat.write(notebook, target)
        written = (path for path in staging.rglob("*") if path.is_file() and LEDGER not in path.name)
        files = {path.relative_to(staging).as_posix(): path.read_bytes() for path in written}
    outputs.write(files, outdated=[*files_of(name), *outputs.exhibits_of(name)])
    return None


def _run(source: Path, parameters: dict[str, Any], target: Path) -> str | None:
    try:
        papermill.execute_notebook(
            nbformat.read(source, 4),
            str(target).replace("{", "{{").replace("}", "}}"),  # papermill fills in braces
            parameters,
            kernel_name="python3",
            kernel_manager_class=OwnKernel,
            progress_bar=False,
            stdout_file=sys.stderr,
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        cause = " ".join(error.evalue.split())
        return cause if hasattr(errors, error.ename) else f"{error.ename}: {cause}"
    except DeadKernelError:
        return "Its kernel died, perhaps for lack of memory. Run it again to resume from the checkpoint."
    return None


def without_noise(notebook: Any) -> Any:
    """Drop what only made sense while it ran: progress, widgets, and the paths in warnings."""
    notebook.metadata.pop("widgets", None)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        kept, trains = [], "training" in cell.metadata.get("tags", ())
        for output in cell.outputs:
            if output.get("name") == "stderr":
                output.text = "".join(
                    f"Warning: {each}\n" for each in re.findall(r"Warning: (.*)", output.text)
                )
            widget = output.get("data", {}).pop(WIDGET, None)
            progress = output.get("name") == "stdout" and trains
            if output.get("text") != "" and not progress and not (widget and "text/html" not in output.data):
                kept.append(output)
        cell.outputs = kept
    return notebook
