"""An executed notebook as one page for a colleague: it works offline, on a phone and in a dark theme."""

import copy
import os
import re
from collections.abc import Iterator, Mapping
from html import escape, unescape
from itertools import cycle
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from qa_lib.storage import cache_dir
from qa_lib.study.paths import ShortPaths
from qa_lib.study.phone import ON_PHONE

EQUATION = re.compile(r"`[^`]*`|(\$\$?)(?=\S)([^$]*?\S)\1(?!\d)")  # outside code, and no prices
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head><body>{body}</body></html>
"""
FOLDED_CODE = """{% extends "classic/base.html.j2" %}
{% block input_group %}{% if cell.source %}
<details class="code"><summary>Code</summary>{{ super() }}</details>
{% endif %}{% endblock %}"""
# What each heading of a table means, by its words in lower case
MEANINGS = {
    "trained on": "How many questions it was trained on",
    "seconds": "How long the training took",
    "minutes": "How long the training took",
    "on": "The processor that it was trained on",
    "words known %": "The share of the words that have a word vector",
    "questions/s": "How many questions it answers in a second",
    "select f1, untuned": "F1 on the select half, before a threshold is chosen",
    "select f1": "F1 on the select half: the questions on which every choice is made",
    "threshold": 'A model abstains when its score for "no answer" beats its best answer\'s by more than this',
    "report f1": "F1 on the report half: the questions on which no choice was made",
    "f1": "How far the words of an answer overlap with the right answer's, in percent",
    "f1 at its own threshold": "F1 before a threshold is chosen on these questions",
    "± over seeds": "The standard deviation of F1 over runs that differ only in their random numbers",
    "em": "The percentage of answers that match exactly, right abstentions among them",
    "avna": "The percentage of questions where answering or abstaining was the right call",
    "span f1": "F1 on the questions that have an answer, when the model may not abstain",
    "auroc": "How well it tells questions with an answer from the others. 0.5 is chance, and 1 is perfect",
    "type 1": "How often it abstained although there is an answer",
    "type 2": "How often it answered although there is none",
    "type 3": "How often it gave the wrong answer",
    "passages read": "How many of the search's best passages it reads for each question",
    "rule": "How the threshold was chosen",
    "answered %": "The percentage of questions that got an answer",
    "of those, wrong %": "The percentage of those answers that is no exact match",
    "official span f1": "Span F1 by SQuAD's English rule, whatever the language",
    "abstains %": "The percentage of questions that got no answer",
    "answers wrong %": "The percentage of the answers given whose F1 is below 50",
    "fooled %": "The percentage of its right spans that a distractor makes wrong",
    "saved %": "The percentage of those on which it abstains",
    "difference": "Its F1 less that of the baseline, which is the row that it is compared with",
    "f1 gain": "Its F1 less that of the system in the caption",
    "verdict": "Whether the 95% interval of the gain lies above zero, below zero, or around it",
    "from": "Who made the claim",
    "our gain": "The first system's F1 less the second's, with its 95% interval",
    "their gain": "The same difference, as the report gave it",
    "in span f1": "Our gain on the questions that have an answer, when no model may abstain",
}


def offline_html(notebook: Any, parameters: Mapping[str, Any], explorer: Path) -> str:
    """nbconvert's own pages load scripts from the web. This one embeds the offline `explorer` instead."""
    notebook = copy.deepcopy(notebook)
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in _tags(cell)]
    _shorten_paths(notebook, parameters)
    _put_outcome_first(notebook)
    _gather_code(notebook)
    explorers = [
        each for each in _outputs(notebook) if each.data.get("text/plain", "").startswith("<Explorer")
    ]
    if explorers and explorer.exists():  # each of a notebook's explorers replaces the file of the one before
        explorers[-1].data = {"text/html": "<!--explorer-->"}
    for output in _outputs(notebook):
        if "text/html" in output.data:
            output.data["text/html"] = re.sub(r"(?s)<table.*?</table>", _table, output.data["text/html"])
        elif narrow := output.metadata.get("image/png", {}).get(ON_PHONE):
            output.data = {
                "text/html": _picture(output.data["image/png"], output.metadata["image/png"], narrow)
            }
    equations = _set_equations_aside(notebook)
    exporter = HTMLExporter(
        template_name="basic", raw_template=FOLDED_CODE, exclude_input_prompt=True, exclude_output_prompt=True
    )
    body, _ = exporter.from_notebook_node(notebook)
    body = re.sub(r"<span>equation (\d+)</span>", lambda found: equations[int(found[1])], body)
    heading = re.search(r"<h1[^>]*>([^<]+)", body)
    if explorer.exists():
        page = escape(explorer.read_text("utf-8"))
        body = body.replace("<!--explorer-->", f'<iframe title="Explorer" srcdoc="{page}"></iframe>', 1)
    style = Path(__file__).with_suffix(".css").read_text("utf-8")
    return PAGE.format(title=heading[1] if heading else escape(explorer.stem), style=style, body=body)


