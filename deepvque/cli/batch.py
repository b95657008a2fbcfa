"""`deepvque batch`."""

from typing import Any

import click

from deepvque.cli import options
from deepvque.cli.outputs import progress_bar, warn
from deepvque.errors import counted


@click.command(cls=options.VideoCommand, short_help="Score every pair of a table, on all cores or a cluster.")
@click.argument("manifest")
@click.option("-o", "--output", required=True, metavar="OUT.csv|OUT.jsonl", help="The rows, with score and warnings.")
@options.root
@click.option("--dry-run", is_flag=True, help="Check the rows and that their files exist, and score nothing.")
@options.model
@options.viewing_distance
@options.metrics
@options.pool
@options.running
@options.video_options
def batch(manifest: str, output: str, dry_run: bool, running: dict[str, Any], **chosen: Any) -> None:
    """Score every row of MANIFEST, a table with the columns reference and distorted.

    Run it again to resume, or to score only what has changed. The exit code is 1 if any row failed.
    """
    from deepvque.jobs.batch import score_batch

    with progress_bar("pairs") as progress:
        keywords = running | options.given(**chosen)
        report = score_batch(manifest, output, dry_run=dry_run, progress=progress, warn=warn, **keywords)
    new = f"{report.rows - report.reused - report.failed} {'to score' if dry_run else 'scored'}"
    warn(f"{counted(report.rows, 'row')}: {new}, {report.reused} kept from earlier runs, {report.failed} failed")
    if report.failed:
        raise click.exceptions.Exit(1)
