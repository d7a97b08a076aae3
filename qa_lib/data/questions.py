"""Read question files."""

import json
from pathlib import Path

from qa_lib.data.dataset import Dataset, Example, Gold


def load_squad(source: str | Path) -> Dataset:
    articles = json.loads(Path(source).read_bytes())["data"]
    examples = (
        Example(
            str(question["id"]),
            article.get("title", ""),
            question["question"],
            paragraph["context"],
            tuple(Gold(answer["text"], answer["answer_start"]) for answer in question["answers"]),
        )
        for article in articles
        for paragraph in article["paragraphs"]
        for question in paragraph["qas"]
    )
    return Dataset(examples, Path(source).name)
