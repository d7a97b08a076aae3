"""A workbench for extractive question answering.

Each name is imported on first use, so torch loads only when a model does.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Answer": "models.reader",
    "Config": "config",
    "Dataset": "data.dataset",
    "Documents": "data.documents",
    "Embedder": "models.embedders.base",
    "Example": "data.dataset",
    "Gold": "data.dataset",
    "InputError": "errors",
    "OwnStudy": "study.own_data",
    "Predictions": "analysis.predictions",
    "Reader": "models.reader",
    "Run": "training.runs",
    "Span": "analysis.predictions",
    "Study": "study.study",
    "WordEmbedder": "models.embedders.words",
    "ask_box": "explorer.ask",
    "compare": "analysis.comparisons",
    "configure": "config",
    "ensemble": "analysis.ensembles",
    "evaluate": "analysis.metrics",
    "explore": "explorer.widget",
    "generate_questions": "training.generation",
    "load_demo": "data.demo",
    "load_documents": "data.documents",
    "load_predictions": "analysis.prediction_files",
    "load_squad": "data.questions",
    "train": "training.train",
    "tune_threshold": "analysis.thresholds",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qa_lib' has no attribute {name!r}")
    return getattr(import_module(f"qa_lib.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
