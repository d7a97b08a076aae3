"""The widgets in a real JupyterLab, on loopback, with this interpreter as its kernel."""

import json
import math
import os
import pickle
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from tests.explorer import test_texts
from tests.explorer.checks import (
    check_awkward_text,
    check_figures,
    choose_model,
    fix,
    select_text,
    shown_threshold,
    type_threshold,
)
from tests.explorer.samples import PASSAGE, relabelled, shipping
from tests.explorer.stories import STORIES

pytestmark = pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")
DATA, SYSTEMS = shipping()
CELLS = {
    "explorer": """import ipywidgets
import qa_lib as qa
from qa_lib.explorer.ask import ask_box
from tests.explorer.samples import *

explorer, echo = qa.explore(*shipping()), ipywidgets.Label().add_class("echo")
def report(_):
    echo.value = f"{explorer.model} {explorer.threshold}"
explorer.observe(report, ["model", "threshold"])
display(explorer, echo)""",
    "awkward": "qa.explore(*awkward(), title=NAME)",
    "ask": "ask_box(reader)",
    "documents": """import pathlib
from tests.folders import rule_reader, searched
qa.explore(*(asked := searched(pathlib.Path('papers'))), reader=rule_reader())""",
    "ask documents": "ask_box(rule_reader(), asked[0].origin.documents)",
    "fresh": "fresh = qa.explore(*shipping(), reader=Attending())\nfresh",
    "given": "import pathlib, pickle\nqa.explore(*pickle.loads(pathlib.Path('given.pickle').read_bytes()))",
    "data": "print([each.answers for each in fresh.data][:2])",
    "assign": "explorer.model = 'vote'; explorer.threshold = -float('inf')",
}
READY = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # so that cells out of sight are drawn
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def address(browser, home):
    token = secrets.token_hex()
    kernel = {"display_name": "here", "language": "python", "name": "here"}
    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    write(home / "data/kernels/here/kernel.json", kernel | {"argv": launch})
    for plugin, settings in SETTINGS.items():
        write(home / f"config/lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings", settings)
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS.values()]
    write(home / "test.ipynb", nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {f"JUPYTER_{name}_DIR": str(home / name.lower()) for name in ("CONFIG", "DATA", "RUNTIME")}
    environment |= {"JUPYTER_TOKEN": token, "IPYTHONDIR": str(home / "ipython")}
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1", f"--port={port}"]
    command += [
        "--ServerApp.port_retries=0",
        "--LabApp.extension_manager=readonly",
        "--expose-app-in-browser",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--allow-root")
    log = home / "log.txt"
    with log.open("w") as file:
        server = subprocess.Popen(command, cwd=home, env=os.environ | environment, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 180
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/lab/tree/test.ipynb?token={token}"
    finally:
        server.terminate()  # which stops its kernel too
        server.wait(120)


@pytest.fixture(scope="module")
def lab(browser, address):
    page = browser.new_page(viewport={"width": 1400, "height": 1100})
    page.set_default_timeout(180_000)
    page.goto(address)
    page.wait_for_function(READY)
    run(page, "explorer")
    yield page
    page.close()


def run(lab, name):
    """Runs one of CELLS, and returns its output."""
    index = list(CELLS).index(name)
    lab.evaluate(
        """index => {
            jupyterapp.shell.currentWidget.content.activeCellIndex = index;
            return jupyterapp.commands.execute("notebook:run-cell");
        }""",
        index,
    )
    return lab.locator(".jp-Cell").nth(index).locator(".jp-OutputArea")


def test_the_slider_moves_the_counts_and_python_follows_and_leads(lab):
    explorer, echo = lab.locator(".qa-explorer").first, lab.locator(".echo")
    check_figures(explorer, DATA, SYSTEMS["first"])
    slider = explorer.get_by_role("slider")
    for key in ("ArrowDown", "End", "Home", "PageUp"):
        before = shown_threshold(explorer)
        slider.press(key)
        assert shown_threshold(explorer) != before
        check_figures(explorer, DATA, SYSTEMS["first"].at(shown_threshold(explorer)))
        expect(echo).to_have_text(f"first {shown_threshold(explorer)}")
    choose_model(explorer, "second")
    expect(echo).to_have_text("second 1.5")
    run(lab, "assign")
    check_figures(explorer, DATA, SYSTEMS["vote"].at(-math.inf))
    assert shown_threshold(explorer) == -math.inf


def test_keys_reach_the_explorer_and_not_the_notebook(lab):
    explorer = lab.locator(".qa-explorer").first
    explorer.locator("[data-key=all]").press("Enter")
    lab.keyboard.type("ndda")  # the notebook would delete this cell and add another
    expect(explorer.get_by_role("status")).to_have_text("11–20 of 60")
    assert lab.locator(".jp-Cell").count() == len(CELLS)


def test_text_shows_literally(lab):
    explorer = run(lab, "awkward").locator(".qa-explorer")
    check_awkward_text(explorer)
    explorer.scroll_into_view_if_needed()
    width = explorer.locator(".chart").evaluate("chart => chart.clientWidth")
    expect(explorer.locator(".chart svg")).to_have_attribute("width", str(width))


def test_the_ask_box(lab):
    box = run(lab, "ask")
    expect(box).to_contain_text("Paste a passage, type a question")
    box.get_by_placeholder("Paste a passage").fill(PASSAGE)
    question = box.get_by_placeholder("Ask a question")
    question.fill("Is it <b>")
    question.press("Enter")
    expect(box.locator("mark")).to_have_text("<b>")
    assert box.locator(".passage").text_content() == PASSAGE
    assert box.locator("img, mjx-container").count() == 0
    box.get_by_placeholder("Paste a passage").fill("A line.\n" * 300 + "Here is <b> at last.")
    box.get_by_role("button", name="Ask").click()
    expect(box).to_contain_text("at last")
    box.locator("mark").locator("..").scroll_into_view_if_needed()
    expect(box.locator("mark")).to_be_in_viewport()
    box.get_by_placeholder("Paste a passage").fill("Nothing here.")
    box.get_by_role("button", name="Ask").click()
    expect(box).to_contain_text("abstains")
    assert box.locator("mark").count() == 0
    question.fill("fail")
    question.press("Enter")
    expect(box).to_contain_text("The reader failed: No <b>luck</b>.")


def test_documents_can_be_asked_from_the_explorer_and_from_the_box(lab):
    explorer = run(lab, "documents")
    explorer.locator(".card", has_text="Which otter").get_by_text("What if").click()
    expect(explorer.locator(".result .file")).to_have_text("Sourceotters.txt")
    box = run(lab, "ask documents")
    box.get_by_placeholder("Ask a question").fill("Who was the otter race won by?")
    for file, shown in ("", "Mira"), ("Boats", "Tom"):
        box.get_by_placeholder("Name one file of papers").fill(file)
        box.get_by_role("button", name="Ask").click()
        expect(box.locator("mark")).to_have_text(shown)
    expect(box.locator(".file")).to_have_text("Sourcedeep/boats.md")
    expect(box.locator(".passage")).to_contain_text("Use <b> & $2.")
    box.get_by_placeholder("Name one file of papers").fill("bots.md")
    box.get_by_role("button", name="Ask").click()
    expect(box).to_contain_text("Did you mean 'deep/boats.md'?")


@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.__name__)
def test_in_the_lab(lab, story):
    story(run(lab, "fresh").locator(".qa-explorer"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "test",
    [
        test_texts.test_a_search_overlooks_form_and_marks_what_it_finds,
        test_texts.test_like_names_are_told_apart_with_both_thresholds,
        test_texts.test_the_workbook_keeps_text,
        test_texts.test_any_slice_can_be_found,
        test_texts.test_direction_goes_by_most_words,
    ],
    ids=lambda test: test.__name__,
)
def test_texts_in_the_lab(lab, home, test):
    def show(*arguments):
        (home / "given.pickle").write_bytes(pickle.dumps(arguments))
        return run(lab, "given").locator(".qa-explorer")

    test(show)


def test_what_if_opens_a_question_with_its_attention_map(lab):
    explorer = run(lab, "fresh").locator(".qa-explorer")
    explorer.locator("[data-key=all]").click()
    explorer.locator("[data-id=q0]").get_by_text("What if").click()
    question, result = explorer.get_by_label("Ask a question"), explorer.locator(".result")
    expect(question).to_have_value(DATA[0].question)
    expect(explorer.get_by_label("Paste a passage")).to_have_value(DATA[0].context)
    expect(result).to_contain_text("abstains")
    question.clear()
    lab.keyboard.type("Was it in May\n")
    expect(result.locator("mark")).to_have_text("May")
    expect(result.locator("td[title='May → May: 1']")).to_be_visible()
    assert result.locator("th[scope=col]").all_text_contents() == DATA[0].context.split()
    choose_model(explorer, "second")  # which has no reader
    expect(explorer.get_by_role("button", name="What if")).to_have_count(0)


def test_the_explorer_follows_the_theme(lab):
    explorer = lab.locator(".qa-explorer").first
    expect(explorer).to_have_css("color-scheme", "light")
    lab.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(explorer).to_have_css("color-scheme", "dark")


def test_edits_reach_python_and_outlast_a_reload_and_a_new_run(lab):
    output = run(lab, "fresh")
    explorer, fixed = output.locator(".qa-explorer"), relabelled(DATA, {"q0": ["Port Alder"]})
    explorer.locator("[data-key=all]").click()
    select_text(explorer.locator("[data-id=q0] .passage"), "Port Alder")
    fix(explorer, "Replace gold")
    type_threshold(explorer, -1.25)
    answers = str([each.answers for each in fixed][:2])
    expect(run(lab, "data")).to_have_text(answers)

    lab.evaluate("jupyterapp.shell.currentWidget.context.save()")
    lab.reload()
    lab.wait_for_function(READY)
    check_figures(explorer, fixed, SYSTEMS["first"].at(-1.25))
    expect(explorer.locator("[data-key=all]")).to_have_attribute("aria-pressed", "true")
    expect(output.locator(".qa-stand-in")).to_be_hidden()

    run(lab, "fresh")
    check_figures(explorer, fixed, SYSTEMS["first"])
    expect(run(lab, "data")).to_have_text(answers)


def test_without_its_kernel_the_table_stands_in(lab):
    """The last test, as it ends the kernel."""
    output = run(lab, "fresh")
    expect(output.locator(".qa-explorer")).to_be_visible()
    lab.evaluate("jupyterapp.shell.currentWidget.context.save()")
    lab.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    lab.reload()
    error = output.get_by_text("Error displaying widget")
    expect(error).to_be_attached()
    expect(error).to_be_hidden()
    expect(output.get_by_role("row", name="second")).to_be_visible()
