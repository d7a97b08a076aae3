"""Several processes for one run, and a cluster for many."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest
import torch

import qa_lib as qa
from qa_lib.training.cluster import workers_at
from qa_lib.training.search import _study


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_two_processes_match_one(bidaf, data, cache, start, weights, tmp_path):
    settings = bidaf | {"dropout": 0, "precision": "fp32"}  # the last batch has one window: one process idles
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    process = start(settings, launcher=launcher, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    process.communicate()
    assert process.returncode == 0
    two, one = (qa.train(qa.configure(**settings), *data, cache=each) for each in (cache, tmp_path / "one"))
    assert (two.provenance["processes"], one.provenance["processes"]) == (2, 1)
    torch.testing.assert_close(weights(two), weights(one))


@pytest.fixture
def cluster(cache, tmp_path):
    port = free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    commands = [["scheduler", "--port", str(port), *local]] + [
        ["worker", address, "--nthreads", "1", "--no-nanny", *local]
    ] * 2
    options = {"env": os.environ | {"OMP_NUM_THREADS": "1"}, "cwd": tmp_path, "stderr": subprocess.DEVNULL}
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command], **options) for command in commands
    ]
    try:
        with workers_at(address) as workers:
            workers.client.wait_for_workers(2, timeout=120)
            yield address, workers.client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_study_and_a_search_survive_the_death_of_a_worker(cluster, cache, tmp_path):
    address, client, worker = cluster
    command = [sys.executable, "-c", "from qa_lib.study.command import main; raise SystemExit(main())"]
    options = ["--scheduler", address, "--out", tmp_path / "out", "-p", "trials", "4"]
    with subprocess.Popen([*command, "bidaf_variants", "search", *options]) as study:
        while sum(map(bool, client.processing().values())) < 2 or len(list(cache.glob("runs/.*.lock"))) < 2:
            assert study.poll() is None
            time.sleep(0.1)
        worker.kill()
    assert study.returncode == 0
    assert len(client.nthreads()) == 1
    records = json.loads((tmp_path / "out" / "records" / "bidaf_variants.json").read_text())
    assert [record["device"] for record in records] == [
        "cpu (1 thread)"
    ] * 5  # the workers', not the kernel's
    assert [each.state.is_finished() for each in _study(next(cache.glob("searches/*.journal"))).trials] == [
        True
    ] * 4


def test_a_scheduler_that_does_not_answer_is_named():
    with (
        pytest.raises(qa.InputError, match="No Dask scheduler answers at nonsense://"),
        workers_at("nonsense://"),
    ):
        pass
