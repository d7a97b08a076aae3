"""Find SQuAD in the user's folder, or download it once into the cache."""

import hashlib
import os
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from qa_lib.errors import InputError, UnavailableError, some, spelled
from qa_lib.progress import progress_of
from qa_lib.storage import cache_dir, writing

SQUAD_URL = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
SQUAD_SHA256 = {
    "train": "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
    "dev": "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
}


def squad_file(part: Literal["train", "dev"], folder: str | Path | None = None) -> Path:
    """The one `train*` or `dev*` file of `folder` (or of QA_DATA_DIR), otherwise the official file."""
    if folder := folder or os.environ.get("QA_DATA_DIR"):
        return _only_file(Path(folder).expanduser().absolute(), part)
    try:
        return fetch(f"{SQUAD_URL}/{part}-v2.0.json", SQUAD_SHA256[part])
    except UnavailableError as error:
        raise UnavailableError(
            f"{error} Or name a folder with a train* and a dev* file, as {spelled('data', 'DIR')} or in "
            f"QA_DATA_DIR. Or set {spelled('profile', 'demo')}, which needs no data."
        ) from error


def fetch(url: str, sha256: str | None = None) -> Path:
    """The cached copy of `url`. Only a whole download that matches its checksum is kept."""
    import pooch

    folder = cache_dir() / "downloads" / hashlib.sha256(url.encode()).hexdigest()[:12]
    path = folder / Path(urlsplit(url).path).name
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        with progress_of(f"downloading {path.name}", total=1, unit="B", unit_scale=True) as bar:
            pooch.retrieve(url, sha256, path.name, folder, progressbar=bar)
    except (OSError, ValueError) as error:
        if (response := getattr(error, "response", None)) is not None:
            response.close()  # pooch leaves a refused request's connection open
        cause = "its checksum is wrong" if "does not match" in str(error) else " ".join(str(error).split())
        raise UnavailableError(f"Could not download {url} ({cause}). Put a copy at {path}.") from error
    return path


def _only_file(folder: Path, part: str) -> Path:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such data folder.")
    names = sorted(path.name for path in folder.glob(f"{part}*") if path.is_file())
    if len(names) != 1:
        raise InputError(f"{folder} must hold one {part}* file, but has {some(names) or 'none'}.")
    return folder / names[0]
