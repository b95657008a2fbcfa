"""Memory, batches and clusters, as whole processes: python -m eval.speed.scale --work FOLDER COMMAND"""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from deepvque.scoring.measuring import usable_cores
from eval.footage import benchmark_pair, ffmpeg
from eval.speed.timing import DEEPVQUE, Cost, run_process, show, source_argument, work_option


@click.group()
@work_option
@click.pass_context
def main(context: click.Context, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    context.obj = work.absolute()


def manifest_of(path: Path, pairs: Iterable[tuple[Path, Path]]) -> Path:
    with path.open("w") as file:
        file.write("reference,distorted\n")
        file.writelines(f"{reference.name},{distorted.name}\n" for reference, distorted in pairs)
    return path


def run_batch(manifest: Path, *options: str) -> Cost:
    output = manifest.with_suffix(".jsonl")
    Path(f"{output}.resume").unlink(missing_ok=True)
    with TemporaryDirectory() as cache:  # an empty one, so that every row is measured
        return run_process([*DEEPVQUE, "batch", manifest, "-o", output, "--cache", cache, *options])


def aliases(file: Path, count: int) -> list[Path]:
    """Other names for `file`, which a batch takes for other videos."""
    names = [file.with_stem(f"{file.stem}-{number}") for number in range(count)]
    for name in names:
        if not name.exists():
            name.symlink_to(file.name)
    return names


def video_manifest(source: Path, work: Path, rows: int) -> Path:
    pairs = zip(*(aliases(file, rows) for file in benchmark_pair(source, work)), strict=True)
    return manifest_of(work / "videos.csv", pairs)


@main.command()
@source_argument
@click.pass_obj
def memory(work: Path, source: Path) -> None:
    """Peak memory for wide pixel formats, and for a dozen encodes."""
    reference, distorted = benchmark_pair(source, work)
    costs = {}
    for lines, pix_fmt in (1080, "gbrp"), (1080, "yuv444p10le"), (2160, "yuv420p10le"):
        shape = "-frames:v", "40", "-vf", f"scale=-2:{lines}", "-pix_fmt", pix_fmt, "-c:v", "rawvideo"
        clip = ffmpeg(work / f"{lines}{pix_fmt}.nut", "-i", reference, *shape)
        costs[f"{lines}p {pix_fmt}"] = run_process([*DEEPVQUE, "score", clip, clip])
        clip.unlink()
    costs["twelve 1080p encodes"] = run_process([*DEEPVQUE, "score", reference, *[distorted] * 12, "--frames", "40"])
    show("40 frames", costs)


@main.command()
@source_argument
@click.option("--videos", default=6, help="Pairs of 1080p videos, each with its own reference.")
@click.pass_obj
def batch(work: Path, source: Path, videos: int) -> None:
    """How busy the cores are, on long videos and on 1,000 small pictures."""
    long_videos = video_manifest(source, work, videos)
    stills = [
        ffmpeg(video.with_suffix(".png"), "-i", video, "-frames:v", "1", "-s", "320x180")
        for video in benchmark_pair(source, work)
    ]
    pictures = zip(*(aliases(still, 1000) for still in stills), strict=True)
    for manifest in long_videos, manifest_of(work / "pictures.csv", pictures):
        cost = run_batch(manifest)
        busy_share = cost.cpu_seconds / cost.seconds / usable_cores()
        show(f"A batch that is {busy_share:.0%} busy", {manifest.stem: cost})


@main.command()
@click.pass_obj
def validation(work: Path) -> None:
    """Checking 10,000 and 100,000 rows."""
    (work / "empty.mp4").touch()
    files = aliases(work / "empty.mp4", 1000)
    costs = {}
    for rows in 10_000, 100_000:
        manifest = manifest_of(work / "many.csv", ((files[row // 1000], files[row % 1000]) for row in range(rows)))
        costs[f"{rows:,} rows"] = run_batch(manifest, "--dry-run")
    show("A dry run", costs)


@main.command()
@source_argument
@click.option("--videos", default=4, help="Pairs of 1080p videos, each with its own reference.")
@click.pass_obj
def cluster(work: Path, source: Path, videos: int) -> None:
    """Two Dask workers against one, each held to a core of its own."""
    import psutil

    from eval.speed.dask_cluster import loopback_cluster

    manifest = video_manifest(source, work, videos)
    seconds = []
    for count in 1, 2:
        with loopback_cluster(work, count) as (address, workers):
            for worker, core in zip(workers, sorted(os.sched_getaffinity(0)), strict=False):
                for thread in psutil.Process(worker.pid).threads():
                    os.sched_setaffinity(thread.id, {core})
            run_batch(manifest, "--scheduler", address, "--frames", "4")  # the workers import and load the kernels
            before = [sum(psutil.Process(worker.pid).cpu_times()[:2]) for worker in workers]
            seconds.append(run_batch(manifest, "--scheduler", address).seconds)
            after = [sum(psutil.Process(worker.pid).cpu_times()[:2]) for worker in workers]
        busy = " + ".join(f"{end - start:.1f}" for start, end in zip(before, after, strict=True))
        click.echo(f"{count} worker(s): {seconds[-1]:.1f} s, {busy} CPU s, {seconds[0] / seconds[-1]:.2f}x")


if __name__ == "__main__":
    main()
