"""Where the notebooks and the published runs are, in a checkout or in an installed package."""

import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
INSTALLED = (PACKAGE / "notebooks").is_dir()
NOTEBOOKS = (PACKAGE if INSTALLED else PACKAGE.parent) / "notebooks"
FIGURES = NOTEBOOKS.parent / "figures"
RESULTS_PAGE = NOTEBOOKS.parent / "docs" / "results.md"
ORDER = (
    *("embeddings", "bidaf_variants", "bert_thresholds", "aoa", "ensembles"),
    *("one_hour", "search", "long_documents", "self_training", "robustness", "results", "your_data"),
)


def slug(name: str) -> str:
    return re.sub(r"[^\w.=]+", "-", name).strip("-.")


def published_run(name: str) -> Path:
    return NOTEBOOKS / "results" / slug(name)
