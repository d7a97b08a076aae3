"""Find SQuAD in the user's folder, or download it and other test sets once into the cache."""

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
GITHUB = "https://raw.githubusercontent.com"
SHIFTS_URL = f"{GITHUB}/modestyachts/squadshifts-website/b7cc4d50af791c36c49417fb94dd739d6a9e7bef/datasets"
XQUAD_URL = f"{GITHUB}/google-deepmind/xquad/7d30520c717524000f0d9d2f9c10a069acd9d285"
XQUAD_SHA256 = {
    "en": "e4c57d1c9143aaa1c5d265ba5987a65f4e69528d2a98f29d6e75019b10344f29",
    "de": "990b5d746746ed65ed4702ea5f35f99ffa4e2f1c390c07d003642acd937916f9",
    "es": "dcbae93ec3a9f4b9e78fd834a171d6f96c1a875e10e15b7530b7e4ef4971e37e",
    "ru": "208d5b1aa154c52b1b5c5eda16281e455e8fd198cdb9af3f469f0d6037d973bf",
    "ar": "abdabd7afed5c635d99cca0f3f0d0c9d9ed0bc77451e963c2e4e0638c29e486d",
    "th": "5cdda11d0e1e075f7872abf4e6ae830388ce7f617964d542308e9ae4257e0f43",
}
TEST_SETS = {  # the arguments of `fetch`
    "squadshifts-new-wiki": (
        f"{SHIFTS_URL}/new_wiki_v1.0.json",
        "1d50a0ca4cdab88d038b52ea8a2d0510af6038d7f41a0a256b9659237769d0ee",
    ),
    "squadshifts-amazon": (
        f"{SHIFTS_URL}/amazon_reviews_v1.0.json",
        "9db7bdee84a91f0fb80b9e74f365042fbbb217cb8e0a7e73bb071245472589b6",
    ),
    **{f"xquad.{code}": (f"{XQUAD_URL}/xquad.{code}.json", sha256) for code, sha256 in XQUAD_SHA256.items()},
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
