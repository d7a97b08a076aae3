"""Questions about documents: us against reading it all and against Haystack, and the index of a large folder.

python -m tests.benchmarks.documents COVID_QA_FILE [--questions 300] [--documents 10000] [SIDE ...]
"""

import argparse
import os
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import qa_lib as qa
from qa_lib.data.made_up import SENTENCE
from tests.folders import write_folder

READER = "deepset/roberta-base-squad2"
OURS = ["whole article", "its article", "all articles"]
SIDES = [*OURS, *(f"{side}, int8" for side in OURS), "haystack", "index"]


def ours(side, texts, folder):
    reader = qa.Reader.load(READER, precision="int8" if "int8" in side else "auto")
    if side.startswith("whole"):
        return reader.predict
    documents = qa.load_documents(write_folder(folder / "articles", texts))
    files = {text: name for name, text in texts.items() if side.startswith("its")}

    def predict(data):
        rows = [{"id": each.id, "question": each.question, "file": files.get(each.context)} for each in data]
        return reader.predict(qa.load_squad(pd.DataFrame(rows), documents=documents))

    return predict


def haystack(texts):
    """With its splitter's own size, and five passages in place of its ten. It never abstains."""
    os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
    import torch
    from haystack import Document
    from haystack.components.preprocessors import DocumentSplitter
    from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore
    from haystack_integrations.components.readers.transformers import TransformersExtractiveReader

    from qa_lib.models.hardware import find_device, uses_bf16

    store, splitter = InMemoryDocumentStore(), DocumentSplitter("word", 200, 30)
    store.write_documents(splitter.run([Document(content=text) for text in texts.values()])["documents"])
    retriever = InMemoryBM25Retriever(store, top_k=5)
    dtype = torch.bfloat16 if uses_bf16("auto", find_device()) else torch.float32
    reader = TransformersExtractiveReader(READER, top_k=1, no_answer=False, model_kwargs={"dtype": dtype})
    reader.warm_up()

    def spans(question):
        answers = reader.run(question, retriever.run(question)["documents"])["answers"]
        return tuple(qa.Span(each.data) for each in answers)

    return lambda data: qa.Predictions({each.id: spans(each.question) for each in data})


def index(data, texts, count, length, folder):
    """Each document is made of random sentences of the articles."""
    chance, articles = random.Random(0), [SENTENCE.findall(text) for text in texts.values()]
    sentences = [each for article in articles for each in article]
    for number in range(count):
        text = "".join(chance.choices(sentences, k=1 + int(length * len(chance.choice(articles)))))
        write_folder(folder / "many", {f"{number}.txt": text})
    size, seconds = sum(path.stat().st_size for path in (folder / "many").iterdir()), []
    for _ in range(2):
        began = time.perf_counter()
        documents = qa.load_documents(folder / "many")
        seconds.append(time.perf_counter() - began)
    ranking = []
    for each in data:
        began = time.perf_counter()
        documents.rank(each.question, 5)
        ranking.append(1000 * (time.perf_counter() - began))
    return (
        f"{count:,} documents of {size / 1e6:,.0f} MB: indexed in {seconds[0]:.1f} s, "
        f"opened again in {seconds[1]:.1f} s, ranked in {np.median(ranking):.1f} ms "
        f"({max(ranking):.1f} at most), {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
    )


def measure(side, options):
    whole = qa.load_squad(options.file)
    data, contexts = whole.sample(options.questions), dict.fromkeys(each.context for each in whole)
    texts = {f"article-{number:04}.txt": text for number, text in enumerate(contexts)}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["QA_CACHE_DIR"] = folder
        if side == "index":
            return index(whole.sample(300), texts, options.documents, options.length, Path(folder))
        predict = haystack(texts) if side == "haystack" else ours(side, texts, Path(folder))
        predict(qa.Dataset([qa.Example("warm-up", "", "What is a virus?", "A germ.")]))
        began = time.perf_counter()
        predictions = predict(data)
        seconds = (time.perf_counter() - began) / len(data)
    scores = qa.compare(data, {side: predictions}).loc[side]
    return f"{side}: {seconds:.2f} s for each question, {scores.span_f1:.2f} span F1, {scores.f1:.2f} F1"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("sides", nargs="*", default=SIDES)
    parser.add_argument("--questions", type=int, default=300)
    parser.add_argument("--documents", type=int, default=10_000)
    parser.add_argument("--length", type=float, default=1, help="of each document, as a share of an article")
    options = parser.parse_intermixed_args()
    for side in options.sides:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(process.submit(measure, side, options).result(), flush=True)


if __name__ == "__main__":
    main()
