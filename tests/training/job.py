"""Train in a process of its own, with a checkpoint after every step: job.py SETTINGS [PAUSE]."""

import json
import sys
import time

import qa_lib as qa
from qa_lib.training import checkpoints, optimizer

settings, pause = json.loads(sys.argv[1]), float([*sys.argv, 0][2])
checkpoints.INTERVAL, checkpoints.LONGEST_SHARE = 0, float("inf")
update = optimizer.Optimizer.update


def announced(self, step):
    print(step, flush=True)
    time.sleep(pause)
    update(self, step)


optimizer.Optimizer.update = announced
train, dev = qa.load_demo()
qa.train(qa.configure(**settings), train.sample(25), dev.sample(20))
