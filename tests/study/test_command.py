import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import nbformat
import psutil
import pytest

import qa_lib as qa
from qa_lib import errors
from qa_lib.study.command import ORDER, declared, find, main, parser, plan
from qa_lib.study.outputs import Outputs
from qa_lib.study.parameters import FIELDS, Parameters
from qa_lib.study.profiles import extras_of, row_named
from qa_lib.study.summary import summarise

ROOT = Path(__file__).parents[2]


def notebook(path, code):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(code)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-p epoks 1", "Did you mean 'epochs'"),
        ("-p epochs many", "whole number"),
        ("aoa -p trials 3", "Unknown parameter 'trials'"),
        ("embedings", "Did you mean 'embeddings'"),
        ("--profile gpu", "Did you mean 'cpu'"),
        ("--profile cpu --data nowhere", "no such data folder"),
        ("--data .", "--profile cpu"),
        ("aoa -p runs minilm+bidav", "Did you mean 'bidaf'"),
        ("aoa -p runs minilm+linear+frozn", "Did you mean 'frozen'"),
        ("aoa -p runs glove+bidaf+minilm", "Unknown variant 'minilm'"),
        ("aoa -p runs minlm+linear", "Did you mean 'minilm'"),
        ("self_training -p runs minlm+linear+taught", "Did you mean 'minilm'"),
        ("aoa -p device cuda:99", "no device 'cuda:99'"),
        ("your_data -p data typo.csv", "typo.csv can't be read"),
        ("--publish -p epochs 1", "own settings"),
        (f"aoa --out {ROOT / 'notebooks'}", "would replace"),
        (f"aoa --out {ROOT}", "would replace"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("profile", ["demo", "Demo"])
def test_the_demo_runs_every_notebook(profile, tmp_path):
    jobs, _ = plan(parser().parse_args(["--profile", profile, "--out", str(tmp_path)]))
    assert tuple(path.stem for path in jobs) == ORDER


def test_failures_are_named_and_the_others_still_run(run_all, tmp_path):
    codes = {
        "dies": "import os; os._exit(1)",
        "raises": "1 / 0",
        "works": "import sys; print(sys.executable)",
    }
    notebooks = [notebook(tmp_path / f"{name}.ipynb", code) for name, code in codes.items()]
    finished = run_all(*notebooks)
    assert finished.returncode == 1
    dies, raises = finished.stderr.splitlines()[-2:]
    assert dies.startswith("dies failed: Its kernel died")
    assert raises == "raises failed: ZeroDivisionError: division by zero"
    assert "Traceback" not in finished.stderr
    assert sys.executable in (finished.out / "works.html").read_text()


def test_progress_starts_no_process_that_the_kernel_would_wait_for(run_all, tmp_path):
    code = """
import psutil, tqdm
from qa_lib.progress import progress_of
list(progress_of("ours", range(3))), list(tqdm.tqdm(range(3), "another library's"))
assert psutil.Process().children() == []"""
    assert run_all(notebook(tmp_path / "bars.ipynb", code)).returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_leaves_no_kernel_behind(tmp_path, stop):
    code = "import os, sys, time; print(os.getpid(), file=sys.stderr, flush=True); time.sleep(300)"
    command = [sys.executable, ROOT / "run_all.py", notebook(tmp_path / "slow.ipynb", code), "aoa"]
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=listen
    ) as process:
        kernel = psutil.Process(int(next(line for line in process.stderr if line.strip().isdigit())))
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert not kernel.is_running()
    assert not (tmp_path / "out" / "aoa.ipynb").exists()


def test_a_failure_keeps_the_last_good_results(run_all, tmp_path):
    out, source = tmp_path / "out", notebook(tmp_path / "mine.ipynb", "1 + 1")
    assert run_all(source, "--out", out).returncode == 0
    before = {path: path.read_bytes() for path in out.glob("mine.*")}
    assert run_all(notebook(source, "1 / 0"), "--out", out).returncode == 1
    assert len(before) == 2 and {path: path.read_bytes() for path in out.glob("mine.*")} == before
    assert "ZeroDivisionError" in (out / "failed" / "mine.ipynb").read_text()


