"""A box in which to paste a passage and ask a reader about it."""

from collections.abc import Callable
from typing import Any

import anywidget
import ipywidgets
import traitlets

from qa_lib.analysis.predictions import NO_SPAN_MARGIN
from qa_lib.errors import InputError
from qa_lib.explorer.pages import literal

MARK = "background: #f0e442; color: #000; border-radius: 3px; padding: 1px 0"
PASSAGE = "position: relative; max-height: 16em; overflow-y: auto; white-space: pre-wrap; line-height: 1.6"


class Result(anywidget.AnyWidget):
    """HTML, with its passage scrolled to the answer."""

    _esm = """
    export default {
      render({ model, el }) {
        const scroll = () => {
          const mark = el.querySelector("mark");
          mark?.parentElement.scrollTo(0, mark.offsetTop - mark.parentElement.clientHeight / 3);
        };
        const draw = () => {
          el.innerHTML = model.get("value");
          scroll();
        };
        model.on("change:value", draw);
        draw();
        const resizes = new ResizeObserver(scroll); // a notebook attaches the output later
        resizes.observe(el);
        return () => resizes.disconnect();
      },
    };"""
    value = traitlets.Unicode().tag(sync=True)


def ask_box(reader: Callable[..., Any], context: str = "", question: str = "") -> ipywidgets.VBox:
    """`reader(question=…, context=…)` runs on Ask, and when either box is left with new text."""
    box = {"continuous_update": False, "layout": {"width": "auto", "flex": "1 1 auto"}}
    passage = ipywidgets.Textarea(context, placeholder="Paste a passage", rows=6, **box)
    asked = ipywidgets.Text(question, placeholder="Ask a question", **box)
    button = ipywidgets.Button(description="Ask", button_style="primary", layout={"width": "6em"})
    result = Result()

    def ask(_: Any = None) -> None:
        if not (passage.value.strip() and asked.value.strip()):
            result.value = "<i>Paste a passage, type a question and press Enter.</i>"
            return
        result.value = "<i>Reading…</i>"
        try:
            result.value = _marked(passage.value, reader(question=asked.value, context=passage.value))
        except Exception as error:  # JupyterLab would hide a callback's error in its log console
            result.value = f"<b>The reader failed:</b> {literal(str(error) or repr(error))}"
            if not isinstance(error, InputError):
                raise

    button.on_click(ask)
    passage.observe(ask, "value")
    asked.observe(ask, "value")
    ask()
    return ipywidgets.VBox([passage, ipywidgets.HBox([asked, button]), result], layout={"max_width": "60em"})


def _marked(context: str, answer: Any) -> str:
    verdict, passage = "No answer: the reader abstains.", literal(context)
    if answer.text:
        verdict = literal(answer.text)
        before, inside, after = (
            context[: answer.start],
            context[answer.start : answer.end],
            context[answer.end :],
        )
        passage = f'{literal(before)}<mark style="{MARK}">{literal(inside)}</mark>{literal(after)}'
    figures = {
        "score": answer.score if answer.text else None,
        "margin": None if answer.margin == NO_SPAN_MARGIN else answer.margin,
    }
    details = " · ".join(f"{name} {value:.2f}" for name, value in figures.items() if value is not None)
    return (
        f'<div><b>{verdict}</b> &ensp;<span style="opacity: 0.7">{details}</span></div>'
        f'<div dir="auto" tabindex="0" style="{PASSAGE}">{passage}</div>'
    )
