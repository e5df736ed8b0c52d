"""Getting a take ready for export without touching it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from m3pd.sync.errors import M3pdError
from m3pd.sync.layout import TakeFolder
from m3pd.tools.align.align import align_take, current_alignment
from m3pd.tools.align.files import digest_all
from m3pd.tools.align.inputs import digest_inputs
from m3pd.tools.takes.alignment import Alignment
from m3pd.tools.takes.take import Take


def export_digest(take: Take, *settings: object) -> str:
    """Changes whenever exporting the take again could give another result."""
    in_place = replace(take, out=take.folder)
    return digest_all([take.folder.alignment], digest_inputs(in_place), *settings)


@contextmanager
def aligned(take: Take, out: Path) -> Iterator[tuple[Take, Alignment]]:
    """The take as `m3pd-align` left it, or else aligned into a scratch folder under `out`.

    That folder is removed, because the label files hold notes, which an export leaves out.
    """
    take = replace(take, out=take.folder)
    with TemporaryDirectory(prefix=".aligning-", dir=out) as scratch:
        if (alignment := current_alignment(take, clock_only=True)) is None:
            take = replace(take, out=TakeFolder(Path(scratch, take.name)))
            alignment = align_take(take)
        if alignment.errors:
            raise M3pdError(" ".join(["Not exported.", *alignment.errors]))
        yield take, alignment
