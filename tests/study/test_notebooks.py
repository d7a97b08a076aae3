"""The notebooks under the other profiles, with tiny models."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import qa_lib as qa

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_paper_profile_with_sizes_cut_down(run_all, squad_folder, tiny):
    weights = {name: tiny[name] for name in ("bert", "gpt1", "gpt2", "glove", "elmo")} | {
        "word2vec": tiny["glove"]
    }
    finished = run_all(
        "--profile",
        "paper",
        "--data",
        squad_folder,
        train_questions=6,
        dev_questions=30,
        epochs=1,
        trials=2,
        minilm=tiny["bert"],
        checkpoint=tiny["roberta"],
        generator=tiny["t5"],
        new_domain=squad_folder / "dev.jsonl",
        test_sets=squad_folder / "dev.jsonl",
        **weights,
    )
    assert finished.returncode == 0, finished.stderr[-3000:]
    assert {row["kind"] for row in finished.rows.values()} == {"trained", "ensemble", "reference"}
    second, fourth = (finished.rows[f"bert + linear + report 1 + #{number}"]["run"] for number in (2, 4))
    assert qa.Run(fourth).config.training.start_from == second


@pytest.mark.slow
def test_published_runs_rebuild_a_notebook_from_the_dev_file_alone(run_all, squad_folder, tiny, tmp_path):
    root = tmp_path / "checkout"
    for name in ("qa_lib", "notebooks"):
        shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("results"))
    shutil.copy(ROOT / "run_all.py", root)
    options = {"root": root, "glove": tiny["glove"]}
    trained = run_all(
        "bidaf_variants",
        "--profile",
        "cpu",
        "--data",
        squad_folder,
        "--publish",
        runs="glove + bidaf",
        **options,
    )
    (tmp_path / "dev-only").mkdir()
    shutil.copy(squad_folder / "dev.jsonl", tmp_path / "dev-only")
    rebuilt = run_all(
        "bidaf_variants", "--profile", "published", "--data", tmp_path / "dev-only", "--publish", root=root
    )
    assert (trained.returncode, rebuilt.returncode) == (0, 0), trained.stderr + rebuilt.stderr
    assert rebuilt.rows["glove + bidaf"]["report_f1"] == trained.rows["glove + bidaf"]["report_f1"]
    assert rebuilt.rows["glove + bidaf + features"]["kind"] == "not run"
    text = (root / "notebooks" / "bidaf_variants.ipynb").read_text()
    assert 'profile = \\"published\\"' in text
    assert [
        each for each in (str(tmp_path.parent), "widget-state", "widget-view", "Fernwick") if each in text
    ] == []
    assert (root / "figures" / "bidaf_variants-scores.png").exists()


@pytest.mark.slow
def test_robustness_takes_the_users_reader_and_files(run_all, squad_folder, tiny, tmp_path):
    reader = qa.Reader.load(tiny["roberta"]).at(99)
    reader.save(tmp_path / "mine")
    german = qa.Example("a", "", "Wer hat das Rennen gewonnen?", "Die Mira", (qa.Gold("Mira", 4),))
    file = qa.Dataset([german]).save(tmp_path / "=fragen.de.json")
    files = f"{file}, {squad_folder / 'train.jsonl'}"
    finished = run_all("robustness", readers=tmp_path / "mine", test_sets=files)
    assert finished.returncode == 0, finished.stderr[-3000:]
    table = pd.read_csv(finished.out / "robustness.csv", index_col="set")
    assert list(table.index) == ["squad", "'=fragen.de", "train"] and not table.abstains.any()
    data = qa.load_squad(squad_folder / "train.jsonl")
    assert table.f1["train"] == pytest.approx(qa.evaluate(data, reader.predict(data))["f1"])


def test_own_data_goes_from_a_file_to_a_saved_reader(run_all, squad_folder, tiny, tmp_path):
    data = qa.load_squad(squad_folder / "dev.jsonl")
    qa.Reader.load(tiny["roberta"]).predict(data).save(tmp_path / "=<b>$x$")
    files = f"{tmp_path}/=<b>$x$, {tmp_path}/=<b>$x$/best_spans.json + {tmp_path}/=<b>$x$/null_odds.json"
    readers = f"{tiny['roberta']}, {files}, {tmp_path}/empty"
    (tmp_path / "empty").mkdir()
    finished = run_all(
        "your_data", data=squad_folder / "dev.jsonl", readers=readers, fine_tune=tiny["bert"], epochs=1
    )
    assert finished.returncode == 0, finished.stderr[-3000:]
    assert sorted(row["kind"] for row in finished.rows.values()) == ["not run", *["reference"] * 3, "trained"]
    assert "=<b>" not in (finished.out / "your_data.html").read_text()

    (chosen,) = (row for row in finished.rows.values() if row["saved"])
    trained_on, held_out = data.split(0.6)
    assert not set(trained_on.articles) & set(held_out.articles)
    saved = qa.Reader.load(chosen["saved"]).predict(held_out)
    assert qa.evaluate(held_out, saved)["f1"] == float(chosen["select_f1"])
    assert qa.load_predictions(chosen["predictions"]).answers() == saved.answers()
    page = (finished.out / "your_data.html").read_text()
    assert page.index("</h1>") < page.index("The best reader is") < page.index("Give this notebook")
