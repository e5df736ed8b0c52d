"""Writing files so that a crash leaves the old content or the new, never a mix."""

import csv
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from m3pd.sync.errors import M3pdError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block ends without error."""
    # The leading dot hides it from loaders that glob for BVP* and the like.
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:  # Windows syncs only writable handles
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise M3pdError(
            f"Cannot write {path}: {error.strerror or error}. Check that the disk has room, "
            "that the folder is writable and that no other program has the file open."
        ) from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows as given. Pass users' text through `as_cell_text` first."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(rows)


def as_cell_text(text: str) -> str:
    """Keep a spreadsheet from running `text` as a formula."""
    return f"'{text}" if text.lstrip(" '").startswith(_FORMULA_STARTS) else text


def from_cell_text(cell: str) -> str:
    """Undo `as_cell_text`."""
    return cell[1:] if cell.startswith("'") and as_cell_text(cell) != cell else cell
