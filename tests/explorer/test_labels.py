"""Fixing labels in the saved file, where the browser has to score them."""

import random

import pytest
from playwright.sync_api import expect

import qa_lib as qa
from qa_lib.analysis.metrics import score
from qa_lib.analysis.rules import ARTICLES
from qa_lib.analysis.slices import slice_scores
from tests.explorer.checks import (
    check_figures,
    choose_model,
    downloaded,
    exported,
    fix,
    listed,
    select_text,
    shown_threshold,
)
from tests.explorer.samples import PASSAGE, awkward, relabelled, shipping, span

DATA, SYSTEMS = shipping()


def gold(example, text):
    return qa.Gold(text, example.context.index(text))


def edited_explorer(data, systems, golds):
    """As if the browser had given every question these gold answers."""
    explorer = qa.explore(data, systems)
    explorer.set_state({"_edits": {str(n): [list(map(list, each))] for n, each in enumerate(golds)}})
    return explorer


def check_outcomes(page, data, predictions):
    page.click("[data-key=all]")
    outcome = score(data, predictions).at(predictions.threshold)
    kinds = ("exact", "type1", "type2", "type3")
    expected = [next(kind for kind in kinds if outcome[kind][n]) for n in range(len(data))]
    rows = exported(page)
    assert [row["outcome"].replace("correct", "exact") for row in rows] == expected
    assert [float(row["f1"]) for row in rows] == pytest.approx(outcome["f1"], abs=6e-5)
    check_figures(page, data, predictions)


def test_edits_score_at_once_are_listed_survive_and_can_be_undone(show, tmp_path):
    page = show(DATA, SYSTEMS)
    page.click("[data-key=all]")
    select_text(page.locator("[data-id=q0] .passage"), "Port Alder ")
    fix(page, "Replace gold")
    expect(page.locator(".fixing q")).to_have_text("Port Alder")
    select_text(page.locator("[data-id=q0] .passage"), "salt")
    fix(page, "Add as gold")
    page.locator("[data-id=q1]").get_by_text("Fix label").click()
    fix(page, "No answer")
    select_text(page.locator("[data-id=q2] .passage"), "Captain Imre Voss")
    fix(page, "Add as gold")
    answers = {"q0": ["Port Alder", "salt"], "q1": [], "q2": ["Captain Imre Voss"]}
    fixed = relabelled(DATA, answers)
    check_figures(page, fixed, SYSTEMS["first"])

    page.reload()
    page.click("[data-key=edited]")
    assert listed(page) == list(answers)
    expect(page.locator(".edited .golds")).to_have_text(["Imre Voss", "May", "no answer"])
    assert downloaded(page, "Download") == fixed.save(tmp_path / "fixed.json").read_bytes()
    page.get_by_label("Slice by").select_option(label="Answer length")
    rows = slice_scores(fixed, [SYSTEMS["first"]]).query("slice == 'answer length'")
    expected = {row.label: f"{row.f1:.1f}" for row in rows.itertuples()}
    shown = (page.locator(f".slice .{part}").all_text_contents() for part in ("name", "f1"))
    assert dict(zip(*shown, strict=True)) == expected
    for name, predictions in reversed(SYSTEMS.items()):
        choose_model(page, name)
        check_figures(page, fixed, predictions)
    page.get_by_text("Go to best F1").click()
    assert shown_threshold(page) == qa.tune_threshold(fixed, SYSTEMS["first"])

    choose_model(page, "second")
    page.locator("[data-id=q0]").get_by_text("Undo").click()
    check_figures(page, relabelled(DATA, answers | {"q0": ["Port Alder"]}), SYSTEMS["second"])
    for key in answers:
        page.locator(f"[data-id={key}]").get_by_text("Undo").click()
    check_figures(page, DATA, SYSTEMS["second"])
    page.reload()
    expect(page.locator(".title")).not_to_contain_text("edited")


def test_offsets_count_code_points_in_an_excerpt(show, tmp_path):
    context = f"{PASSAGE}\r\n\ud83d " * 30 + "Tom 😀 fell."
    data = qa.Dataset([qa.Example("a", "", "Who?", context, (qa.Gold("absent", None),))], "x.v2.json.gz")
    page = show(data, qa.Predictions({"a": (span(context, "fell"),)}))
    select_text(page.locator(".passage"), "Tom 😀 fe")
    fix(page, "Add as gold")
    expect(page.locator("mark.gold")).to_have_text(["Tom 😀 ", "fe"])
    example = data[0]._replace(answers=(*data[0].answers, gold(data[0], "Tom 😀 fe")))
    saved = qa.Dataset([example]).save(tmp_path / "fixed.json")
    assert downloaded(page, "Download") == saved.read_bytes()


