"""`m3pd-align`."""

from typing import Annotated

import typer

from m3pd.tools.cli import options
from m3pd.tools.cli.shell import run_command


def align(
    paths: options.Paths,
    clock_only: Annotated[bool, typer.Option("--clock-only", help="Skip the pulse check.")] = False,
    out: options.Out = None,
    as_json: options.Json = False,
    force: options.Force = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write the label files of a take, a subject or a study, and verify its clocks by the pulse.

    Where another recorder's clocks prove to be 0.5 s or more apart, frame times are corrected and
    the original file is kept. Exit status: 0 done, 1 some take failed, 2 could not run.
    """
    from m3pd.tools.align.study import align_study

    results = align_study(
        paths, out=out, clock_only=clock_only, force=force, jobs=jobs, scheduler=scheduler
    )
    options.report_and_exit(results, as_json)


def main() -> None:
    run_command(align)