def _tags(cell: Any) -> list[str]:
    return cell.metadata.get("tags", [])


def _outputs(notebook: Any) -> Iterator[Any]:
    return (output for cell in notebook.cells for output in cell.get("outputs", ()) if "data" in output)


def _shorten_paths(notebook: Any, parameters: Mapping[str, Any]) -> None:
    """Those of the cache and of the parameters. A notebook may have made a relative one absolute."""
    given = [value for value in parameters.values() if isinstance(value, str)]
    relative = [str(Path(value).absolute()) for value in given]
    short = ShortPaths([str(cache_dir()), *given, *filter(os.path.exists, relative)])
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        texts = output.get("data", output)
        texts |= {kind: short(text) for kind, text in texts.items() if kind.startswith("text")}


def _put_outcome_first(notebook: Any) -> None:
    """What the notebook found stands below its title."""
    cells = [cell for cell in notebook.cells if "outcome" in _tags(cell)]
    found = [
        each.data["text/html"]
        for cell in cells
        for each in cell.outputs
        if "text/html" in each.get("data", ())
    ]
    if not found:
        return
    for cell in cells:
        cell.outputs = [each for each in cell.outputs if "text/html" not in each.get("data", ())]
    title, _, rest = notebook.cells[0].source.partition("\n")
    notebook.cells[0].source = rest
    box = new_output("display_data", {"text/html": f'<div class="outcome">{"".join(found)}</div>'})
    notebook.cells[:0] = [new_markdown_cell(title), new_code_cell(outputs=[box])]


def _gather_code(notebook: Any) -> None:
    """Code with nothing in between is folded as one, and so is the library's code where a cell lists it."""
    cells: list[Any] = []
    for cell in notebook.cells:
        if cell.cell_type == "code":
            shown = "".join(each.get("data", {}).get("text/markdown", "?") for each in cell.outputs)
            if listing := re.fullmatch(r"(?s)```python\n(.*)```", shown):
                cell.source, cell.outputs = listing[1], []
            if cells and cells[-1].cell_type == "code" and not cells[-1].outputs:
                cell.source = f"{cells.pop().source}\n\n{cell.source}"
        cells.append(cell)
    notebook.cells = cells


def _table(found: re.Match[str]) -> str:
    """Each cell is told its heading, so that a phone can show a row as a list. A key follows the table."""
    head, *rows = re.split(r"(?<=</tr>)", found[0])
    names = [unescape(re.sub("<.*?>", "", each)) for each in re.findall(r"(?s)<th\b[^>]*>(.*?)</th>", head)]
    if not names or any(len(re.findall(r"<t[dh]\b", row)) != len(names) for row in rows[:-1]):
        return found[0]  # no plain grid
    labels = cycle(map(escape, names))
    body = re.sub(r"<t[dh]\b", lambda cell: f'{cell[0]} data-heading="{next(labels)}"', "".join(rows))
    meanings = {name: MEANINGS.get(name.lower().replace("_", " ")) for name in names}
    terms = "".join(f"<dt>{name}</dt><dd>{meaning}.</dd>" for name, meaning in meanings.items() if meaning)
    key = f"<details><summary>What the headings mean</summary><dl>{terms}</dl></details>" if terms else ""
    return f'<div class="grid">{head}{body}</div>{key}'


def _picture(png: str, metadata: Mapping[str, Any], narrow: Mapping[str, Any]) -> str:
    alt, source = escape(metadata.get("alt", "")), "data:image/png;base64,"
    if "png" not in narrow:
        return f'<img src="{source}{png}" alt="{alt}" style="min-width: {narrow["width"]}px">'
    return (
        f'<picture><source media="(width < 760px)" srcset="{source}{narrow["png"]}">'
        f'<img src="{source}{png}" alt="{alt}"></picture>'
    )


def _set_equations_aside(notebook: Any) -> list[str]:
    """Each as MathML, which browsers draw without a script. Its number takes its place in the text."""
    equations: list[str] = []

    def numbered(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        try:
            equations.append(_displayed(found[2]) if found[1] == "$$" else convert(found[2]))
        except Exception:  # latex2mathml's errors share no other class; the equation then stays as typed
            return found[0]
        return f"<span>equation {len(equations) - 1}</span>"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = EQUATION.sub(numbered, cell.source)
    return equations


def _displayed(latex: str) -> str:
    r"""Equations with \qquad between them go below each other where the page is narrow."""
    parts = latex.split(r"\qquad")
    if r"\begin" in latex or any(part.count("{") != part.count("}") or not part.strip() for part in parts):
        parts = [latex]
    return f'<span class="equations">{"".join(convert(part, display="block") for part in parts)}</span>'
