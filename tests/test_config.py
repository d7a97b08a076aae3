import subprocess
import sys

import pytest

import qa_lib as qa


def test_text_is_converted_and_settings_round_trip():
    config = qa.configure(
        "GloVe", "BiDAF", characters="false", learning_rate="3e-5", epochs="2", features="True"
    )
    assert (config.embedder.characters, config.embedder.features) == (False, True)
    assert (config.training.learning_rate, config.training.epochs) == (3e-5, 2)
    assert qa.configure(**config.settings()) == config


def test_bidaf_on_word_vectors_defaults_to_the_recipe_of_report_1():
    training = qa.configure("glove", "bidaf").training
    assert (training.optimizer, training.learning_rate, training.average) == ("adadelta", 0.5, 0.999)
    assert qa.configure("glove", "bidaf", optimizer="adamw").training.learning_rate < 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoks": 1}, "Did you mean 'epochs'"),
        ({"head": "bidav"}, "Did you mean 'bidaf'"),
        ({"epochs": 1.5}, "whole number"),
        ({"epochs": True}, "whole number"),
        ({"epochs": -1}, "at least 0"),
        ({"batch_size": 0}, "at least 1"),
        ({"learning_rate": "nan"}, "must be a number"),
        ({"frozen": "maybe"}, "true or false"),
        ({"characters": True}, "doesn't apply"),
        ({"embedder": "glove", "frozen_layers": 2}, "doesn't apply"),
        ({"embedder": "glove", "vectors": "train"}, "word2vec"),
        ({"embedder": None}, "embedder must be"),
    ],
)
def test_mistakes_name_the_setting(settings, message):
    with pytest.raises(qa.InputError, match=message):
        qa.configure(**{"embedder": "some/transformer"} | settings)


def test_only_a_model_loads_torch():
    code = """
import sys, qa_lib as qa
for name in set(qa.__all__) - {"Reader", "Answer", "Embedder", "WordEmbedder"}:
    getattr(qa, name)
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
