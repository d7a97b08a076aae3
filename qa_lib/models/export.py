"""Write a model as ONNX, with all that `Exported` needs beside it."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from qa_lib.data.dataset import Dataset, Example
from qa_lib.errors import InputError, optional_library
from qa_lib.models.embedders.base import as_tensors
from qa_lib.models.embedders.transformer import TRIAL, Transformer
from qa_lib.models.exported import GRAPH, PACKING, TOKENIZER, Exported
from qa_lib.models.model import Model

LARGEST = 2**31  # bytes in one ONNX file


def require_exportable(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError("This reader is exported already. Its save method writes a copy.")
    if type(model.embedder) is not Transformer:
        raise InputError(
            f"{model.config.embedder.name} finds its words with Python code, which ONNX can't hold. "
            "Only a reader on a transformer can be exported."
        )
    if 4 * sum(weight.numel() for weight in model.parameters()) > 0.99 * LARGEST:
        raise InputError(f"{model.config.embedder.name} is larger than the 2 GB that an ONNX file can hold.")
    for library in ("onnxruntime", "onnxscript"):
        optional_library(library, "Exporting a reader")


def write_export(model: Model, folder: Path, int8: bool) -> None:
    """`model` must be on the CPU, in fp32."""
    embedder: Any = model.embedder
    embedder.backend.save(str(folder / TOKENIZER))
    (folder / PACKING).write_text(
        json.dumps({"layout": asdict(embedder.layout), "longest": embedder.longest})
    )
    with _quietly():
        _traced(model).save(folder / GRAPH, external_data=False)
        _require_same_logits(model, folder)
        if int8:
            _quantise(folder / GRAPH)


def _traced(model: Model) -> Any:
    window = ([tokens.ids] for tokens in model.embedder.tokenize(TRIAL))
    batch = as_tensors(model.embedder.pack(*window), model.device)
    lengths = {name: {1: torch.export.Dim.AUTO} for name in batch}
    names: Any = {"input_names": list(batch), "output_names": ["logits"]}
    try:
        return torch.onnx.export(
            model, kwargs={"batch": batch}, dynamic_shapes=[lengths], verbose=False, **names
        )
    except torch.onnx.OnnxExporterError as error:
        raise _refusal(model, error.__cause__ or error) from error


def _require_same_logits(model: Model, folder: Path) -> None:
    """Tracing may have fixed a length, or a choice that depends on it."""
    question, context = TRIAL
    pairs = [("?", ""), (question, context), (question * 2, context * 100)]
    windows = model.cut(Dataset((Example(str(n), "", *pair) for n, pair in enumerate(pairs)), labelled=False))
    try:
        found = list(Exported(model.config, folder).logits(windows))
    except Exception as error:  # ONNX Runtime's own have no common class
        raise _refusal(model, error) from error
    for rows, logits in found:
        if not np.allclose(logits, model(model.pack(windows, rows)), rtol=1e-3, atol=5e-3):
            raise _refusal(model, "it would give other scores")


def _refusal(model: Model, cause: object) -> InputError:
    name = f"{model.config.embedder.name} + {model.config.head.name}"
    return InputError(
        f"{name} can't be exported to ONNX ({' '.join(str(cause).split())[:200]}). Save it instead."
    )


def _quantise(path: Path) -> None:
    """Products that narrow the states stay in fp32: one scale can't serve their inputs' outliers."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(path)
    wide = {x.name for x in model.graph.initializer if len(x.dims) == 2 and x.dims[0] <= x.dims[1]}
    products = [node.name for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in wide]
    del model.graph.value_info[:]  # the quantiser infers the shapes again, and trips over these
    # Seven-bit weights can't overflow on a CPU without VNNI.
    quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=products)


@contextmanager
def _quietly() -> Iterator[None]:
    """Both libraries remark on much that doesn't concern the user."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            yield
    finally:
        logging.disable(before)
