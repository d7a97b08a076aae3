"""Every family that transformers has a span head for, with tiny random weights."""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from transformers.integrations import hub_kernels
from transformers.models.auto.modeling_auto import MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES

import qa_lib as qa
from qa_lib.models.cpu.kernels import BERT_LIKE
from tests.tiny import tokenizer as new_tokenizer

SMALL = {
    **dict.fromkeys(["hidden_size", "embedding_size", "d_model", "emb_dim", "true_hidden_size"], 32),
    **dict.fromkeys(["intra_bottleneck_size", "entity_emb_size", "word_embed_proj_dim"], 32),
    **dict.fromkeys(["input_embedding_size", "output_embedding_size", "pooler_hidden_size"], 32),
    **dict.fromkeys(
        ["intermediate_size", "hidden_dim", "ffn_dim", "d_inner", "d_ff", "feed_forward_size"], 64
    ),
    **dict.fromkeys(["moe_intermediate_size", "shared_expert_intermediate_size", "ffn_hidden_size"], 16),
    **dict.fromkeys(["num_attention_heads", "num_key_value_heads", "num_hidden_layers"], 2),
    **dict.fromkeys(["num_experts", "num_local_experts", "num_experts_per_tok"], 2),
    **dict.fromkeys(["head_dim", "d_head", "local_attention", "attention_window", "entity_vocab_size"], 16),
    "rotary_dim": 8,
    "initializer_range": 0.1,
}
PARTICULAR = {
    "funnel": {"block_sizes": [1, 1], "num_hidden_layers": None},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "layoutlmv3": {"coordinate_size": 4, "shape_size": 8},
    "lilt": {"hidden_size": 48},
    "qwen3_next": {"num_hidden_layers": 4, "linear_num_key_heads": 2, "linear_num_value_heads": 2},
    "reformer": {"axial_pos_embds_dim": [16, 16], "attn_layers": ["local"] * 2},
    "xmod": {"default_language": "en_XX"},
}
# They have a decoder, need an image or another input, fetch kernels, or score spans in a way of their own.
REFUSED = {"bart", "bigbird_pegasus", "led", "mbart", "mt5", "mvp", "t5", "umt5", "mra", "yoso", "splinter"}
UNBUILT = {"layoutlmv2", "lxmert"}  # the first needs detectron2, and the second classifies pictures
PAIRS = [
    ("Who built the ship?", "Mira built the ship in 1856, and Tom sold it to the town."),
    ("Why?", "It rained."),
]


@pytest.fixture(scope="module")
def tokenizers(tiny, demo):
    texts = [example.context for example in demo[0]]
    specials = {"cls_token": "<cls>", "sep_token": "<sep>", "pad_token": "<pad>"}
    xlnet = new_tokenizer(texts, True, "$A <sep> $B:1 <sep>:1 <cls>:2", **specials)
    return {
        name: transformers.AutoTokenizer.from_pretrained(tiny[name]) for name in ("bert", "roberta", "gpt2")
    } | {"xlnet": xlnet}


@pytest.fixture
def write(tokenizers, tmp_path):
    def write(family, kind=transformers.AutoModelForQuestionAnswering):
        torch.manual_seed(0)
        default = transformers.AutoConfig.for_model(family)
        causal = type(default) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        causal = causal and type(default) not in transformers.MODEL_FOR_MASKED_LM_MAPPING
        style = "roberta" if getattr(default, "type_vocab_size", 0) == 1 or family == "longformer" else "bert"
        tokenizer = tokenizers["xlnet" if family == "xlnet" else "gpt2" if causal else style]
        sizes = {
            name: x for name, x in SMALL.items() if name in default.to_dict() or name in default.attribute_map
        }
        sizes = {
            default.attribute_map.get(name, name): x
            for name, x in (sizes | PARTICULAR.get(family, {})).items()
            if x
        }
        marks = {"pad_token_id": tokenizer.pad_token_id or 0, "sep_token_id": tokenizer.sep_token_id}
        config = transformers.AutoConfig.for_model(family, **sizes, **marks, vocab_size=len(tokenizer))
        stock = kind.from_config(config).eval()
        for part in (stock, tokenizer):
            part.save_pretrained(tmp_path / "checkpoint")
        return tmp_path / "checkpoint"

    return write


