"""The embedders, by family. Each is imported on demand, since transformers and gensim are slow to load."""

from pkgutil import resolve_name

from qa_lib.config import EmbedderConfig
from qa_lib.models.embedders.base import Embedder

EMBEDDERS = {
    "word2vec": "static:StaticVectors",
    "glove": "static:StaticVectors",
    "elmo": "elmo:Elmo",
    "transformer": "transformer:Transformer",
}


def embedder_class(config: EmbedderConfig) -> type[Embedder]:
    return resolve_name(f"{__name__}.{EMBEDDERS[config.family]}")
