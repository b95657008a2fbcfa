"""The same colours as SDR, PQ, HLG and BT.2020, and what HDR costs: python -m eval.accuracy.hdr CLIP..."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from deepvque import score
from deepvque.cli import figures
from deepvque.cli.options import EXISTING_FILE
from deepvque.features.cpu.sdr_levels import on_sdr_levels
from deepvque.model import Model, load_model
from deepvque.video.geometry import scale_planes
from deepvque.video.paired import read_pictures
from eval.footage import ffmpeg

_FRAMES = "8"
_LOSSLESS = "-c:v", "libx264", "-preset", "ultrafast", "-qp", "0"
_AS_BT709 = "format=yuv420p,setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=bt709"
_DAMAGE = {
    "CRF 18": ("-c:v", "libx264", "-preset", "veryfast", "-crf", "18"),
    "CRF 35": ("-c:v", "libx264", "-preset", "veryfast", "-crf", "35"),
    "noise": ("-vf", "noise=alls=10:allf=t", *_LOSSLESS),
    "blur": ("-vf", "gblur=1.5", *_LOSSLESS),
    "banding": ("-vf", "lutyuv=y='bitand(val,252)+2'", *_LOSSLESS),
    "hue": ("-vf", "hue=h=12:s=0.8", *_LOSSLESS),
}
_TRANSFERS = {"PQ": "smpte2084", "HLG": "arib-std-b67", "BT.2020": "bt709"}
_TIMED_SIZES = (1920, 1080), (3840, 2160)
_TIMED_RUNS = 20


def with_sdr_levels(model: Model, sdr_levels: bool) -> Model:
    architecture = replace(model.description.architecture, sdr_levels=sdr_levels)
    return Model(replace(model.description, architecture=architecture), model.weights)


def recoded(clip: Path, name: str) -> Path:
    """Without `agamma=0`, zscale puts HLG's system gamma on each channel, not on luminance, which changes colours."""
    scale = f"zscale=t={_TRANSFERS[name]}:p=bt2020:m=bt2020nc:npl=203:agamma=0,format=yuv420p10le"
    return ffmpeg(clip.with_stem(f"{clip.stem} {name}"), "-i", clip, "-vf", scale, *_LOSSLESS)


def damage_rows(source: Path, models: list[Model]) -> list[list[str]]:
    rows = []
    for damage, arguments in _DAMAGE.items():
        damaged = ffmpeg(source.with_stem(damage), "-i", source, *arguments)
        as_sdr = score(source, damaged, model=models[0]).score
        row = [damage, f"{as_sdr:.1f}"]
        for name in _TRANSFERS:
            pair = recoded(source, name), recoded(damaged, name)
            row.append("{:+.1f} ({:+.1f})".format(*(score(*pair, model=model).score - as_sdr for model in models)))
        rows.append(row)
    return rows


def milliseconds(clip: Path, size: tuple[int, int]) -> float:
    (picture,) = read_pictures(clip, frames=1)
    picture = picture.with_planes(scale_planes(picture.planes, size))
    runs = []
    for _ in range(_TIMED_RUNS):
        start = time.thread_time()
        on_sdr_levels(picture)
        runs.append(time.thread_time() - start)
    return 1000 * min(runs)


@click.command()
@click.argument("clips", nargs=-1, required=True, type=EXISTING_FILE)
def main(clips: tuple[Path, ...]) -> None:
    """Each cell is the difference from the SDR score, and in brackets what it would be on the coded values."""
    models = [with_sdr_levels(load_model("default"), sdr_levels) for sdr_levels in (True, False)]
    for clip in clips:
        with TemporaryDirectory() as folder:
            cut = "-i", clip, "-an", "-frames:v", _FRAMES, "-vf", _AS_BT709, *_LOSSLESS
            source = ffmpeg(Path(folder, "source.mkv"), *cut)
            click.echo(figures.table([[clip.name, "SDR", *_TRANSFERS], *damage_rows(source, models)]), nl=False)
            for size in _TIMED_SIZES:
                costs = ", ".join(f"{name} {milliseconds(recoded(source, name), size):.1f}" for name in _TRANSFERS)
                click.echo(f"CPU ms to convert a picture of {size[0]}x{size[1]}: {costs}")
            click.echo()


if __name__ == "__main__":
    main()
