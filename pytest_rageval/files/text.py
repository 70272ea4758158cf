"""A file's bytes as text, whatever its compression and encoding."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from pytest_rageval.core.errors import RagevalError

MAX_BYTES = 512 * 2**20

# What editors and spreadsheets save in. Among all encodings, one "£" is taken for DOS text.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"),
    *(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949, 950)),
]


def read_text(path: Path, notes: list[str] | None = None, encoding: str | None = None) -> str:
    """The text with `\\n` line ends. Without `encoding` it is guessed, and `notes` tells so."""
    data = _read_bytes(path)
    if not encoding:
        encoding = _guessed_encoding(data)
        if notes is not None and not encoding.lower().startswith("utf"):
            notes.append(
                f"{path.name} is not UTF-8 and was read as {codecs.lookup(encoding).name}. "
                "If its letters look wrong, save it as UTF-8, or set the key `encoding`."
            )
    try:
        text = data.decode(encoding)
    except LookupError:
        raise RagevalError(
            f"The setting encoding is {encoding!r}: give one such as utf-8 or cp1252."
        ) from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise RagevalError(
            f"{path}, line {line}: these bytes are not {encoding.upper()} text. The file is not "
            "a text file, mixes encodings or is cut off. Save it again as UTF-8, or set the key "
            "`encoding`."
        ) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    # Joined files carry a byte-order mark each, and DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")


def write_text(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise RagevalError(f"Cannot write {path} ({error.strerror}). Name another file.") from None


def _guessed_encoding(data: bytes) -> str:
    import chardet

    # Many lines of plain ASCII would outvote the few that tell something.
    first, *rest = data.splitlines(keepends=True) or [b""]
    sample = b"".join([first, *(line for line in rest if not line.isascii() or 0 in line)])
    guess = chardet.detect(sample, include_encodings=_ENCODINGS, prefer_superset=True)["encoding"]
    # UTF-8 with a few broken bytes fits some code page too, and would be garbled throughout.
    letters = re.findall(r"[^\0-\x7f]", sample[: 2**16].decode("utf-8", "replace"))
    mostly_utf8 = 0 not in sample and 2 * letters.count("\ufffd") <= len(letters)
    return guess if guess and not mostly_utf8 else "utf-8"


def read_start(path: Path, size: int) -> bytes:
    """At most `size` bytes, as they are on disk."""
    if path.is_dir():
        raise RagevalError(f"{path} is a folder: name a file in it.")
    try:
        with path.open("rb") as file:
            return file.read(size)
    except FileNotFoundError:
        raise RagevalError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise RagevalError(f"Cannot read {path}: {error.strerror}. Check the file.") from None


def too_large(path: Path, limit: int) -> RagevalError:
    return RagevalError(
        f"{path} holds more than {limit // 2**20} MiB of data, which is the limit. "
        "Give a sample of it."
    )


def _read_bytes(path: Path) -> bytes:
    """The content, with gzip undone."""
    zipped = read_start(path, 2) == b"\x1f\x8b"
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise too_large(path, MAX_BYTES)
    if not zipped:
        return read_start(path, size)
    try:
        with gzip.open(path) as file:
            # Measured before it is kept, so that a small file cannot fill the memory.
            if file.seek(MAX_BYTES + 1) > MAX_BYTES:
                raise too_large(path, MAX_BYTES)
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise RagevalError(f"{path} is a damaged gzip file ({error}). Get it again.") from None
