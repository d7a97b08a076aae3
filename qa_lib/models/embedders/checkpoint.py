"""Load a transformers checkpoint, and none of the code that it may name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NamedTuple

import torch
import transformers
from torch import nn

from qa_lib.errors import InputError, UnavailableError

DROPOUTS = (  # each family's names for them
    *("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout"),
    *("embd_pdrop", "resid_pdrop", "attn_pdrop", "embedding_dropout", "mlp_dropout"),
)
FETCH_KERNELS = ("mra", "yoso", "rwkv")  # families whose constructors download code
# None is transformers' own choice, in place of a hub kernel that config.json may name.
SAFELY = {"trust_remote_code": False, "attn_implementation": None, "experts_implementation": None}


class Checkpoint(NamedTuple):
    tokenizer: Any
    body: Any
    reader: Any  # the body under its span head, if it was fine-tuned to find spans


@contextmanager
def quietly() -> Iterator[None]:
    """Without transformers' progress bars and its reports on unused weights, which we check ourselves."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_checkpoint(source: str, dropout: float) -> Checkpoint:
    with _explained(source), quietly():
        config = _safe_config(source)
        if config.is_encoder_decoder:
            raise InputError(f"{source!r} has a decoder too. Use an encoder or a GPT.")
        config.update({name: dropout for name in DROPOUTS if hasattr(config, name)} | {"use_cache": False})
        reads = any("ForQuestionAnswering" in name for name in config.architectures or ())
        kind = transformers.AutoModelForQuestionAnswering if reads else transformers.AutoModel
        model, report = kind.from_pretrained(
            source, config=config, dtype=torch.float32, output_loading_info=True, use_kernels=False, **SAFELY
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"The tokenizer of {source!r} gives no offsets, so its answers can't be placed.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of a folder without one
        raise InputError(f"{source!r} has no tokenizer files.")
    missing = {name for name in report["missing_keys"] if "pooler" not in name}
    if lacking := missing - head_weights(model):
        raise InputError(f"{source!r} lacks weights that its architecture needs, such as {min(lacking)}.")
    for weight in (*model.parameters(), *model.buffers()):
        weight.data = weight.data.clone()  # they are mapped from their file, and would change with it
    return Checkpoint(tokenizer, model.base_model, model if reads and not missing else None)


def load_generator(source: str) -> tuple[Any, Any]:
    """The tokenizer and the model of a checkpoint that turns text into text, as T5 does."""
    with _explained(source), quietly():
        if not (config := _safe_config(source)).is_encoder_decoder:
            raise InputError(
                f"{source!r} can't write questions. Use an encoder with a decoder, such as FLAN-T5."
            )
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            source, config=config, dtype=torch.float32, use_kernels=False, **SAFELY
        )
        return transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False), model


def _safe_config(source: str) -> Any:
    config = transformers.AutoConfig.from_pretrained(source, **SAFELY)
    if config.model_type in FETCH_KERNELS or getattr(config, "quantization_config", None):
        raise InputError(f"{source!r} would run code from a hub, for its attention or its quantised weights.")
    return config


def head_weights(model: Any) -> set[str]:
    in_body = set(model.base_model.parameters())
    return {name for name, weight in model.named_parameters() if weight not in in_body}


def output_layer(reader: Any) -> Any:
    """The layer of a span head that gives each token its start and end logit, if it has one."""
    in_body = set(reader.base_model.modules())
    layers = [each for each in reader.modules() if isinstance(each, nn.Linear) and each not in in_body]
    return layers[-1] if layers and layers[-1].out_features == 2 else None


@contextmanager
def _explained(source: str) -> Iterator[None]:
    """A hub, a disk and five libraries can fail here, each with errors of its own."""
    try:
        yield
    except InputError:
        raise
    except UnpicklingError as error:
        raise InputError(
            f"The weights of {source!r} are a pickle that holds more than tensors, and loading it could run "
            "code. Ask its maker for a model.safetensors."
        ) from error
    except Exception as error:
        if Path(source).is_dir():
            advice = "Check that its files are whole."
        elif source.startswith((".", "/", "~")):
            raise UnavailableError(f"There is no folder {source}. Check its spelling.") from error
        else:
            advice = "Check the name and the connection, or give a folder that holds it."
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise UnavailableError(f"The transformer {source!r} can't be loaded. {advice} ({cause})") from error
