"""The Python side, without a browser."""

import json
import math
from types import SimpleNamespace

import pytest

import qa_lib as qa
from qa_lib.analysis.predictions import NO_SPAN_MARGIN
from qa_lib.explorer.ask import ask_box
from tests.explorer.samples import NAME, awkward, reader, shipping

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


def test_the_static_view_has_the_figures_and_none_of_the_text():
    explorer = qa.explore(DATA, SYSTEMS)
    explorer.threshold = -1
    bundle, _ = explorer._repr_mimebundle_()
    figures = qa.evaluate(DATA, SYSTEMS["first"].at(-1))
    cells = ["first", -1, *(f"{figures[key]:.1f}" for key in ("f1", "exact", "avna"))]
    cells += [figures[f"type{number}"] for number in (1, 2, 3)]
    assert "".join(f"<td>{cell}</td>" for cell in cells) in bundle["text/html"]
    assert "application/vnd.jupyter.widget-view+json" in bundle
    assert not any(word in str(bundle) for word in ("Alder", "Who led", "Voss"))


def test_the_static_view_escapes_names():
    static = qa.explore(*awkward(), title=NAME)._repr_mimebundle_()[0]["text/html"]
    assert static.count("&lt;u&gt;<span>$</span>a<span>$</span>&lt;/u&gt;&lt;/script&gt;") == 2


@pytest.mark.parametrize(
    ("context", "question", "shown"),
    [
        ("", "Who?", "Paste a passage"),
        ("Mira won.", "Was it Tom", "abstains"),
        ("Mira won.", "Was it Mira", "score 7.25 · margin -2.50"),
        ("Mira won.", "fail", "No &lt;b&gt;luck"),
    ],
)
def test_the_ask_box_says_what_happened(context, question, shown):
    assert shown in ask_box(reader, context, question).children[-1].value


def test_the_ask_box_shows_no_margin_where_there_is_no_span():
    def spanless(**_):
        return SimpleNamespace(text="", score=0.0, margin=NO_SPAN_MARGIN)

    assert "margin" not in ask_box(spanless, "…", "Who?").children[-1].value
