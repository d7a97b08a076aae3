"""The Python side, without a browser."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest

import qa_lib as qa
from qa_lib.analysis.predictions import NO_SPAN_MARGIN
from qa_lib.explorer.ask import ask_box
from tests.explorer.samples import NAME, Attending, awkward, displayed, reader, relabelled, shipping

DATA, SYSTEMS = shipping()


def test_each_model_keeps_its_threshold():
    explorer, seen = qa.explore(DATA, SYSTEMS), []
    explorer.observe(lambda change: seen.append(change.new), "threshold")
    assert (explorer.model, explorer.threshold) == ("first", 0.0)
    explorer.threshold = -math.inf
    explorer.model = "second"
    explorer.model = "first"
    assert seen == [-math.inf, 1.5, -math.inf]
    assert not any(explorer.predictions.answers().values())
    assert json.dumps(explorer.get_state(["model", "_thresholds"]), allow_nan=False)


def test_a_model_and_a_threshold_may_arrive_in_one_message():
    explorer = qa.explore(DATA, SYSTEMS)
    explorer.set_state({"model": "second", "_thresholds": ["-3", "Infinity", "0", "0"]})
    assert explorer.threshold == math.inf
    explorer.model = "first"
    assert explorer.threshold == -3


@pytest.mark.parametrize(
    ("model", "name", "value", "message"),
    [
        ("first", "model", "secnd", "Did you mean 'second'"),
        ("first", "threshold", math.nan, "must be a number"),
        ("first", "threshold", "1", "must be a number"),
        ("plain", "threshold", 1.0, "no scores"),
    ],
)
def test_a_bad_setting_changes_nothing(model, name, value, message):
    explorer = qa.explore(DATA, SYSTEMS)
    explorer.model = model
    with pytest.raises(qa.InputError, match=message):
        setattr(explorer, name, value)
    assert (explorer.model, explorer.threshold) == (model, 0.0)


@pytest.mark.parametrize(
    ("data", "systems", "tuned", "message"),
    [
        (qa.Dataset(DATA, labelled=False), SYSTEMS, None, "has no answers"),
        (qa.Dataset([]), SYSTEMS, None, "has no questions"),
        (DATA, {}, None, "one or more Predictions"),
        (DATA, {"a": {"q0": "May"}}, None, "one or more Predictions"),
        (DATA, qa.Predictions({"q0": ()}), None, "lack 59"),
        (DATA, qa.Predictions(SYSTEMS["first"].spans, dict.fromkeys(DATA.ids, math.inf)), None, "finite"),
        (DATA, SYSTEMS, {"frist": 1.0}, "Did you mean 'first'"),
        (DATA, SYSTEMS, {"first": math.nan}, "must be a number"),
        (DATA, SYSTEMS, 1.0, "tuned must be a dict"),
    ],
)
def test_bad_input_is_named(data, systems, tuned, message):
    with pytest.raises(qa.InputError, match=message):
        qa.explore(data, systems, tuned=tuned)


def test_save_writes_the_page_and_spares_a_folder(tmp_path):
    explorer = qa.explore(DATA, SYSTEMS)
    path = explorer.save(str(tmp_path / "new" / "errors.html"))
    with pytest.raises(qa.InputError, match="is a folder"):
        explorer.save(path.parent)
    assert path.read_text("utf-8") == explorer.html() == qa.explore(DATA, SYSTEMS).html()
    assert list(path.parent.iterdir()) == [path]


def test_the_static_view_has_the_figures_and_none_of_the_text(monkeypatch):
    explorer = qa.explore(DATA, SYSTEMS)
    explorer.threshold = -1.70271
    static, live = displayed(explorer, monkeypatch)
    figures = qa.evaluate(DATA, SYSTEMS["first"].at(-1.70271))
    cells = ["first", -1.70271, *(f"{figures[key]:.1f}" for key in ("f1", "exact", "avna"))]
    cells += [figures[f"type{number}"] for number in (1, 2, 3)]
    assert "".join(f"<td>{cell}</td>" for cell in cells) in static["text/html"]
    assert "application/vnd.jupyter.widget-view+json" in live
    shown = [static, live, displayed(ask_box(reader, DATA[0].context, "Who led"), monkeypatch)]
    assert not any(word in str(shown) for word in ("Alder", "Who led", "Voss"))


def test_the_static_view_escapes_names(monkeypatch):
    static = displayed(qa.explore(*awkward(), title=NAME), monkeypatch)[0]["text/html"]
    assert static.count("&lt;u&gt;<span>$</span>a<span>$</span>&lt;/u&gt;&lt;/script&gt;") == 2


def test_edits_make_a_new_data_set():
    explorer = qa.explore(DATA, SYSTEMS)
    assert explorer.data is DATA
    explorer.set_state({"_edits": {"0": [[["May", 26]], []], "1": [], "2": [[["May", 26]]]}})
    assert explorer.data.examples == relabelled(DATA, {"q0": [], "q2": ["May"]}).examples
    assert (explorer.data.name, DATA.examples) == ("ships", shipping()[0].examples)


def test_what_if_asks_the_chosen_reader_at_the_sliders_threshold(tiny):
    real = qa.Reader.load(tiny["roberta"])
    explorer = qa.explore(DATA, {"a": SYSTEMS["first"], "b": real.predict(DATA)}, reader={"b": real})
    explorer.model, example = "b", DATA[0]
    for turn, threshold in enumerate((-math.inf, math.inf)):
        explorer.threshold = threshold
        explorer.set_state(
            {"_asked": {"question": example.question, "context": example.context, "turn": turn}}
        )
        assert explorer._reply["text"] == explorer.predictions.answers()[example.id]
    weights = real.attention(example.question, example.context)
    assert np.allclose(explorer._reply["attention"]["weights"], weights.T, atol=1e-3)


@pytest.mark.parametrize(
    ("given", "message"), [("roberta", "must be a Reader"), ({"frist": reader}, "'first'")]
)
def test_a_bad_reader_is_named(given, message):
    with pytest.raises(qa.InputError, match=message):
        qa.explore(DATA, SYSTEMS, reader=given)


def test_the_map_of_a_long_passage_lies_around_the_answer():
    shown = ask_box(Attending(), "so on " * 500 + "Mira won" + " and so" * 500, "Is it Mira")._reply[
        "attention"
    ]
    assert (shown["context"][shown["centre"]], len(shown["context"]), shown["tokens"]) == ("Mira", 200, 2002)


@pytest.mark.parametrize(
    ("context", "question", "shown"),
    [
        ("Mira won.", "Was it Tom", {"text": "", "place": None, "details": "margin 4.00"}),
        ("Mira won.", "Was it Mira", {"place": [0, 4], "details": "score 7.25 · margin -2.50"}),
        ("Mira won.", "fail", {"failure": "No <b>luck</b>."}),
    ],
)
def test_the_ask_box_says_what_happened(context, question, shown):
    assert shown.items() <= ask_box(reader, context, question)._reply.items()


def test_the_ask_box_shows_no_margin_where_there_is_no_span():
    def spanless(**_):
        return SimpleNamespace(text="", score=0.0, margin=NO_SPAN_MARGIN)

    assert ask_box(spanless, "…", "Who?")._reply["details"] == ""
