"""Small folders of documents, and a model that answers by rule."""

import re
import zipfile
import zlib

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

import qa_lib as qa
from qa_lib.models.predictor import Predictor
from qa_lib.models.tokens import Packer, Tokens

FILLER = "Nothing much happened on that day. The weather stayed as it was. " * 40
TEXTS = {
    "otters.txt": f"{FILLER}\r\nThe otter race was won by Mira. {FILLER}",
    "deep/boats.md": f"{FILLER}\n\n🚤 Use <b> & $2. The boat race was won by Tom. {FILLER}",
    "bakery.txt": "The bakery opens at dawn.",
}


def write_folder(folder, texts=TEXTS):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def write_pdf(path, *lines):
    with rc_context({"pdf.fonttype": 42}):
        figure = Figure()
        for number, line in enumerate(lines):
            figure.text(0.1, 0.9 - 0.04 * number, line)
        figure.savefig(path, format="pdf")


def write_docx(path, text):
    schemas = "http://schemas.openxmlformats.org"
    body = f"<w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body>"
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("[Content_Types].xml", f'<Types xmlns="{schemas}/package/2006/content-types"/>')
        namespace = f'xmlns:w="{schemas}/wordprocessingml/2006/main"'
        file.writestr("word/document.xml", f"<w:document {namespace}>{body}</w:document>")


class Words(Packer):
    def tokenize(self, texts):
        found = [list(re.finditer(r"\w+", text)) for text in texts]
        return [
            Tokens(
                np.array([_number(each[0]) for each in words], int),
                np.array([each.span() for each in words], int).reshape(-1, 2),
            )
            for words in found
        ]


def _number(word):
    return zlib.crc32(word.lower().encode())


NAMES = {_number("Mira"), _number("Tom")}


class ByRule(Predictor):
    """A name is an answer, the surer the more of the question stands just before it."""

    def __init__(self, **settings):
        self.config, self.embedder = qa.configure("rule", **settings), Words()

    def logits(self, windows):
        for rows in np.arange(len(windows))[:, None]:
            (asked,), (ids,) = windows.tokens(rows)
            near = [np.isin(asked, ids[max(0, at - 8) : at]).sum() * (x in NAMES) for at, x in enumerate(ids)]
            yield rows, np.array([2.5, *near])[None, :, None].repeat(2, 2)

    def eval(self):
        return self

    def requires_grad_(self, _):
        return self


class RuleReader(qa.Reader):
    def attention(self, question, context):
        raise qa.InputError("A rule attends to nothing.")


def rule_reader(**settings):
    return RuleReader(ByRule(**settings))


def searched(folder):
    """Questions that are right, read and missed, never read, and unanswerable; and one passage's answers."""
    rows = [
        ("Who was the otter race won by?", "Mira"),
        ("Where does the bakery open?", "dawn"),
        ("Which otter had the race won by whom?", "Tom"),
        ("Xyzzy?", ""),
    ]
    documents = qa.load_documents(write_folder(folder))
    data = qa.load_squad(pd.DataFrame(rows, columns=["question", "answer"]), documents=documents)
    return data, rule_reader(passages_read=1).predict(data)
