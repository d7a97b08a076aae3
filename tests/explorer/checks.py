"""What must hold wherever the explorer runs."""

import pytest
from playwright.sync_api import expect

import qa_lib as qa
from tests.explorer.samples import NAME, PASSAGE, QUESTION


def check_figures(explorer, data, predictions):
    expected = qa.evaluate(data, predictions)
    for name in ("type1", "type2", "type3"):
        expect(explorer.locator(f"[data-figure={name}]")).to_have_text(f"{expected[name]:,}")
    answers = predictions.answers()
    expected["answered"] = 100 * sum(bool(answers[key]) for key in data.ids) / len(data)
    for name in ("f1", "exact", "avna", "answered"):
        shown = explorer.locator(f"[data-figure={name}]").text_content().rstrip("%")
        assert float(shown) == pytest.approx(expected[name], abs=0.0501)


def check_awkward_text(explorer):
    assert explorer.locator(".passage").text_content() == PASSAGE
    assert explorer.locator("h3").text_content() == QUESTION
    assert explorer.locator("mark.predicted").all_text_contents() == ["<b> & go </script>"]
    assert explorer.locator("mark.gold").all_text_contents() == ["🎉 in 東京"]
    assert explorer.locator(".chip").text_content() == "$2 and cake is $5−1.5"
    assert explorer.get_by_label("Model", exact=True).text_content() == NAME
    assert explorer.locator("h2").text_content() == NAME
    assert explorer.locator("img, u, h1, mjx-container").count() == 0


def shown_threshold(explorer):
    text = explorer.get_by_label("Threshold", exact=True).input_value()
    return float(text.replace("−", "-").replace("∞", "inf"))


def type_threshold(explorer, value):
    box = explorer.get_by_label("Threshold", exact=True)
    box.fill(str(value))
    box.press("Enter")


def choose_model(explorer, name):
    explorer.get_by_label("Model", exact=True).select_option(label=name)
