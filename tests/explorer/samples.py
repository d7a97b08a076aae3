"""Made-up data for the explorer's tests. JupyterLab's kernel imports it too."""

import random
from types import SimpleNamespace

import pandas as pd

import qa_lib as qa
from qa_lib.analysis.predictions import NO_SPAN_MARGIN

PASSAGE = (
    "😀👩‍🔬 Tea is $2 and cake is $5. Use <b> & go </script><!-- \\(x\\) <img src=x> 🎉 in 東京, said Mira."
)
QUESTION = "Is <i>tea</i> $2 or $5? </script> 🍵"
NAME = "<u>$a$</u></script>"


def span(context, text, score=None):
    return qa.Span(text, context.index(text), context.index(text) + len(text), score)


def awkward():
    """Text that markup, MathJax and UTF-16 would each mangle. Returns the data and its systems."""
    gold = qa.Gold("🎉 in 東京", PASSAGE.index("🎉"))
    data = qa.Dataset([qa.Example("<id>", "<h1>T</h1>", QUESTION, PASSAGE, (gold,))], "<data>")
    spans = (span(PASSAGE, "<b> & go </script>", 2.0), span(PASSAGE, "$2 and cake is $5", 0.5))
    return data, {NAME: qa.Predictions({"<id>": spans}, {"<id>": -1.0})}


def shipping():
    """Sixty questions with every outcome, tied margins and missing spans, and four kinds of system."""
    draw, examples = random.Random(0), []
    for number in range(60):
        context = f"Ship {number} left Port Alder in May with Captain Imre Voss and a load of salt."
        question, text = [("Who led", "Imre Voss"), ("When left", "May"), ("Why sank", "")][number % 3]
        answers = (qa.Gold(text, context.index(text)),) if text else ()
        examples.append(
            qa.Example(f"q{number}", f"Log {number % 4}", f"{question} ship {number}?", context, answers)
        )
    data = qa.Dataset(examples, "ships")

    def system(threshold):
        spans, margins = {}, {}
        for example in data:
            texts = draw.sample(["Captain Imre Voss", "Port Alder", "salt"], 2)
            if example.answers and draw.random() < 0.6:
                texts[0] = example.answers[0].text
            spans[example.id] = tuple(span(example.context, text, 3.0 - n) for n, text in enumerate(texts))
            margins[example.id] = round(draw.gauss(-1 if example.answers else 1, 2), 1)
        return qa.Predictions(spans | {"q7": ()}, margins | {"q7": NO_SPAN_MARGIN}, threshold)

    systems = {"first": system(0.0), "second": system(1.5)}
    answers = system(0.0).answers()
    systems["plain"] = qa.Predictions(
        {key: (qa.Span(text),) if text else () for key, text in answers.items()}
    )
    return data, systems | {"vote": qa.ensemble(systems, data)}


def relabelled(data, answers):
    """With other gold answers, given as texts by id."""

    def golds(example):
        return tuple(qa.Gold(text, example.context.index(text)) for text in answers[example.id])

    return qa.Dataset(each._replace(answers=golds(each)) if each.id in answers else each for each in data)


def reader(question, context):
    """Answers with the question's last word, where the passage has it."""
    if question == "fail":
        raise qa.InputError("No <b>luck</b>.")
    text = question.split()[-1]
    if text not in context:
        return SimpleNamespace(text="", start=None, end=None, score=None, margin=4.0)
    return SimpleNamespace(**span(context, text, 7.25)._asdict(), margin=-2.5)


class Attending:
    """`reader`, whose every word attends to the same word in the question, or else to the first."""

    def __call__(self, question, context):
        return reader(question, context)

    def attention(self, question, context):
        asked, words = question.split(), context.split()
        looks = [asked.index(word) if word in asked else 0 for word in words]
        return pd.DataFrame([[float(n == at) for n in range(len(asked))] for at in looks], words, asked)


def displayed(widget, monkeypatch):
    """The outputs that a cell gets."""
    outputs = []
    monkeypatch.setattr("qa_lib.explorer.ask.display", lambda bundle, **_: outputs.append(bundle))
    widget._ipython_display_()
    return outputs
