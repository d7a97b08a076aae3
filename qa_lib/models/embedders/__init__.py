"""The embedders, by family. Each is imported on demand, since transformers and gensim are slow to load."""

from pkgutil import resolve_name

from qa_lib.config import Config
from qa_lib.errors import InputError
from qa_lib.models.embedders.base import Embedder

EMBEDDERS = {
    "word2vec": "static:StaticVectors",
    "glove": "static:StaticVectors",
    "elmo": "elmo:Elmo",
    "transformer": "transformer:Transformer",
}


def embedder_class(config: Config) -> type[Embedder]:
    if config.parts.embedder:
        own = config.parts.embedder.require("embedder")
        if not (isinstance(own, type) and issubclass(own, Embedder)):
            raise InputError("An embedder of your own must be a subclass of qa.WordEmbedder or qa.Embedder.")
        return own
    return resolve_name(f"{__name__}.{EMBEDDERS[config.embedder.family]}")
