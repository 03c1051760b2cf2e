"""Files in folders and in zip archives, and their text."""

import gzip
import unicodedata
import zipfile
from pathlib import Path

import charset_normalizer

Source = Path | zipfile.Path


def suffix(file: Source) -> str:
    """Return the suffix that names a file's format, in lower case and ignoring ".gz"."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def listing(folder: Source) -> list[Source]:
    """Return a folder's entries, without hidden files and descriptions."""
    skipped = (".", "__", "~$", "readme", "license", "licence", "meta.")
    entries = (entry for entry in folder.iterdir() if not entry.name.lower().startswith(skipped))
    return sorted(entries, key=lambda entry: entry.name)


def read_bytes(file: Source) -> bytes:
    """Return a file's contents, unpacked if its name ends in ".gz"."""
    content = file.read_bytes()
    return gzip.decompress(content) if file.name.lower().endswith(".gz") else content


def read_text(file: Source) -> str:
    r"""Return a file's text, in any encoding that spreadsheets write, with \n for line ends."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(
        read_bytes(file), cp_isolation=encodings, threshold=1
    ).best()
    if match is None:
        raise ValueError(f"{file.name} is not text in UTF-8, UTF-16 or Windows-1252.")
    # An accent typed as a character of its own must not make another id.
    return unicodedata.normalize("NFC", str(match)).replace("\r\n", "\n").replace("\r", "\n")
