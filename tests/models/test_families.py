"""Checkpoints of other architectures than the reports'."""

import numpy as np
import pytest
import torch
import transformers

import qa_lib as qa
from qa_lib.models.kernels import BERT_LIKE

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
PARTICULAR = {"distilbert": {"hidden_dim": 64}, "modernbert": {"local_attention": 8}}


def write_checkpoint(family, tiny, folder):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny["bert"])
    sizes = SMALL | PARTICULAR.get(family, {}) | {"vocab_size": len(tokenizer), "initializer_range": 0.1}
    config = transformers.AutoConfig.for_model(family, **sizes, pad_token_id=tokenizer.pad_token_id)
    stock = transformers.AutoModelForQuestionAnswering.from_config(config).eval()
    for part in (stock, tokenizer):
        part.save_pretrained(folder)
    return stock


@pytest.mark.parametrize("family", [*BERT_LIKE, "albert", "deberta-v2", "mpnet"])
def test_a_family_reads_as_in_transformers_and_trains(family, tiny, few, tmp_path):
    stock = write_checkpoint(family, tiny, tmp_path)
    model = qa.Reader.load(tmp_path).model
    batch = model.pack(model.cut(few), np.arange(len(few)))
    inputs = {name: x.cpu() for name, x in batch.items() if name.endswith(("_ids", "attention_mask"))}
    expected = stock(**inputs).start_logits.gather(1, batch["positions"].cpu())
    real = batch["context_mask"].cpu()
    torch.testing.assert_close(model(batch).cpu()[..., 0][real], expected[real], atol=0.06, rtol=0)

    run = qa.train(qa.configure(tmp_path, epochs=1), few, few)
    assert run.reader.predict(few).margins == run.predictions.margins


def test_a_checkpoint_with_a_deeper_head_is_refused_but_trains(tiny, few, tmp_path):
    write_checkpoint("modernbert", tiny, tmp_path)
    with pytest.raises(qa.InputError, match="one linear layer"):
        qa.Reader.load(tmp_path)
    run = qa.train(qa.configure(tmp_path, epochs=1), few, few)
    assert run.reader.predict(few).margins == run.predictions.margins
