"""Runs in allennlp's environment: reference.py elmo|attention|timing FOLDER."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from allennlp.modules.elmo import _ElmoBiLm, batch_to_ids
from allennlp.modules.matrix_attention import LinearMatrixAttention
from allennlp.nn import util

task, folder = sys.argv[1], Path(sys.argv[2])

if task == "attention":
    given = {name: torch.from_numpy(array) for name, array in np.load(folder / "given.npz").items()}
    question, question_mask, context, context_mask = (
        given[name] for name in ("question", "question_mask", "context", "context_mask")
    )
    matrix = LinearMatrixAttention(context.shape[2], context.shape[2], combination="x,y,x*y")
    matrix._weight_vector.data = given["weights"].flatten()
    similarity = matrix(context, question)
    to_question = util.weighted_sum(question, util.masked_softmax(similarity, question_mask))
    best = util.replace_masked_values(similarity, question_mask.unsqueeze(1), -1e7).max(-1)[0]
    to_context = util.weighted_sum(context, util.masked_softmax(best, context_mask)).unsqueeze(1)
    joined = torch.cat([context, to_question, context * to_question, context * to_context], -1)
    np.save(folder / "expected.npy", joined.detach().numpy())
else:
    bilm = _ElmoBiLm(str(folder / "options.json"), str(folder / "weights.hdf5")).eval()
    rounds = json.loads((folder / "texts.json").read_text())

    def layers(texts):
        bilm._elmo_lstm.reset_states()
        with torch.no_grad():
            return torch.stack(bilm(batch_to_ids(texts))["activations"], 2).numpy()

    if task == "elmo":
        np.save(folder / "expected.npy", layers(rounds))
    else:
        for batches in rounds:
            began = time.perf_counter()
            for batch in batches:
                layers(batch)
            print(time.perf_counter() - began)