@pytest.mark.parametrize("name", ["results.csv", "aoa.html", "explorers/aoa.html", "figures/aoa-scores.png"])
@pytest.mark.parametrize("edited", [False, True])
def test_a_file_of_the_user_in_the_output_folder_is_never_replaced(tmp_path, name, edited):
    if edited:
        Outputs(tmp_path).write({name: b"ours"})
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(qa.InputError, match="would replace"):
        Outputs(tmp_path).write({"other.html": b"", name: b"new"})
    Outputs(tmp_path).write({}, outdated=[name])
    assert name.startswith("figures") or main(["aoa", "--out", str(tmp_path)]) == 2
    assert (tmp_path / name).read_text() == "mine" and not (tmp_path / "other.html").exists()


def test_copying_the_notebooks_never_overwrites(tmp_path):
    assert main(["--copy", str(tmp_path)]) == 0
    (tmp_path / "aoa.ipynb").write_text("edited")
    assert main(["--copy", str(tmp_path)]) == main(["--out", str(tmp_path)]) == 2
    assert (len(list(tmp_path.iterdir())), (tmp_path / "aoa.ipynb").read_text()) == (len(ORDER), "edited")


def test_a_name_in_results_csv_is_never_a_formula(tmp_path):
    figures = {"select_f1": 1.0, "report_f1": 2.0, "threshold": -1.5}
    summarise([{"name": "=1+1", "kind": "reference", "study": "demo", **figures}], tmp_path)
    assert (
        (tmp_path / "results.csv")
        .read_text()
        .splitlines()[1]
        .startswith("'=1+1,,,reference,,,,1.0,2.0,,-1.5")
    )


@pytest.mark.parametrize("name", ORDER)
def test_every_declared_parameter_is_checked(name):
    assert set() < set(declared(find(name))) <= FIELDS.keys()


def test_later_settings_win():
    name, parameters = (
        "bert + linear + report 1 + #3 + seed=11",
        Parameters("paper", epochs=1, seed=5, bert="a/b"),
    )
    config = row_named(name, parameters)
    training = config.training
    assert (training.learning_rate, training.batch_size * training.accumulation) == (2e-5, 8)
    assert (training.epochs, training.seed, config.embedder.name) == (1, 11, "a/b")
    assert extras_of(name, parameters)["threshold"] == 2.0


@pytest.mark.parametrize("names", [{"epoch": 5, "qa": qa}, {"qa": qa, "epoch": 5}, {"anything": 5, "qa": qa}])
def test_a_mistyped_parameter_in_a_cell_is_named(names):
    with pytest.raises(qa.InputError, match="Unknown parameter"):
        qa.Study("aoa", {"profile": "demo", "epochs": None} | names)
    assert qa.Study("aoa", {"profile": "demo", "bert": None, "qa": qa, "best": "mine"}).profile == "demo"


def test_a_row_is_never_called_taught_without_a_teacher():
    with pytest.raises(qa.InputError, match="lesson such as 'taught'"):
        list(qa.Study("aoa", {"profile": "demo", "runs": "minilm + linear + taught"}).plan({}))


def test_a_hint_in_a_notebook_names_no_flag(monkeypatch):
    monkeypatch.setattr(errors, "in_notebook", lambda: True)
    with pytest.raises(qa.InputError, match='glove = "FILE"'):
        list(qa.Study("aoa", {"profile": "demo", "runs": "glove + bidaf"}).plan({}))


def test_stopping_notebooks_that_run_side_by_side_leaves_no_process_behind(shared, tmp_path):
    command = [sys.executable, ROOT / "run_all.py", "--profile", "published", "--data", shared / "squad"]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        started = []
        while process.poll() is None and not any("ipykernel_launcher" in each.cmdline() for each in started):
            time.sleep(0.5)
            started = process.children(recursive=True)
        process.terminate()
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, psutil.wait_procs(started, timeout=10)[1]) == (130, [])
