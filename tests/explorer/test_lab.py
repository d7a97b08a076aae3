"""The widgets in a real JupyterLab, on loopback, with this interpreter as its kernel."""

import json
import math
import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from tests.explorer.checks import check_awkward_text, check_figures, choose_model, shown_threshold
from tests.explorer.samples import PASSAGE, shipping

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
    "assign": "explorer.model = 'vote'; explorer.threshold = -float('inf')",
}
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # so that cells out of sight are drawn
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory):
    home, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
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
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )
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
    box.get_by_placeholder("Paste a passage").fill(PASSAGE)
    question = box.get_by_placeholder("Ask a question")
    question.fill("Is it <b>")
    question.press("Enter")
    expect(box.locator("mark")).to_have_text("<b>")
    assert box.locator("mark").locator("..").text_content() == PASSAGE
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


def test_the_explorer_follows_the_theme(lab):
    explorer = lab.locator(".qa-explorer").first
    expect(explorer).to_have_css("color-scheme", "light")
    lab.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(explorer).to_have_css("color-scheme", "dark")
