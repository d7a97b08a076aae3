"""Every notebook, really executed on the demo corpus."""

import csv
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

import qa_lib as qa
from qa_lib.study.command import ORDER
from tests.explorer.chromium import MISSING, chromium, executable
from tests.needs import need

ROOT = Path(__file__).parents[2]


def tracked_files():
    return {
        path: path.stat().st_mtime_ns
        for name in ("notebooks", "figures")
        for path in (ROOT / name).rglob("*")
    }


def shown(notebook):
    cells = nbformat.read(notebook, 4).cells
    return [output.data for cell in cells for output in cell.get("outputs", ()) if "data" in output]


@pytest.fixture(scope="module")
def demo_study(run_all):
    before = tracked_files()
    with ThreadPoolExecutor() as pool:  # a second command trains ahead, into the same cache
        ahead, finished = pool.submit(run_all, "self_training", "search"), run_all()
    for each in finished, ahead.result():
        assert each.returncode == 0, each.stderr[-3000:]
    assert tracked_files() == before
    return finished


def test_the_demo_trains_readers_that_differ(demo_study):
    rows = demo_study.rows
    assert {row["kind"] for row in rows.values()} == {"trained", "ensemble", "not run"}
    assert {row["head"] for row in rows.values()} >= {
        "none",
        "linear",
        "conv",
        "bidaf",
        "qanet",
        "aoa",
        "aoa-rescale",
    }
    assert (rows["glove + bidaf"]["report_f1"], "-p glove FILE" in rows["glove + bidaf"]["note"]) == (
        "",
        True,
    )
    if "not run" not in rows["minilm + linear"]["kind"]:
        names = (
            "home-trained word2vec + linear",
            "home-trained word2vec + bidaf + features",
            "minilm + linear",
        )
        blind, bidaf, minilm = (float(rows[name]["report_f1"]) for name in names)
        assert blind + 10 < bidaf < minilm
    assert all(name in demo_study.stdout for name in rows)


def test_results_are_those_of_the_stored_predictions(demo_study, demo):
    select, report = demo[1].split()
    for row in demo_study.rows.values():
        if row["kind"] == "trained":
            predictions = qa.Run(row["run"]).predictions
            tuned = predictions.at(qa.tune_threshold(select, predictions))
            assert float(row["report_f1"]) == qa.evaluate(report, tuned)["f1"]


@pytest.mark.parametrize("name", ORDER)
def test_each_notebook_shows_a_table_a_figure_and_the_explorer(demo_study, name):
    outputs = shown(demo_study.out / f"{name}.ipynb")
    tables = [each["text/html"] for each in outputs if "<table" in each.get("text/html", "")]
    assert len(tables) >= 2
    assert all("demo" in table for table in tables)
    assert any("image/png" in each for each in outputs)
    assert any(each["text/plain"].startswith("<Explorer") for each in outputs)
    assert "The answer (demo)" in outputs[0]["text/html"] or name == "your_data"
    for exported in f"figures/{name}-*.png", f"figures/{name}-*.pdf", f"tables/{name}-*.tex":
        assert list(demo_study.out.glob(exported))


def test_taught_rows_name_their_teacher_and_take_as_many_updates_as_their_rival(demo_study):
    rows = [row for row in demo_study.rows.values() if row["notebook"] == "self_training"]
    taught = [row for row in rows if row["teacher"]]
    assert len(taught) == 5 and all(row["name"].endswith("taught") for row in taught)
    assert {row["teacher"] for row in taught} == {"minilm + linear", rows[0]["name"]}
    updates = [qa.Run(row["run"]).history.step.max() for row in rows]
    assert max(updates) < 1.15 * min(updates)


@pytest.mark.slow
def test_a_taught_row_can_run_without_the_others(demo_study, run_all):
    name = next(name for name in demo_study.rows if name.endswith("self-taught"))
    rows = run_all("self_training", runs=name).rows
    assert list(rows) == [name] and rows[name]["report_f1"] == demo_study.rows[name]["report_f1"]


def test_robustness_scores_each_reader_on_each_set(demo_study, demo):
    with (demo_study.out / "robustness.csv").open() as file:
        rows = {(row["name"], row["set"]): row for row in csv.DictReader(file)}
    report = demo[1].split()[1]
    asked = report.subset(each.id for each in report if each.answers).sample(40)
    system = qa.Run(demo_study.rows["minilm + linear"]["run"]).predictions
    found = rows["minilm + linear", "squad"]
    assert len(rows) == 6 and found["span_f1"] == found["official_span_f1"]
    assert float(found["span_f1"]) == pytest.approx(qa.compare(asked, {"a": system}).span_f1["a"])


@pytest.mark.slow
def test_the_ensembles_cells_give_the_same_numbers_when_run_again(demo_study, run_all, tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / "ensembles.ipynb", 4)
    first = next(n for n, cell in enumerate(notebook.cells) if "members, leader =" in cell.source)
    notebook.cells += [
        nbformat.v4.new_code_cell(cell.source) for cell in notebook.cells[first:] if cell.cell_type == "code"
    ]
    nbformat.write(notebook, tmp_path / "twice.ipynb")
    twice = run_all(tmp_path / "twice.ipynb").rows
    assert "stack" in twice and all(
        row["report_f1"] == demo_study.rows[name]["report_f1"] for name, row in twice.items()
    )


def test_the_slider_works_in_the_exported_page_without_a_network(demo_study):
    need(executable(), MISSING)
    with chromium() as browser:
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (demo_study.out / "bert_thresholds.html").as_uri())
        explorer = page.frame_locator("iframe")
        explorer.get_by_role("slider").press("End")
        expect(explorer.locator("[data-figure=type1]")).to_have_text("0")
        explorer.get_by_role("slider").press("Home")
        expect(explorer.locator("[data-figure=type2]")).to_have_text("0")
        assert [url for url in requests if not url.startswith("data:")] == [address]


def test_bare_papermill_runs_a_notebook_and_refuses_a_mistyped_name(demo_study, tmp_path):
    command = [sys.executable, "-m", "papermill", ROOT / "notebooks" / "bidaf_variants.ipynb", "done.ipynb"]
    command += ["-p", "profile", "demo"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True}
    mistyped = subprocess.run([*command, "-p", "epoks", "1"], **options)
    assert (mistyped.returncode, "Did you mean 'epochs'" in mistyped.stderr) == (1, True)
    assert subprocess.run([*command, "-p", "batch_size", "16"], **options).returncode == 0
    assert shown(tmp_path / "done.ipynb")[-1]["text/plain"].startswith("<Explorer")
    assert os.listdir(tmp_path) == ["done.ipynb"]  # noqa: PTH208


@pytest.mark.slow
def test_a_renamed_copy_gets_its_own_outputs_and_can_run_twice(demo_study, run_all, tmp_path):
    copy = shutil.copy(ROOT / "notebooks" / "bidaf_variants.ipynb", tmp_path / "mine.ipynb")
    assert [run_all(copy, "--out", tmp_path / "out").returncode for _ in range(2)] == [0, 0]
    assert "<iframe" in (tmp_path / "out" / "mine.html").read_text()
    assert len((tmp_path / "out" / "results.csv").read_text().splitlines()) == 6


def test_a_page_shows_its_equations_without_a_script(demo_study):
    page = (demo_study.out / "bidaf_variants.html").read_text()
    assert page.count("<math") >= 8 and "\\circ" not in page
