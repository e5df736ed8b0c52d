"""The options and the report of every command that works through takes."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from m3pd.tools.cli.shell import DONE, SOME_TAKE_FAILED

if TYPE_CHECKING:
    from m3pd.tools.batch import Outcome
    from m3pd.tools.takes.take import Take

Paths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Folders of takes, subjects or studies.")
]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="DIR",
        file_okay=False,
        help="Write under DIR in the same layout, and leave the input untouched.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Redo takes that are up to date.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", metavar="N", min=1, help="Takes to work on at once. [default: cores]"),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on this Dask cluster, whose workers must see the same folders.",
    ),
]


def report_and_exit(results: "Sequence[tuple[Take, Outcome]]", as_json: bool) -> NoReturn:
    counts = Counter(outcome.status for _, outcome in results)
    if as_json:
        print(json.dumps({"takes": [_as_json(*result) for result in results]}, indent=2))
    else:
        for take, outcome in results:
            status = "" if outcome.status == "done" else _in_words(outcome.status)
            print(f"{take}: {'; '.join(filter(None, [status, outcome.summary]))}", flush=True)
            for warning in outcome.warnings:
                print(f"  warning: {warning}", flush=True)
            for error in outcome.errors:
                print(f"  error: {error}", file=sys.stderr)
        if len(results) > 1:
            tally = ", ".join(f"{n} {_in_words(status)}" for status, n in sorted(counts.items()))
            print(f"{len(results)} takes: {tally}.")
    raise typer.Exit(SOME_TAKE_FAILED if counts["failed"] else DONE)


def _in_words(status: str) -> str:
    return status.replace("_", " ")


def _as_json(take: "Take", outcome: "Outcome") -> dict[str, object]:
    return {
        "subject": take.subject,
        "take": take.name,
        "path": str(take.folder.path),
        "out": str(take.out.path),
        "status": outcome.status,
        "summary": outcome.summary,
        "errors": list(outcome.errors),
        "warnings": list(outcome.warnings),
        **outcome.details,
    }
