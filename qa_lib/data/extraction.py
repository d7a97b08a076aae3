"""The text of one file."""

import asyncio
import os
import re
from pathlib import Path

from qa_lib.data.dataset import LONGEST_TEXT
from qa_lib.errors import InputError

PLAIN = (".txt", ".text", ".md", ".markdown", ".rst")  # taken as they are, so offsets count their characters
SUFFIXES = (*PLAIN, ".html", ".htm", ".pdf", ".docx", ".doc", ".odt", ".rtf")
LARGEST_FILE = 500_000_000  # bytes


def text_of(path: Path) -> str:
    """Or an error that says why there is none. It starts an event loop, so call it in a thread."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"it is over the limit of {LARGEST_FILE // 10**6} MB")
        content = path.read_bytes()
        text = content.decode("utf-8-sig") if path.suffix.lower() in PLAIN else _converted(content, path)
    except UnicodeDecodeError as error:
        raise InputError("it isn't UTF-8 text, so save it as that") from error
    except OSError as error:
        raise InputError(f"it can't be read ({error.strerror})") from error
    if "\0" in text:
        raise InputError("it isn't UTF-8 text, so save it as that")
    if not text.strip():
        raise InputError("it has no text, as a scan has none")
    if len(text) > LONGEST_TEXT:
        raise InputError(f"it is over the limit of {LONGEST_TEXT:,} characters")
    return text


def _converted(content: bytes, path: Path) -> str:
    import pypdfium2_raw
    import xberg

    # xberg's own PDF engine mixes up the lines of two columns.
    os.environ.setdefault("PDFIUM_DYNAMIC_LIB_PATH", str(Path(pypdfium2_raw.__file__).parent))
    pdf = xberg.PdfConfig(backend="pdfium", extract_tables=False)
    settings = xberg.ExtractionConfig(use_cache=False, disable_ocr=True, pdf_options=pdf)
    source = xberg.ExtractInput(kind="bytes", bytes=content, filename=f"document{path.suffix.lower()}")
    try:
        text = asyncio.run(xberg.extract(source, settings)).results[0].content
    except Exception as error:  # xberg's have no common class
        raise InputError(f"it is damaged or locked ({' '.join(str(error).split())[:120]})") from error
    return _unwrapped(text) if path.suffix.lower() == ".pdf" else text.replace("\0", "")


def _unwrapped(text: str) -> str:
    """A PDF's lines as running text. A line's last hyphen, PDFium's \\x02, stays only beside a whole word."""
    words = set(re.findall(r"\w+", re.sub(r"\b\w+\x02\w+", " ", text.lower())))

    def joined(found: re.Match[str]) -> str:
        first, second = found[1].lower(), found[2].lower()
        compound = first + second not in words and (first in words or second in words)
        return f"{found[1]}{'-' * compound}{found[2]}"

    return re.sub(r"(?<![\r\n])\r?\n(?![\r\n])|[\0\x02]", " ", re.sub(r"\b(\w+)\x02(\w+)", joined, text))
