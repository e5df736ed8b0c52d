"""A study's index page and its table of takes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from m3pd.sync.files import as_cell_text, write_csv, write_text
from m3pd.sync.layout import STUDY_INDEX_FILE, STUDY_SUMMARY_FILE
from m3pd.tools.batch import Outcome
from m3pd.tools.check.pages import HERE, render
from m3pd.tools.check.quality import Figures, Quality, Verdict, read_quality
from m3pd.tools.takes.take import Take

_FIRST_COLUMNS = ("subject", "take", "verdict", "reasons", "remarks")
_QUALITY_COLUMNS = ("started", "protocol", "simulated", "dropped_frames", "pulse_lag_s")
_MARKS = {STUDY_INDEX_FILE: b'name="generator" content="m3pd"', STUDY_SUMMARY_FILE: b"reasons"}


@dataclass(frozen=True)
class _Row:
    take: Take
    quality: Quality | None
    verdict: str
    reasons: Sequence[str]
    report: str


def verdict_of(outcome: Outcome) -> str:
    """Or "failed" or "skipped", for a take that could not be checked."""
    return outcome.summary if outcome.details else outcome.status


def write_index(study: Path, results: Sequence[tuple[Take, Outcome]]) -> list[str]:
    """Return a warning for each file that was left alone because it is someone else's."""
    rows = [_row(study, take, outcome) for take, outcome in results]
    foreign = [name for name, mark in _MARKS.items() if _lacks(study / name, mark)]
    if STUDY_SUMMARY_FILE not in foreign:
        columns = [*_FIRST_COLUMNS, *_QUALITY_COLUMNS, *Figures.model_fields, "report"]
        write_csv(study / STUDY_SUMMARY_FILE, columns, map(_cells, rows))
    if STUDY_INDEX_FILE not in foreign:
        page = render(
            HERE / "index.html",
            name=study.name,
            rows=rows,
            counts=dict.fromkeys(map(str, Verdict), 0) | Counter(row.verdict for row in rows),
            n_subjects=len({row.take.folder.path.parent for row in rows}),
            seconds=sum(row.quality.figures.seconds for row in rows if row.quality),
            table=STUDY_SUMMARY_FILE,
        )
        write_text(study / STUDY_INDEX_FILE, page)
    return [
        f"{study / name} is not m3pd's, so it was not replaced. Rename it, or use --out."
        for name in foreign
    ]


def _lacks(path: Path, mark: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark not in file.read(200)


def _row(study: Path, take: Take, outcome: Outcome) -> _Row:
    if quality := read_quality(take.out) if outcome.details else None:
        report = take.out.report.relative_to(study).as_posix()
        return _Row(take, quality, quality.verdict, quality.reasons, report)
    return _Row(take, None, verdict_of(outcome), outcome.errors or [outcome.summary], "")


def _cells(row: _Row) -> list[object]:
    quality = row.quality
    values = [row.take.subject, row.take.name, row.verdict, " ".join(row.reasons)]
    cells: list[object] = [*values, " ".join(quality.remarks) if quality else None]
    cells += [getattr(quality, name, None) for name in _QUALITY_COLUMNS]
    cells += [getattr(quality and quality.figures, name, None) for name in Figures.model_fields]
    return [
        as_cell_text(cell)
        if isinstance(cell, str)
        else int(cell)
        if isinstance(cell, bool)
        else cell
        for cell in (*cells, row.report)
    ]
