import sys
from itertools import count

import pytest
import tqdm.std

from qa_lib.progress import progress_of


@pytest.fixture
def steps_of_a_second(monkeypatch):
    def run():
        now = [0]
        monkeypatch.setattr(tqdm.std, "time", lambda: now[0])
        for _, now[0] in zip(progress_of("training", range(100)), count(1)):
            pass

    return run


def test_a_log_gets_a_line_every_half_minute(steps_of_a_second, capsys):
    steps_of_a_second()
    assert capsys.readouterr().err == (
        "training: 30 of 100 [00:30, 01:10 left]\n"
        "training: 60 of 100 [01:00, 00:40 left]\n"
        "training: 90 of 100 [01:30, 00:10 left]\n"
    )


def test_a_terminal_gets_a_bar(steps_of_a_second, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    steps_of_a_second()
    shown = capsys.readouterr().err
    assert shown.count("\r") > 90 and "\n" not in shown
