"""Execute a notebook through papermill, and keep it as a notebook and as a page that works offline."""

import os
import re
import sys
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from latex2mathml.converter import convert
from nbclient.exceptions import DeadKernelError
from nbconvert import HTMLExporter

from qa_lib import errors
from qa_lib.progress import ON_TERMINAL
from qa_lib.study.outputs import LEDGER, STAGING, Outputs, files_of
from qa_lib.study.places import INSTALLED, PACKAGE

WIDGET = "application/vnd.jupyter.widget-view+json"
EQUATION = re.compile(r"`[^`]*`|(\$\$?)(?=\S)([^$]*?\S)\1(?!\d)")  # outside code, and no prices
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head><body>{body}</body></html>
"""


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
        nbformat.write(notebook := without_noise(nbformat.read(target, 4)), target)
        page = offline_html(notebook, name, staging / "explorers" / f"{name}.html")
        target.with_suffix(".html").write_text(page, "utf-8")
        written = (path for path in staging.rglob("*") if path.is_file() and LEDGER not in path.name)
        files = {path.relative_to(staging).as_posix(): path.read_bytes() for path in written}
    outputs.write(files, outdated=[*files_of(name), *outputs.figures_of(name)])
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


def _set_equations_aside(notebook: Any) -> list[str]:
    """Each as MathML, which browsers draw without a script. Its number takes its place in the text."""
    equations: list[str] = []

    def numbered(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        try:
            equations.append(convert(found[2], display="block" if found[1] == "$$" else "inline"))
        except Exception:  # latex2mathml's errors share no other class; the equation then stays as typed
            return found[0]
        return f"<span>equation {len(equations) - 1}</span>"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = EQUATION.sub(numbered, cell.source)
    return equations


def offline_html(notebook: Any, title: str, explorer: Path) -> str:
    """nbconvert's own pages load scripts from the web. This one embeds the offline explorer instead."""
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        if output.get("data", {}).get("text/plain", "").startswith("<Explorer") and explorer.exists():
            output.data = {"text/html": "<!--explorer-->"}
    if outcomes := [cell for cell in notebook.cells if "outcome" in cell.metadata.get("tags", ())]:
        # What the notebook found stands first, below its title and without its code.
        title_line, _, rest = notebook.cells[0].source.partition("\n")
        found = "".join(
            each.data["text/html"]
            for cell in outcomes
            for each in cell.outputs
            if "text/html" in each.get("data", ())
        )
        notebook.cells[0].source = f"{title_line}\n\n<!--outcome-->\n{rest}"
        for cell in outcomes:
            cell.outputs = [each for each in cell.outputs if "data" not in each]
    equations = _set_equations_aside(notebook)
    body, _ = HTMLExporter(
        template_name="basic", exclude_input_prompt=True, exclude_output_prompt=True
    ).from_notebook_node(notebook)
    body = re.sub(r"<span>equation (\d+)</span>", lambda found: equations[int(found[1])], body)
    if outcomes:
        body = body.replace("<!--outcome-->", f'<div class="outcome">{found}</div>', 1)
    if explorer.exists():
        page = escape(explorer.read_text("utf-8"))
        body = body.replace("<!--explorer-->", f'<iframe title="Explorer" srcdoc="{page}"></iframe>', 1)
    return PAGE.format(title=escape(title), style=(PACKAGE / "study" / "page.css").read_text(), body=body)
