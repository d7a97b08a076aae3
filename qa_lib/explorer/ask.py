"""A box in which to ask a reader about a passage, or about documents."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from qa_lib.analysis.predictions import NO_SPAN_MARGIN
from qa_lib.data.documents import Documents
from qa_lib.errors import InputError
from qa_lib.explorer.pages import SCRIPT, STYLE

Reader = Callable[..., Any]
MAP_TOKENS = 200  # of the passage, around the answer

# JupyterLab prints an error in the place of a widget whose kernel is gone, and drops the rest of its output.
# So the stand-in is an output of its own. It hides that error, and a live widget's style sheet hides it.
HIDE_ERROR = """<style>
.jp-OutputArea-child:has(.qa-stand-in) + * .jp-OutputArea-output:not(:has(*)) { display: none }
</style>"""


class Asking(anywidget.AnyWidget):
    """What the ask box and the explorer share: a reader to ask, and a stand-in for a lost kernel."""

    _css = STYLE
    _asked = traitlets.Dict().tag(sync=True)  # the question, its context, and a turn that counts up
    _reply = traitlets.Dict().tag(sync=True)
    _folder = traitlets.Unicode().tag(sync=True)  # with documents, a context names one of them, or is blank

    def __init__(self, documents: Any, **traits: Any) -> None:
        self._documents = documents
        super().__init__(_folder=documents.folder.name or "/" if documents else "", **traits)

    def _reader(self) -> Reader:
        raise NotImplementedError

    def _stand_in(self) -> str:
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        stand_in = f'<div class="qa-stand-in">{self._stand_in()}{HIDE_ERROR}</div>'
        display({"text/plain": repr(self), "text/html": stand_in}, raw=True)
        if bundle := self._repr_mimebundle_():
            display(bundle[0], metadata=bundle[1], raw=True)

    @traitlets.observe("_asked")
    def _answer(self, _: Any) -> None:
        question, context, turn = (self._asked[key] for key in ("question", "context", "turn"))
        if not (question.strip() and (self._documents or context.strip())):
            return
        try:
            self._reply = _reply_of(self._reader(), question, context, self._documents) | {"turn": turn}
        except Exception as error:  # JupyterLab would hide a callback's error in its log console
            self._reply = {"failure": str(error) or repr(error), "turn": turn}
            if not isinstance(error, InputError):
                raise


class AskBox(Asking):
    """Made by `ask_box`."""

    _esm = f"{SCRIPT}\nexport default {{ render: renderAskBox }};"

    def __init__(self, reader: Reader, context: Any, question: str) -> None:
        self.reader = reader
        documents, text = (context, "") if isinstance(context, Documents) else (None, context)
        super().__init__(documents, _asked={"question": question, "context": text, "turn": 0})

    def __repr__(self) -> str:
        return "<Ask box>"

    def _reader(self) -> Reader:
        return self.reader

    def _stand_in(self) -> str:
        return "<p><i>Run the notebook to ask the reader a question.</i></p>"


def ask_box(reader: Reader, context: str | Documents = "", question: str = "") -> AskBox:
    """`reader(question=…, context=…)` runs on Ask. If it has an `attention` method, its map is shown too."""
    return AskBox(reader, context, question)


def _reply_of(reader: Reader, question: str, context: str, documents: Documents | None) -> dict[str, Any]:
    if documents:
        answer = reader(question=question, context=documents, source=context.strip() or None)
        context, first = answer.passage or "", answer.passage_start or 0
    else:
        answer, first = reader(question=question, context=context), 0
    figures = {
        "score": answer.score if answer.text else None,
        "margin": None if answer.margin == NO_SPAN_MARGIN else answer.margin,
    }
    place = [int(answer.start) - first, int(answer.end) - first] if answer.text else None
    return {
        "text": answer.text,
        "place": place,
        "details": " · ".join(f"{name} {value:.2f}" for name, value in figures.items() if value is not None),
        "attention": context and _attention(reader, question, context, place[0] if place else 0),
        **({"source": answer.source, "passage": context} if documents else {}),
    }


def _attention(reader: Any, question: str, context: str, start: int) -> dict[str, Any] | None:
    """The part of the reader's map that lies around `start`, or why it has none."""
    if not hasattr(reader, "attention"):
        return None
    try:
        weights = reader.attention(question, context)
    except InputError as error:
        return {"missing": str(error)}
    # The map names its tokens without offsets, so the one at `start` is found by counting letters.
    ends = list(accumulate(len(token.strip()) for token in weights.index))
    centre = bisect_right(ends, len("".join(context[:start].split())))
    first = max(0, min(centre - MAP_TOKENS // 2, len(ends) - MAP_TOKENS))
    shown = weights.iloc[first : first + MAP_TOKENS]
    return {
        "question": list(shown.columns),
        "context": list(shown.index),
        "weights": shown.T.fillna(0).round(3).to_numpy().tolist(),
        "centre": centre - first,
        "tokens": len(ends),
    }
