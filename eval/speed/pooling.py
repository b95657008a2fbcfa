"""Time the pooling rules and the whole study: python -m eval.speed.pooling TRACES [longer] [more]

`longer` also times a study with each video ten times as long, and `more` one with ten times the videos and scenes.
"""

import csv
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from deepvque.cli.options import EXISTING_FOLDER
from deepvque.scoring.pooling import RULES, pool
from deepvque.tables import read_table
from eval.speed.timing import DEEPVQUE, Cost, run_process, show

TIMES = 10
TABLES = ("frames.csv.gz", "videos.csv", "ratings.csv")


def time_rules() -> None:
    trace = np.random.default_rng(0).uniform(0, 100, 2 * 3600 * 120)
    cpu_seconds = {}
    for rule in RULES:
        start = time.process_time()
        pool(trace, rule, fps=120)
        cpu_seconds[rule] = time.process_time() - start
    for rule in sorted(cpu_seconds, key=lambda rule: -cpu_seconds[rule])[:2]:
        click.echo(f"Two hours at 120 Hz, {rule}: {cpu_seconds[rule]:.2f} s of CPU")


def time_study(tables: list[Path], folder: Path) -> Cost:
    """The whole process, with its report and JSON."""
    inputs = [f"--{name}={path}" for name, path in zip(("frames", "videos", "ratings"), tables, strict=True)]
    outputs = [f"--output={folder / 'report.html'}", f"--json={folder / 'study.json'}"]
    return run_process([*DEEPVQUE, "pooling", *inputs, "--scene-column=scene_in_test", *outputs])


def enlarged(source: Path, folder: Path, how: str) -> Path:
    table = read_table(source, required=["video"])
    if how == "longer" and "frame" not in table.columns:
        return source
    renamed = [table.columns[name] for name in ("video", "scene_in_test") if name in table.columns]
    rows = [row.values for row in table]
    target = folder / source.name.removesuffix(".gz")
    with target.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(table.header)
        if how == "longer":  # each frame is repeated, at the same rate
            writer.writerows(
                [name, TIMES * int(frame) + copy, *rest] for name, frame, *rest in rows for copy in range(TIMES)
            )
        else:
            for copy in range(TIMES):
                writer.writerows(
                    [f"{copy}_{cell}" if at in renamed else cell for at, cell in enumerate(row)] for row in rows
                )
    return target


@click.command()
@click.argument("traces", type=EXISTING_FOLDER)
@click.argument("enlargements", nargs=-1, type=click.Choice(["longer", "more"]))
def main(traces: Path, enlargements: tuple[str, ...]) -> None:
    time_rules()
    tables = [traces / "avt_uhd1" / name for name in TABLES]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        costs = {"avt_uhd1": time_study(tables, folder)}
        for how in enlargements:
            costs[f"{TIMES} times {how}"] = time_study([enlarged(table, folder, how) for table in tables], folder)
    show("The whole study", costs, beside=["avt_uhd1"])


if __name__ == "__main__":
    main()
