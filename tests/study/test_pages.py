"""A notebook's HTML page, as a colleague gets it."""

# ruff: noqa: F811

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from qa_lib.analysis import plots
from qa_lib.study import phone
from qa_lib.study.page import MEANINGS
from qa_lib.study.paths import ShortPaths
from qa_lib.study.report import HEADINGS, OWN_HEADINGS
from qa_lib.study.runner import execute
from tests.explorer.checks import check_figures, fix, prefer_dark, type_threshold
from tests.explorer.conftest import browser, page  # noqa: F401
from tests.explorer.samples import relabelled, shipping

DATA, SYSTEMS = shipping()
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
CELLS = [
    new_markdown_cell(
        "# Ships & salt\n\nThe opening.\n\n$$a = b + c + d + e + f + g \\qquad h = i + j + k + l + m$$"
    ),
    new_code_cell("out = readers = None", metadata={"tags": ["parameters"]}),
    new_code_cell(
        """from pathlib import Path
import qa_lib as qa
from qa_lib.study.report import Report
from tests.explorer.samples import reader, shipping

data, systems = shipping()
systems = dict(zip(readers.split(", "), systems.values()))
facts = {"kind": "reference", "train_questions": 130319, "train_seconds": 1234.5, "select_f1": 50.0}
records = {name: {"name": name, **facts} for name in systems}
show = Report("ships", "demo", data, systems, records, Path(out), False)
show.text(f"The finding is in {out}/readers.")""",
        metadata={"tags": ["outcome"]},
    ),
    new_code_cell("show.source(reader)"),
    new_code_cell("display(show.results(), show.scores('Ships'), qa.ask_box(reader))"),
    new_code_cell("show.explorer()"),
]


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """The page of a notebook that was given absolute paths."""
    home = tmp_path_factory.mktemp("private")
    nbformat.write(new_notebook(cells=CELLS, metadata={"kernelspec": KERNEL}), home / "ships.ipynb")
    parameters = {"out": str(home / "out"), "readers": f"{home}/one/model, {home}/two/model"}
    assert execute(home / "ships.ipynb", parameters, home / "out") is None
    return home / "out" / "ships.html"


def test_the_finding_is_first_and_the_code_is_folded(sent, page):
    page.goto(sent.as_uri())
    shown = page.locator("body").inner_text()
    assert shown.split()[:7] == ["Ships", "&", "salt", "The", "finding", "is", "in"]
    assert page.title() == "Ships & salt"
    assert not any(code in shown for code in ("import", "def reader", "VBox", "<Ask box>"))
    page.get_by_text("Code", exact=True).first.click()
    expect(page.get_by_text("def reader")).to_be_visible()
    page.get_by_text("What the headings mean").click()
    expect(page.locator("dt")).to_have_text(page.locator("thead th").all_text_contents()[1:])
    assert phone.ON_PHONE not in sent.with_suffix(".ipynb").read_text()


def test_no_folder_of_the_sender_is_named(sent, page):
    page.goto(sent.as_uri())
    assert sent.parents[1].name not in sent.read_text("utf-8")
    expect(page.locator(".outcome")).to_have_text("The finding is in out/readers.")
    names = ["one/model", "two/model"]
    expect(page.locator("td:first-child")).to_have_text(names)
    expect(page.frame_locator("iframe").get_by_label("Model", exact=True).locator("option")).to_have_text(
        names
    )


def test_it_fits_a_phone(sent, page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(sent.as_uri())
    beyond = """() => [...document.querySelectorAll("td, img, math, iframe")]
        .filter((each) => each.getBoundingClientRect().right > 390).length"""
    assert (page.evaluate(beyond), page.evaluate("document.documentElement.scrollWidth") <= 390) == (0, True)
    expect(page.locator("td[data-heading=AUROC]").first).to_be_visible()
    width, natural = page.locator("img").evaluate("image => [image.clientWidth, image.naturalWidth]")
    assert natural == phone.DPI * phone.WIDTH
    assert plots.STYLE["ytick.labelsize"] / 72 * width / phone.WIDTH >= 10.5  # pixels


def test_it_follows_the_theme(sent, page):
    page.goto(sent.as_uri())
    expect(page.locator("html")).to_have_css("background-color", "rgb(255, 255, 255)")
    prefer_dark(page)
    expect(page.locator("html")).to_have_css("background-color", "rgb(22, 24, 29)")
    expect(page.locator("body")).to_have_css("color", "rgb(231, 233, 238)")


def test_its_explorer_keeps_its_state_and_its_edits(sent, page):
    page.goto(sent.as_uri())
    explorer = page.frame_locator("iframe")
    explorer.locator("[data-key=all]").click()
    explorer.locator("[data-id=q0]").get_by_text("Fix label").click()
    fix(explorer, "No answer")
    type_threshold(explorer, -1.25)
    page.wait_for_function("() => location.hash.includes('-1.25')")
    page.reload()
    check_figures(explorer, relabelled(DATA, {"q0": []}), SYSTEMS["first"].at(-1.25))


def test_every_heading_of_the_scores_is_explained():
    assert {each.lower() for each in [*HEADINGS.values(), *OWN_HEADINGS.values()] if each} <= MEANINGS.keys()


def test_paths_are_cut_in_names_and_in_figures_but_stay_apart():
    names = [
        "/home/me/a/best.json + /home/me/a/odds.json",
        "/home/me/b/best.json",
        "/srv/bert, fine-tuned",
        "org/bert",
    ]
    short, cut = ShortPaths(names), ["a/best.json + odds.json", "b/best.json", "bert, fine-tuned", "org/bert"]
    assert list(map(short, names)) == cut
    assert (
        list(short.in_labels(pd.DataFrame(index=names)).index)
        == list(short.in_labels(dict.fromkeys(names)))
        == cut
    )