def assert_stock_logits(reader, folder):
    """Ours, in one batch, against nothing but transformers, on each pair alone."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    stock = transformers.AutoModelForQuestionAnswering.from_pretrained(folder, use_kernels=False)
    typed = getattr(stock.config, "type_vocab_size", 0) > 1 or stock.config.model_type in ("xlnet", "funnel")
    data = qa.Dataset(qa.Example(question, "", question, context) for question, context in PAIRS)
    found = {
        row: torch.from_numpy(x)
        for rows, logits in reader.model.logits(reader.model.cut(data))
        for row, x in zip(rows, logits, strict=True)
    }
    for row, pair in enumerate(PAIRS):
        inputs = tokenizer(*pair, return_tensors="pt", return_token_type_ids=typed)
        ids, output = inputs["input_ids"][0].tolist(), stock(**inputs)
        null = ids.index(tokenizer.cls_token_id) if tokenizer.cls_token_id in ids else 0
        kept = [null, *np.flatnonzero(np.array(inputs.sequence_ids()) == 1)]
        expected = torch.stack([output.start_logits, output.end_logits], -1)[0, kept]
        torch.testing.assert_close(found[row][: len(kept)], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", sorted(MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES.keys() - UNBUILT))
def test_a_fine_tuned_checkpoint_gives_the_stock_logits_or_is_refused(family, write, tmp_path):
    folder = write(family)
    if family in REFUSED:
        with pytest.raises(qa.InputError, match="checkpoint"):
            qa.Reader.load(folder)
    else:
        qa.Reader.load(folder, precision="fp32").save(tmp_path / "reader")
        assert_stock_logits(qa.Reader.load(tmp_path / "reader"), folder)


@pytest.mark.parametrize(
    "family",
    [
        *BERT_LIKE,
        "albert",
        "deberta-v2",
        "mpnet",
        "modernbert",
        "big_bird",
        "xlnet",
        "longformer",
        "bloom",
        "gpt2",
    ],
)
def test_a_fine_tuned_checkpoint_trains_on_and_stays_a_stock_one(family, write, few):
    run = qa.train(qa.configure(write(family), epochs=2, learning_rate=1e-3, precision="fp32"), few, few)
    assert run.history.nll.iloc[-2] < run.history.nll.iloc[0]
    assert run.reader.predict(few).margins == run.predictions.margins
    assert_stock_logits(run.reader, run.folder / "reader")


@pytest.mark.parametrize("family", ["xlnet", "bloom", "longformer", "modernbert"])
@pytest.mark.parametrize("head", ["linear", "conv"])
def test_a_bare_body_learns_spans(family, head, write, few):
    run = qa.train(qa.configure(write(family, transformers.AutoModel), head, epochs=1), few, few)
    assert run.reader.predict(few).margins == run.predictions.margins
    windows = run.reader.model.cut(few)
    assert (windows.labels[:, 0] > 0).tolist() == [bool(example.answers) for example in few]
    assert run.reader.model.embedder.layout.global_question == (family == "longformer")


@pytest.mark.parametrize("setting", ["attn_implementation", "_attn_implementation", "experts_implementation"])
def test_loading_fetches_no_code(setting, write, monkeypatch):
    folder, fetched = write("mixtral" if "experts" in setting else "bert"), []
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {setting: "someone/a-kernel"}))
    for name in ("get_kernel", "get_kernel_hub", "load_and_register_attn_kernel"):
        monkeypatch.setattr(hub_kernels, name, lambda *named, **_: fetched.append(named))
    monkeypatch.setattr(transformers.modeling_utils, "kernelize", lambda *named, **_: fetched.append(named))
    assert qa.Reader.load(folder)(*PAIRS[0]).margin != 0
    assert fetched == []


def test_pickled_weights_load_only_if_they_are_nothing_but_tensors(tiny, tmp_path):
    folder = shutil.copytree(
        tiny["roberta"], tmp_path / "pickled", ignore=shutil.ignore_patterns("*.safetensors")
    )
    weights = load_file(f"{tiny['roberta']}/model.safetensors")
    torch.save(weights, folder / "pytorch_model.bin")
    assert qa.Reader.load(folder)(*PAIRS[0]) == qa.Reader.load(tiny["roberta"])(*PAIRS[0])
    torch.save(weights | {"more": pickle.Pickler}, folder / "pytorch_model.bin")
    with pytest.raises(qa.InputError, match="a pickle that holds more than tensors"):
        qa.Reader.load(folder)
