"""Changes whose effect on quality is known without a teacher: enhancement gains nothing, and gross faults are bad.

VMAF rewards the first kind and is blind to several of the second, so none is learned from it. The bounds are ours, not
viewers'. Each ceiling lies a little under its law's limit, for other footage.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import av
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import zscore

from deepvque.video import Picture, Plane
from train.data.damage import Frames, Random, frame_of, recoded, round_trip, shrunk
from train.data.looks import grain

Planes = tuple[np.ndarray, np.ndarray, np.ndarray]  # Y, U and V, each (frames, rows, columns) of 8-bit levels


class Case(NamedTuple):
    name: str
    reference: Planes
    distorted: Planes
    bounds: tuple[float, float] | None = None  # the least and most that it may score
    worse_than: str = ""  # another case of the same trial,
    gap: tuple[float, float] = (0.0, 100.0)  # by at least and at most so many points
    is_slight: bool = False  # as a change of the case before, whose cells it is then measured on


Trial = Iterator[Case]

_FEW_FRAMES = 3  # enough for a change that is the same in every frame
_MOTTLED_SHARE = 0.2  # of the scenes, whose faults are made on a generated texture instead
_SHRINKING_OF_MOTTLED = 1, 1, 1, 1, 2, 2, 2  # a texture for each, whose encode is so many times smaller
# Lines' levels, as powers of two. Those of 2160p look half as strong, and faint chroma lines are as harmless as noise.
_LINE_STOPS = {"lines": (3.2, 5.7), "chroma lines": (3.8, 5.7)}
_FLICKER_FRAMES = 9  # eight changes of frame, for steps every 1, 4 or 8
_CHROMA_SOFTENING = 0.9  # in samples: about what enlarging and shrinking it bilinearly does
# What a scene needs for a change to show in it, in 8-bit levels. In any other, the change would teach a false label.
_BRIGHT_LUMA, _DIM_LUMA = 70, 45
_VISIBLE_CHROMA = 10  # the mean distance from grey
_VISIBLE_SOFTENING, _RUINOUS_SOFTENING = 1.2, 6  # the RMS of the detail that is lost
_VISIBLE_PATCH = 20  # its mean difference from what it covers
_VISIBLE_CODING_ERROR = 2.5  # RMS
# Nothing else tells the model how bad a fault is, so a ceiling alone would let it sink to the bottom of the scale.
_BOUNDS = {
    "rounded": (99.2, 100),
    "brighter or darker": (80, 98),
    "flicker": (25, 73),
    "steps of brightness": (45, 71),
    "black": (0, 4),
    "no colour": (40, 72),
    "wrong colours": (30, 62),
    "heavy noise": (0, 22),
    "16 levels": (30, 78),
    "half size": (50, 91),
    "a twelfth of the size": (0, 18),
    "solid patch": (55, 85),
    "lines": (88, 94),
    "chroma lines": (88, 94),
    "coloured column": (75, 93),
    "dithered": (96, 100),
    "steps of one level": (84, 95),
    "steps of two levels": (60, 83),
}


def planes_of(pictures: Sequence[Picture]) -> Planes:
    y, u, v = (np.stack([getattr(picture, name).levels() for picture in pictures]) for name in "yuv")
    return y, u, v


def as_pictures(planes: Planes) -> list[Picture]:
    clipped = (plane.clip(0, 255).astype(np.float32, order="C") for plane in planes)
    return [Picture(*(Plane(plane, plane.shape[1]) for plane in frame)) for frame in zip(*clipped, strict=True)]


def _first(video: Planes, frames: int) -> Planes:
    return video[0][:frames], video[1][:frames], video[2][:frames]


def _is_colourful(video: Planes) -> bool:
    _, u, v = video
    return bool(np.hypot(u - 128, v - 128).mean() > _VISIBLE_CHROMA)


def _bounded(name: str, reference: Planes, distorted: Planes) -> Case:
    return Case(name, reference, distorted, _BOUNDS[name])


def of_encode(source: Planes, encode: Planes, random: Random) -> Trial:
    yield from _enhancements(_first(source, _FEW_FRAMES), _first(encode, _FEW_FRAMES), random)
    if (encode[0][0] - source[0][0]).std() > _VISIBLE_CODING_ERROR:
        yield from _pulsing(_first(source, _FLICKER_FRAMES), _first(encode, _FLICKER_FRAMES))


def of_source(source: Planes, random: Random) -> list[Trial]:
    trials: list[Trial] = []
    if random.random() < _MOTTLED_SHARE:
        for factor in _SHRINKING_OF_MOTTLED:
            source = _mottled(source[0].shape, random)
            small, encode = map(_planes_of_frames, _small_encode(source, factor, random))
            trials += _enhancements(small, encode, random), _coarse_levels(small)
        trials += (_through_rgb(*_small_encode(source, 1, random)) for _ in range(3))
    few = _first(source, _FEW_FRAMES)
    return [
        *trials,
        _colour_noise(few, random),
        _flicker(_first(source, _FLICKER_FRAMES), random),
        _gross_faults(few, random),
        _softening(few),
        _lines(few, random),
        _stains(few, random),
        _grain(few, random),
        _gradient(few[0].shape[1:], random),
        _colour_in_motion(few, random),
        _coloured_column(few, random),
    ]


def _mottled(shape: tuple[int, ...], random: Random) -> Planes:
    """A panning texture with no edge and no flat part, as test patterns have. It hides more than footage does."""
    frames, rows, columns = shape
    radius = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns))
    falling = (radius + 2 ** random.uniform(-9, -6.5)) ** -random.uniform(1.2, 2.2)
    fields = np.fft.irfft2(np.fft.rfft2(random.standard_normal((3, rows, columns))) * falling)
    spreads = np.array([34, *random.uniform(6, 14, 2)])[:, None, None]
    picture = (128 + spreads * zscore(fields, axis=None)).astype(np.float32)
    speed = random.integers(8)
    y, u, v = np.stack([np.roll(picture, frame * speed, axis=2) for frame in range(frames)], axis=1)
    return y, u[:, ::2, ::2], v[:, ::2, ::2]


def _small_encode(video: Planes, factor: int, random: Random) -> tuple[Frames, Frames]:
    """The last frames of a small copy, and of its encode at a `factor`-th of that size."""
    y, u, v = video
    full_chroma = np.stack([y, *(plane.repeat(2, axis=1).repeat(2, axis=2) for plane in (u, v))], axis=1)
    source = shrunk([frame_of(planes) for planes in full_chroma], random.choice([1, 2, 3, 3.75]))
    encode = recoded(source, "x264", int(random.integers(22, 38)) - 4 * (factor - 1), factor)
    return source[-_FEW_FRAMES:], encode[-_FEW_FRAMES:]


def _planes_of_frames(frames: Frames) -> Planes:
    rows, columns = frames[0].height, frames[0].width
    samples = np.stack([frame.to_ndarray() for frame in frames]).astype(np.float32)
    u, v = samples[:, rows:].reshape(-1, 2, rows // 2, columns // 2).swapaxes(0, 1)
    return samples[:, :rows], u, v


def _through_rgb(source: Frames, encode: Frames) -> Trial:
    """Storing one of the two as RGB rounds its levels and resamples its chroma, as does a change of matrix."""
    plain = _planes_of_frames(source), _planes_of_frames(encode)
    yield Case("encode", *plain)
    reference, distorted = (
        _planes_of_frames([frame.reformat(format="rgb24").reformat(format="yuv420p") for frame in frames])
        for frames in (source, encode)
    )
    pairs = {"source": (reference, plain[1]), "encode": (plain[0], distorted), "both": (reference, distorted)}
    for name, pair in pairs.items():
        yield Case(f"{name} through RGB", *pair, worse_than="encode", gap=(-0.4, 0.4), is_slight=True)


def _enhancements(source: Planes, encode: Planes, random: Random) -> Trial:
    y, u, v = encode
    pivot = random.choice([128, y.mean()])
    blurred = gaussian_filter(y, random.uniform(0.8, 2.5), axes=(1, 2), truncate=2.5)
    changed = {
        "more contrast": pivot + (y - pivot) * random.uniform(1.03, 1.25),
        "sharpened": y + random.uniform(0.3, 1.5) * (y - blurred),
        "lightly sharpened": y + random.uniform(0.3, 1) * (y - gaussian_filter(y, 1, axes=(1, 2), truncate=2)),
    }
    if random.random() < 0.5:
        changed["noise added"] = y + grain(y.shape, random.uniform(1.5, 6), 0, random)
    yield Case("encode", source, encode)
    for name, luma in changed.items():
        yield Case(name, source, (np.rint(luma), u, v), worse_than="encode", gap=(0.7, 100), is_slight=True)
    # Where a codec's blocks fall among the encoder's cells must not matter. They show most where the two line up.
    step = int(random.integers(1, 4))
    reference, shifted = (_shifted(video, step) for video in (source, encode))
    yield Case("shifted", reference, shifted, worse_than="encode", gap=(-0.4, 0.4), is_slight=True)
    # Nor must a conversion of both videos, as to HDR, which resamples their chroma.
    zoom = random.uniform(1, max(len(y[0]) / 250, 1))  # a clip of all its rows may stand for a smaller video
    reference, converted = (_with_softer_chroma(video, zoom) for video in (source, encode))
    yield Case("converted", reference, converted, worse_than="encode", gap=(-1, 100), is_slight=True)


def _colour_noise(source: Planes, random: Random) -> Trial:
    """Viewers hardly see the finest noise in colour, which is what a conversion takes away."""
    strength = random.uniform(2, 7)
    y, u, v = (plane + grain(plane.shape, strength, 0, random) for plane in source)
    yield Case("colour noise", source, (y, u, v))
    reference, converted = (_with_softer_chroma(video, 1) for video in (source, (y, u, v)))
    yield Case("converted noise", reference, converted, worse_than="colour noise", gap=(-1.5, 100), is_slight=True)


def _with_softer_chroma(video: Planes, zoom: float) -> Planes:
    y, u, v = video
    u, v = (gaussian_filter(plane, _CHROMA_SOFTENING * zoom, axes=(1, 2), truncate=2) for plane in (u, v))
    return y, u, v


def _shifted(video: Planes, chroma_samples: int) -> Planes:
    y, u, v = video
    return (
        np.roll(y, 2 * chroma_samples, (1, 2)),
        np.roll(u, chroma_samples, (1, 2)),
        np.roll(v, chroma_samples, (1, 2)),
    )


def _pulsing(source: Planes, encode: Planes) -> Trial:
    """Errors that grow from one key frame to the next, against errors of the same mean that stay."""
    growing = np.resize([0.8, 1.0, 0.4, 0.6], len(source[0])).astype(np.float32)[:, None, None]
    error = encode[0] - source[0]
    yield Case("steady", source, (source[0] + growing[1:].mean() * error, *encode[1:]))
    pulsing = source[0] + growing * error, *encode[1:]
    yield Case("pulsing", source, pulsing, worse_than="steady", gap=(2, 100), is_slight=True)


def _flicker(source: Planes, random: Random) -> Trial:
    y, u, v = source
    frames = np.arange(len(y), dtype=np.float32)[:, None, None]
    if y.mean() > _DIM_LUMA:
        yield _bounded("flicker", source, (y * (1 + random.uniform(0.025, 0.05) * (-1) ** frames), u, v))
    # Both are as bad, nearly, or a short clip's score would depend on how many steps happen to fall in it.
    fast, slow = (y + 8 * (-1) ** ((frames + random.integers(period)) // period) for period in (4, 8))
    yield _bounded("steps of brightness", source, (fast, u, v))
    yield Case("slower steps", source, (slow, u, v), worse_than="steps of brightness", gap=(-3.5, 100))
    few = _first(source, _FEW_FRAMES)
    yield _bounded("brighter or darker", few, (few[0] + random.choice([-8, 8]), *few[1:]))


def _gross_faults(source: Planes, random: Random) -> Trial:
    """A fault is left out where this scene would hide it."""
    y, u, v = source
    # As a conversion to another range or matrix leaves it, which nobody can see.
    y_off, u_off, v_off = (random.uniform(-0.8, -0.2) + random.random(plane.shape, np.float32) for plane in source)
    yield _bounded("rounded", source, (y + y_off, u + u_off, v + v_off))
    if y.mean() > _BRIGHT_LUMA:
        yield _bounded("black", source, (np.full_like(y, 16), np.full_like(u, 128), np.full_like(v, 128)))
    if _is_colourful(source):
        yield _bounded("no colour", source, (y, np.full_like(u, 128), np.full_like(v, 128)))
        yield _bounded("wrong colours", source, (y, v, u))
    yield _bounded("heavy noise", source, (y + grain(y.shape, random.uniform(40, 60), 0, random), u, v))
    yield from _coarse_levels(source)
    level = random.uniform(16, 235)
    square = _square(y, 0.01, random)
    covered = y.copy()
    covered[:, *square] = level
    if np.abs(y[:, *square] - level).mean() > _VISIBLE_PATCH:
        yield _bounded("solid patch", source, (covered, u, v))


def _colour_in_motion(source: Planes, random: Random) -> Trial:
    """Motion hides little of a fault in the colours of the whole picture."""
    if not _is_colourful(source):
        return
    turn = random.choice([0, 0, np.exp(1j * random.uniform(0.5, 3))])  # of U + iV; 0 takes the colour away
    for name, speed in ("still colours", 0), ("panning colours", int(random.integers(1, 9))):
        frames = [_shifted(_first(source, 1), frame * speed) for frame in range(len(source[0]))]
        y, u, v = map(np.concatenate, zip(*frames, strict=True))
        colours = (u - 128 + 1j * (v - 128)) * turn
        faulty = y, 128 + colours.real, 128 + colours.imag
        yield Case(name, (y, u, v), faulty, worse_than="still colours" if speed else "", gap=(-12, 100))


def _coloured_column(source: Planes, random: Random) -> Trial:
    """As a bad crop leaves one. It is plain to see, but spoils little."""
    y, u, v = (plane.copy() for plane in source)
    column = random.integers(u.shape[2])
    y[:, :, 2 * column : 2 * column + 2] = random.uniform(16, 150)
    u[:, :, column], v[:, :, column] = random.choice([30, 226], 2)
    yield _bounded("coloured column", source, (y, u, v))


def _coarse_levels(source: Planes) -> Trial:
    y, u, v = source
    yield _bounded("16 levels", source, (y // 16 * 16 + 8, u, v))


def _softening(source: Planes) -> Trial:
    y, u, v = source
    grey = [av.VideoFrame.from_ndarray(frame.astype(np.uint8), "gray") for frame in y]
    for name, factor, least in ("half size", 2, _VISIBLE_SOFTENING), ("a twelfth of the size", 12, _RUINOUS_SOFTENING):
        softened = np.stack([frame.to_ndarray() for frame in round_trip(grey, factor)]).astype(np.float32)
        if (softened - y).std() > least:
            yield _bounded(name, source, (softened, u, v))


def _lines(source: Planes, random: Random) -> Trial:
    """One sample wide, across or down, in a thirtieth of the rows: the flattest, and the busiest."""
    for name, plane in ("lines", 0), ("chroma lines", random.integers(1, 3)):
        _, rows, columns = source[plane].shape
        band = rows // 30
        pattern = np.indices((band, columns))[random.integers(2)] % 2 * 2 - 1
        lines = 2 ** random.uniform(*_LINE_STOPS[name]) * pattern
        activity = np.convolve(np.abs(np.diff(source[plane][0])).mean(axis=1), np.ones(band), "valid")
        copies = []
        for top in activity.argmin(), activity.argmax():
            y, u, v = lined = tuple(one.copy() for one in source)
            lined[plane][:, top : top + band] += lines
            copies.append((y, u, v))
        yield _bounded(name, source, copies[0])
        yield Case(f"hidden {name}", source, copies[1], worse_than=name, gap=(-1.2, 100))


def _stains(source: Planes, random: Random) -> Trial:
    """A square of the wrong hue in one frame, and the same in all."""
    y, u, v = source
    shift = random.uniform(12, 24) * np.exp(2j * np.pi * random.random())  # U + iV
    square = _square(u, 0.04, random)
    brief, lasting = np.zeros((2, *u.shape), np.complex64)
    brief[1, *square] = shift
    lasting[:, *square] = shift
    yield Case("brief stain", source, (y, u + brief.real, v + brief.imag))
    yield Case("stain", source, (y, u + lasting.real, v + lasting.imag), worse_than="brief stain")


def _grain(source: Planes, random: Random) -> Trial:
    """Grain of the same look, as a decoder synthesises it, beats none. Small video has it coarser on the screen."""
    step = random.choice([1, 1, 2, 3])
    y, u, v = (plane[:, ::step, ::step] for plane in source)
    look = random.uniform(2.5, 9), random.uniform(0, 0.8) / step
    grainy = y + grain(y.shape, *look, random), u, v
    yield Case("other grain", grainy, (y + grain(y.shape, *look, random), u, v))
    yield Case("grain removed", grainy, (y, u, v), worse_than="other grain", gap=(2, 100))


def _gradient(size: tuple[int, ...], random: Random) -> Trial:
    """A smooth ramp or glow, which a master holds finely or dithered. Its bands are 12 to 340 pixels wide."""
    zoom = random.choice([1, 1, 1.5, 2, 3])
    rows, columns = (2 * round(extent / zoom / 2) for extent in size)
    down, across = np.indices((rows, columns), np.float32) * zoom
    angle = random.choice([0, np.pi / 2, random.uniform(0, np.pi)])
    places = across * np.cos(angle) + down * np.sin(angle)
    if random.random() < 0.3:
        places = np.hypot(down - random.uniform(0, size[0]), across - random.uniform(0, size[1]))
    ramp = (places - places.min()) * 2 / random.choice([32, 64, *2 ** random.uniform(3.6, 8.4, 6)])
    smooth = np.stack([ramp + random.uniform(20, max(230 - ramp.max(), 21))] * 2)
    grey = np.full((2, rows // 2, columns // 2), 128, np.float32)

    def dithered() -> np.ndarray:
        return np.rint(smooth + random.uniform(-1, 1, smooth.shape) * random.uniform(0.5, 1))

    master = np.rint(4 * smooth) / 4 if random.random() < 0.5 else dithered()
    copies = {
        "dithered": dithered(),
        "steps of one level": np.rint(smooth),
        "steps of two levels": np.rint(smooth / 2) * 2,
    }
    for name, luma in copies.items():
        yield _bounded(name, (master, grey, grey), (luma, grey, grey))
    banded = copies["steps of two levels"], grey, grey
    yield Case("banded", (master, grey, grey), banded, worse_than="dithered", gap=(12, 100))


def _square(plane: np.ndarray, share_of_area: float, random: Random) -> tuple[slice, slice]:
    side = round(np.sqrt(share_of_area * plane[0].size))
    top, left = random.integers(np.subtract(plane.shape[1:], side))
    return slice(top, top + side), slice(left, left + side)
