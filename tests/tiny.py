"""Small random transformers, word vectors and an ELMo, so that tests need no download."""

import json

import h5py
import numpy as np
import torch
import transformers as hf
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from qa_lib.models.embedders.bilm import BiLM
from qa_lib.models.embedders.elmo import HOME_TRAINED
from qa_lib.models.embedders.words import WORD

ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
GPT = {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 256, "bos_token_id": 0, "eos_token_id": 0}
T5 = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
SMALL_ELMO = {  # the published 2x1024_128_2048cnn_1xhighway
    "char_cnn": HOME_TRAINED["char_cnn"] | {"filters": list(enumerate([32, 32, 64, 128, 256, 512, 1024], 1))},
    "lstm": HOME_TRAINED["lstm"] | {"dim": 1024, "projection_dim": 128},
}


def tokenizer(texts, byte_level, pair=None, size=3000, **specials):
    backend = Tokenizer(models.BPE(unk_token=specials.get("unk_token")))
    if byte_level:
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    else:
        backend.normalizer, backend.pre_tokenizer = (
            normalizers.BertNormalizer(),
            pre_tokenizers.BertPreTokenizer(),
        )
    alphabet = pre_tokenizers.ByteLevel.alphabet() if byte_level else []
    tokens = list(specials.values())
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=tokens, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(texts, trainer)
    if pair:
        numbered = [(token, number) for number, token in enumerate(tokens)]
        backend.post_processor = processors.TemplateProcessing(
            single="$A", pair=pair, special_tokens=numbered
        )
    return hf.PreTrainedTokenizerFast(tokenizer_object=backend, **specials)


def bert_tokenizer(texts, size=3000):
    specials = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")}
    return tokenizer(texts, False, "[CLS] $A [SEP] $B:1 [SEP]:1", size, **specials)


def write_vectors(path, texts, width):
    random, words = np.random.default_rng(0), sorted(set(WORD.findall(" ".join(texts).lower())))
    rows = (f"{word} {' '.join(f'{x:.4f}' for x in random.normal(size=width))}\n" for word in words)
    path.write_text("".join(rows), encoding="utf-8")


def write_elmo(bilm, folder):
    """In the layout of the published weights."""
    folder.mkdir(exist_ok=True)
    (folder / "options.json").write_text(json.dumps(bilm.options))
    with h5py.File(folder / "weights.hdf5", "w") as file:
        for name, weight in bilm.weights.items():
            file[name] = weight.detach().numpy()


def write_tiny_weights(folder, data):
    torch.manual_seed(0)
    texts = [text for example in data for text in (example.question, example.context)]
    roberta = tokenizer(
        texts, True, "<s> $A </s> </s> $B </s>", cls_token="<s>", pad_token="<pad>", sep_token="</s>"
    )
    size = {"vocab_size": 3000, "initializer_range": 0.1}
    checkpoints = {
        # One label, as the MS MARCO MiniLM has
        "bert": (
            bert_tokenizer(texts),
            hf.BertForSequenceClassification(hf.BertConfig(**ENCODER, **size, num_labels=1)),
        ),
        "roberta": (
            roberta,
            hf.RobertaForQuestionAnswering(
                hf.RobertaConfig(**ENCODER, **size, max_position_embeddings=130, type_vocab_size=1)
            ),
        ),
        "gpt1": (
            tokenizer(texts, False, unk_token="<unk>"),
            hf.OpenAIGPTModel(hf.OpenAIGPTConfig(**GPT, **size)),
        ),
        "gpt2": (
            tokenizer(texts, True, eos_token="<|endoftext|>"),
            hf.GPT2Model(hf.GPT2Config(**GPT, **size)),
        ),
        "t5": (
            tokenizer(texts, False, size=1500, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"),
            hf.T5ForConditionalGeneration(hf.T5Config(**T5, vocab_size=1500, decoder_start_token_id=0)),
        ),
    }
    for name, parts in checkpoints.items():
        for part in parts:
            part.save_pretrained(folder / name)

    write_vectors(folder / "glove", texts, 24)
    write_elmo(BiLM(HOME_TRAINED), folder / "elmo")
    return {path.name: str(path) for path in folder.iterdir()}
