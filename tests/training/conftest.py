import json
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.torch import load_file


@pytest.fixture
def data(demo):
    """What job.py trains and scores on."""
    return demo[0].sample(25), demo[1].sample(20)


@pytest.fixture
def bidaf(tiny):
    """Settings with all that a checkpoint must carry: dropout, Adadelta's state and a weight average."""
    pair = {"embedder": "glove", "vectors": tiny["glove"], "head": "bidaf", "characters": True}
    return pair | {"hidden": 8, "epochs": 3, "batch_size": 6, "monitor_questions": 8}


@pytest.fixture
def bert(tiny):
    return {
        "embedder": tiny["bert"],
        "transformer_dropout": 0.1,
        "epochs": 3,
        "batch_size": 3,
        "accumulation": 2,
    }


@pytest.fixture
def start():
    """Start job.py. It prints each step's number."""
    processes = []

    def start(settings, pause=0, launcher=(), **options):
        command = [
            sys.executable,
            *launcher,
            Path(__file__).with_name("job.py"),
            json.dumps(settings),
            str(pause),
        ]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def weights():
    def weights(run):
        files = sorted((run.folder / "reader").glob("*.safetensors"))
        return {name: tensor for file in files for name, tensor in load_file(file).items()}

    return weights