def test_the_keyboard_can_accept_an_answer(show):
    data, systems = awkward()
    page = show(data, systems)
    page.get_by_text("Fix label").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("[data-figure=exact]")).to_have_text("100.0")
    expect(page.locator(".fixing q")).to_have_text("<b> & go </script>")
    expect(page.get_by_text("Replace gold")).to_be_focused()
    fix(page, "Undo")  # which stays at hand, though the question has left the errors
    expect(page.locator("[data-figure=exact]")).to_have_text("0.0")


def test_a_page_saved_with_edits_lets_them_be_undone_for_good(show):
    page = show(edited_explorer(DATA, SYSTEMS, [[], []]))
    page.click("[data-key=edited]")
    page.locator("[data-id=q0]").get_by_text("Undo").click()
    page.reload()
    check_figures(page, relabelled(DATA, {"q1": []}), SYSTEMS["first"])


@pytest.mark.slow
def test_two_tabs_keep_each_others_edits(show):
    page = show(DATA, SYSTEMS)
    (other := page.context.new_page()).goto(page.url)
    for tab, key in ((page, "q0"), (other, "q1")):
        tab.bring_to_front()
        tab.click("[data-key=all]")
        tab.locator(f"[data-id={key}]").get_by_text("Fix label").click()
        fix(tab, "No answer")
    other.reload()
    check_figures(other, relabelled(DATA, {"q0": [], "q1": []}), SYSTEMS["first"])


def test_a_browser_that_cannot_store_edits_says_so(show):
    page = show(*awkward())
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    page.get_by_text("Fix label").click()
    fix(page, "No answer")
    expect(page.locator(".fixing")).to_contain_text("Download them before you leave")
    expect(page.locator("[data-figure=type2]")).to_have_text("1")


def test_likely_label_errors_come_first(show):
    calls = {  # three systems' answers, and their margins
        "right": (("May", "May", "May"), -9),
        "unsure": (("salt", "salt", "salt"), -1),
        "split": (("salt", "Port", "Ship"), -8),
        "one sure": (("salt", "May", "May"), -8.5),
        "wrong label": (("salt", "salt", "salt"), -7),
        "unanswerable": (("salt", "salt", "salt"), 9),
        **{f"filler {n}": (("May",) * 3, -2 - n / 10) for n in range(10)},
    }
    data = qa.Dataset(DATA[1]._replace(id=key) for key in calls)
    margins = {key: margin for key, (_, margin) in calls.items()}
    spans = [{key: (qa.Span(texts[n]),) for key, (texts, _) in calls.items()} for n in range(3)]
    page = show(data, {str(n): qa.Predictions(each, margins) for n, each in enumerate(spans)})
    page.get_by_label("Order").select_option(label="Likely label errors")
    assert listed(page) == ["unanswerable", "wrong label", "split", "unsure", "one sure"]


def test_the_browser_scores_as_python_does_by_every_rule(show):
    words = [
        "the",
        "The",
        "a",
        "an",
        "añ",
        "éa",
        "a_",
        "a1",
        "der",
        "Eine",
        "los",
        "là",
        "الكتاب",
        "của",
        "ΟΔΟΣ",
    ]
    words += [
        "İ",
        "e\u0301",
        "é",
        "3.5",
        "35",
        "東京",
        "都",
        "ไทย",
        "서울은",
        "서울",
        "😀",
        "हिन्दी",
        "a\u0301",
    ]
    joints = [" ", " ", "", "-", "–", "’", "《", ")", "。", "$", "\n", "\x1c", "\x85", "\xa0", "\ufeff"]
    draw = random.Random(0)

    def text(pool):
        return "".join(draw.choice(pool) + draw.choice(joints) for _ in range(draw.randrange(1, 4)))

    pools = [draw.sample(words, 2) for _ in range(400)]
    golds = [[qa.Gold(text(pool), None) for _ in range(draw.randrange(3))] for pool in pools]
    spans = {str(n): (qa.Span(text(pool)),) if n % 9 else () for n, pool in enumerate(pools)}
    for language in sorted({*ARTICLES, "ko", "zh", "hi", "ja"}):
        data = qa.Dataset((qa.Example(key, "", "?", "Text.") for key in spans), language=language)
        explorer = edited_explorer(data, predictions := qa.Predictions(spans), golds)
        check_outcomes(show(explorer), explorer.data, predictions)


def test_the_browser_scores_and_saves_as_python_does_on_squad(show, shared, squad_dev, tmp_path):
    folder = shared / "predictions"
    predictions = qa.load_predictions(folder / "roberta.json", null_odds=folder / "roberta.null_odds.json")
    unlabelled = qa.Dataset((example._replace(answers=()) for example in squad_dev), squad_dev.name)
    explorer = edited_explorer(unlabelled, predictions, [example.answers for example in squad_dev])
    assert explorer.data.examples == squad_dev.examples
    page = show(explorer)
    for key, threshold in (("End", float("inf")), ("Home", -float("inf"))):
        page.get_by_role("slider").press(key)
        check_outcomes(page, squad_dev, predictions.at(threshold))
    assert downloaded(page, "Download") == squad_dev.save(tmp_path / "dev.json").read_bytes()
