"""Cut documents into passages, and rank those for a question with BM25."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import tantivy
from tantivy import Filter, Occur, Query

from qa_lib.data.dataset import Passage

SIZE, OVERLAP = 1000, 200  # bytes, which follow tokens more closely than characters do; one window holds that
BREAKS = [re.compile(each, re.DOTALL) for each in (r".*(?:[.!?]\s+|[。！？।]\s*|\n\s*\n)", r".*\s")]
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese, Chinese, and Korean, which joins particles to its words
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
# Pieces of six letters match a word's forms nearly as well as a stemmer, and in any language.
TERMS = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(r"[\w&&[^_]]{1,6}"))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .build()
)
SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("terms", tokenizer_name="terms", index_option="freq")
    .add_text_field("source", stored=True, tokenizer_name="raw", index_option="basic")
    .add_integer_field("ends", stored=True)
    .build()
)


def passages_of(source: str, text: str) -> Iterator[Passage]:
    """They cover all of the text, overlap, and end with a sentence where they can."""
    size, overlap = (each * len(text) // max(1, len(text.encode())) for each in (SIZE, OVERLAP))
    start = 0
    while len(text) - start > size:
        end = _last_break(text, start + size * 2 // 3, start + size)
        yield Passage(source, start, end)
        start = _last_break(text, end - 2 * overlap, end - overlap // 2)
    yield Passage(source, start, len(text))


def _last_break(text: str, low: int, high: int) -> int:
    return next((found.end() for each in BREAKS if (found := each.match(text, low, high))), high)


def _spaced(text: str) -> str:
    """Where words have no blanks between them, each character and each pair of them stands for a word."""

    def pieces(run: re.Match[str]) -> str:
        return "".join(f" {letter} {run[0][at : at + 2]} " for at, letter in enumerate(run[0]))

    return text if text.isascii() else UNSPACED.sub(pieces, unicodedata.normalize("NFKC", text))


def write_index(folder: Path, texts: Iterable[tuple[str, str]]) -> None:
    folder.mkdir()
    index = tantivy.Index(SCHEMA, str(folder))
    index.register_tokenizer("terms", TERMS)
    with index.writer(num_threads=1) as writer:  # more would order ties by chance
        for source, text in texts:
            name = source.rpartition(".")[0]  # a question may name the file that it is about
            for _, start, end in passages_of(source, text):
                entry = tantivy.Document(terms=_spaced(f"{name} {text[start:end]}"), source=source)
                entry.add_integer("ends", start)
                entry.add_integer("ends", end)
                writer.add_document(entry)


class Ranking:
    def __init__(self, folder: Path) -> None:
        index = tantivy.Index.open(str(folder))
        index.config_reader("manual")  # it never changes
        self.searcher = index.searcher()

    def best(self, question: str, count: int, source: str | None) -> list[Passage]:
        """Of all that share a term with the question or, with a `source`, of all in that file."""
        terms = sorted(set(TERMS.analyze(_spaced(question.encode(errors="replace").decode()))))
        parts = [(Occur.Should, Query.term_query(SCHEMA, "terms", term, "freq")) for term in terms]
        if source:
            inside = Query.term_query(SCHEMA, "source", source, "basic")
            parts.append((Occur.Must, Query.const_score_query(inside, 0)))
        hits = self.searcher.search(Query.boolean_query(parts), count, count=False).hits
        entries = (self.searcher.doc(address) for _, address in hits)
        return [Passage(entry["source"][0], *entry["ends"]) for entry in entries]
