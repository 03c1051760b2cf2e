"""Files in folders and in zip archives, and their text."""

import gzip
import io
import unicodedata
import zipfile
from pathlib import Path
from typing import BinaryIO

import charset_normalizer

Source = Path | zipfile.Path
#: A packed file may grow to this many bytes, or else to `MAX_GROWTH` times its size.
ALWAYS_UNPACKED, MAX_GROWTH = 50_000_000, 300


def suffix(file: Source) -> str:
    """Return the suffix that names a file's format, in lower case and ignoring ".gz"."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def listing(folder: Source) -> list[Source]:
    """Return a folder's entries, without hidden files and descriptions."""
    skipped = (".", "_", "~$", "readme", "license", "licence", "meta.", "citing.", "thumbs.db")
    entries = (entry for entry in folder.iterdir() if not entry.name.lower().startswith(skipped))
    return sorted(entries, key=lambda entry: entry.name)


def _most_unpacked(packed: int) -> int:
    return max(ALWAYS_UNPACKED, MAX_GROWTH * packed)


def check_growth(packed: int, unpacked: int) -> None:
    """Refuse a small file that would fill the memory."""
    if unpacked > _most_unpacked(packed):
        raise ValueError(
            f"its {packed:,} bytes unpack to over {_most_unpacked(packed):,}, and the limit is "
            f"{MAX_GROWTH} times a file's size. If it really holds that much, unpack it first."
        )


def check_archive(archive: zipfile.ZipFile) -> None:
    """Apply `check_growth` to a zip file. Python never unpacks more than a member states."""
    members = archive.infolist()
    check_growth(sum(m.compress_size for m in members), sum(m.file_size for m in members))


def read_bytes(file: Source) -> bytes:
    """Return a file's contents, unpacked if its name ends in ".gz"."""
    if not file.name.lower().endswith(".gz"):
        return file.read_bytes()
    if isinstance(file, Path):
        packed = file.stat().st_size
    else:
        packed = file.root.getinfo(file.at).compress_size
    pieces, size = [], 0
    try:
        with file.open("rb") as raw, gzip.open(raw) as unpacked:
            while piece := unpacked.read(2**24):
                pieces.append(piece)
                check_growth(packed, size := size + len(piece))
    except gzip.BadGzipFile as error:
        raise ValueError(f"{file.name} is damaged: {error}.") from None
    return b"".join(pieces)


def open_bytes(file: Source) -> BinaryIO:
    """Return those contents as a stream. A plain file is read only as far as it is needed."""
    is_plain = isinstance(file, Path) and not file.name.lower().endswith(".gz")
    return file.open("rb") if is_plain else io.BytesIO(read_bytes(file))  # type: ignore[return-value]


def read_text(file: Source) -> str:
    """Return a file's text: see `decoded`."""
    return decoded(read_bytes(file), file.name)


def decoded(content: bytes, name: str) -> str:
    r"""Return text in any encoding that spreadsheets write, with \n for line ends."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1)
    # Windows-1252 fits nearly any bytes, and UTF-8 hardly ever fits by chance.
    match = min(matches, key=lambda m: "utf_8" not in m.could_be_from_charset, default=None)
    if match is None:
        raise ValueError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252.")
    # An accent typed as a character of its own must not make another id.
    return unicodedata.normalize("NFC", str(match)).replace("\r\n", "\n").replace("\r", "\n")
