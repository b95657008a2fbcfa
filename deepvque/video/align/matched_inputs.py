"""Directing both inputs to one area, size and colour, or refusing a pair that cannot be compared."""

from functools import partial
from itertools import islice

import numpy as np

from deepvque.errors import InputError
from deepvque.video.align.space.borders import Bars, put_back, reframed, undisturbed_area, with_lost_picture
from deepvque.video.align.space.framing import REACH_PIXELS, Framing
from deepvque.video.align.space.quick_check import starts_aligned
from deepvque.video.convert.colour_plan import match_colours
from deepvque.video.convert.normalise import Normaliser, Realignment
from deepvque.video.frame import Format, Frame
from deepvque.video.geometry import Shape, crop_plane, orient_plane, scale_plane
from deepvque.video.ignored import covered_share, within_scored_area
from deepvque.video.options import Crop, Settings
from deepvque.video.picture import Picture, Plane
from deepvque.video.read.inputs import PREVIEW_FRAMES, Input
from deepvque.video.report import Notes

_COMPARED_WIDTH = 480  # hides a codec's noise, and still shows a crop of a few pixels in 1920
_LEAST_LIKENESS = 0.5  # correlation of edges; unrelated or flat pictures stay far below it
_CLEAR_LEAD = 0.05  # of that correlation


class MatchedInputs:
    """A normaliser for each input, set to give the reference's size and colours."""

    def __init__(self, reference: Input, distorted: Input, settings: Settings, notes: Notes) -> None:
        self.normalisers = Normaliser(reference, notes), Normaliser(distorted, notes)
        match_colours(self.normalisers[0].colouring, self.normalisers[1].colouring, notes)
        self.framing = _match_shape(*self.normalisers, settings, notes)
        _set_undisturbed_area(*self.normalisers, self.framing)
        self.scored_share = _ignore(*self.normalisers, settings.ignore, notes)

    def finish(self, reference: Picture, distorted: Picture) -> Picture:
        """The distorted picture as it is scored, now that its reference picture is known."""
        return with_lost_picture(reference, distorted, self.framing) if self.framing else distorted


def _ignore(reference: Normaliser, distorted: Normaliser, areas: tuple[Crop, ...], notes: Notes) -> float:
    """Returns the share of the picture that is left."""
    inside = within_scored_area(areas, reference.source.name, reference.shape, reference.crop)
    reference.ignored = distorted.ignored = inside
    share = covered_share(inside, reference.size)
    if areas:
        notes.convert(f"left out of both: {' and '.join(map(str, areas))} ({share:.1%} of the picture)")
    return 1 - share


def _set_undisturbed_area(reference: Normaliser, distorted: Normaliser, framing: Framing | None) -> None:
    framings = [framing] if framing else []
    if reference.has_bars and reference.crop:
        framings.append(Framing.of_area(reference.crop, reference.size, reference.shape.size))
    if framings:
        reference.undisturbed_area = distorted.undisturbed_area = undisturbed_area(reference.size, framings)


def _match_shape(reference: Normaliser, distorted: Normaliser, settings: Settings, notes: Notes) -> Framing | None:
    """Sets their crops and sizes. There is a framing only where the pictures do not lie edge to edge."""
    wanted, found = reference.cropped_shape, distorted.cropped_shape
    shows_whole_frame = found.size == reference.shape.size or not found.matches(wanted)
    if uncropped := _ignored_container_crop(reference.source, distorted.source):
        distorted.scaled_size, distorted.crop = uncropped
        distorted.note("made without the crop in the reference's container, and so cropped alike")
    elif reference.crop and not distorted.crop and shows_whole_frame and found.matches(reference.shape):
        distorted.scaled_size, distorted.crop = reference.shape.size, reference.crop
    elif found.size == wanted.size and (found.pixel_aspect or 1) != (wanted.pixel_aspect or 1):
        notes.convert(f"pixel aspect tags differ ({wanted} and {found}); the samples are compared as stored")
    framing = None
    if settings.shift is None:
        framing = _align(reference, distorted, settings, notes)
    elif not distorted.cropped_shape.matches(wanted):
        raise _different_shape(reference, distorted, _crop_of_bars(reference, distorted))
    elif any(settings.shift):
        framing = _shift_as_given(reference, distorted, *settings.shift)
    if framing:
        distorted.realignment = Realignment(partial(put_back, framing=framing), framing.source[:2], framing.target[:2])
    distorted.size = reference.size
    return framing


def _shift_as_given(reference: Normaliser, distorted: Normaliser, right: int, down: int) -> Framing:
    if 2 * abs(right) > reference.size[0] or 2 * abs(down) > reference.size[1]:
        raise InputError(f"--shift {right}:{down} is over half of the picture, {reference.cropped_shape}; reduce it")
    framing = Framing.of_shift(right, down, reference.size, distorted.cropped_shape.size)
    distorted.note(f"taken as {framing}, as given, and put back")
    return framing


def _align(reference: Normaliser, distorted: Normaliser, settings: Settings, notes: Notes) -> Framing | None:
    if starts_aligned(reference, distorted):
        return None
    from deepvque.video.align.space.search import find_overlap  # most pairs need not wait for its import

    overlap = find_overlap(reference, distorted, settings.offset or 0)
    if overlap is None:
        raise _different_shape(reference, distorted)
    if area := overlap.reference_area:
        reference.crop = area
        reference.size = area.width, area.height
        reference.has_bars = True
        reference.realignment = Realignment(partial(reframed, area=area), reference.size, reference.size)
        if max(Framing.of_area(area, reference.size, reference.shape.size).added) <= REACH_PIXELS:
            notes.warn(f"{reference.source.name} has black padding that {distorted.source.name} lacks; it is left out")
    if any(overlap.framing.lost) or any(overlap.framing.added):
        _report_framing(distorted, overlap.framing, notes, was_found_by_bars=bool(overlap.distorted_area))
        return overlap.framing
    wanted, found = reference.cropped_shape, distorted.cropped_shape
    misfit_pixels = max(abs(found.width - wanted.width), abs(found.height - wanted.height))
    if not found.matches(wanted):
        notes.warn(f"{distorted.source.name} is {found}, stretched from the reference's {wanted}, and is scaled back")
    elif not overlap.is_seen and 1 < misfit_pixels <= REACH_PIXELS:
        notes.warn(
            f"{distorted.source.name} is {found}, nearly the reference's {wanted}, and is scaled to it; "
            "if it was cropped or padded instead, pass --crop or --crop-distorted"
        )
    return None


def _report_framing(distorted: Normaliser, framing: Framing, notes: Notes, *, was_found_by_bars: bool) -> None:
    has_bars = was_found_by_bars and max(framing.added) > REACH_PIXELS
    if has_bars and not any(framing.lost):
        distorted.note(f"black bars left out: {framing}")
        return
    distorted.note(f"found to be {framing}, and aligned")
    notes.warn(
        f"{distorted.source.name} was {framing} against the reference, so it is aligned before scoring; "
        "check the crop, pad and scale steps that made it, or pass --shift 0:0 to turn this off"
    )


def _different_shape(reference: Normaliser, distorted: Normaliser, remedy: str | None = None) -> InputError:
    wanted, found = reference.cropped_shape, distorted.cropped_shape
    return InputError(
        f"{reference.source.name} is {wanted} and {distorted.source.name} is {found}, a different shape; "
        + (remedy or _remedy_for_shape(wanted, found))
    )


def _crop_of_bars(reference: Normaliser, distorted: Normaliser) -> str | None:
    for side, other, flag in ((reference, distorted, "--crop"), (distorted, reference, "--crop-distorted")):
        preview = side.source.preview
        if crops := Bars.of(side, preview.__getitem__, range(len(preview))).crops_to(other.cropped_shape):
            return f"black bars explain it, so pass {flag} {crops[0]}"
    return None


def _remedy_for_shape(wanted: Shape, found: Shape) -> str:
    if found.width == wanted.width and 0 < found.height - wanted.height < REACH_PIXELS:
        return f"if the encoder padded it, pass --crop-distorted {Crop(*wanted.size, 0, 0)}"
    if Shape(found.height, found.width).matches(Shape(*wanted.size)):
        return "one seems to have lost its rotation tag, so restore it"
    return "crop them to the same area with --crop or --crop-distorted W:H:X:Y"


def _ignored_container_crop(reference: Input, distorted: Input) -> tuple[tuple[int, int], Crop] | None:
    """If the distorted video shows the whole stored picture: that picture's size, and the area of it to score.

    ffmpeg before 7.1 ignores the crop in the reference's container, and a copy into MPEG-TS or AVI loses it.
    """
    if not any(reference.format.margins) or any(distorted.format.margins) or distorted.settings.crop:
        return None
    shown, found = Shape.upright(reference.format), Shape.upright(distorted.format)
    stored, area = _stored_shape_and_area(reference.format)
    if found.size == shown.size or not found.matches(stored):
        return None
    if found.matches(shown) and not _looks_uncropped(reference, distorted, stored, area):
        return None
    if chosen := reference.settings.crop:
        area = chosen._replace(left=area.left + chosen.left, top=area.top + chosen.top)
    return stored.size, area


def _stored_shape_and_area(form: Format) -> tuple[Shape, Crop]:
    """Both upright."""
    left, top, right, bottom = form.margins
    if form.orientation.transpose:
        left, top, right, bottom = top, left, bottom, right
    shown = Shape.upright(form)
    stored = shown._replace(width=shown.width + left + right, height=shown.height + top + bottom)
    return stored, Crop(
        *shown.size, right if form.orientation.flip_x else left, bottom if form.orientation.flip_y else top
    )


def _looks_uncropped(reference: Input, distorted: Input, stored: Shape, area: Crop) -> bool:
    """By the pixels, where the crop keeps the picture's shape."""
    width = min(_COMPARED_WIDTH, area.width)
    size = width, max(width * area.height // area.width, 2)
    sources = np.stack([_edges(_luma(frame), size) for frame in islice(reference.preview, PREVIEW_FRAMES)])
    whole = cropped = 0.0
    for luma in map(_luma, islice(distorted.preview, PREVIEW_FRAMES)):
        full = scale_plane(luma, *stored.size)
        whole = max(whole, (sources @ _edges(luma, size)).max())
        cropped = max(cropped, (sources @ _edges(crop_plane(full, area, full), size)).max())
    is_clear = max(whole, cropped) > _LEAST_LIKENESS and abs(whole - cropped) > _CLEAR_LEAD
    if not is_clear and Shape.upright(distorted.format).size == stored.size:
        raise InputError(
            f"{reference.name} is cropped by its container, and {distorted.name} has the uncropped size; pass "
            f"--crop-distorted {area} if it ignored the crop, or {Crop(*stored.size, 0, 0)} if it was scaled back up"
        )
    return bool(is_clear and cropped > whole)


def _luma(frame: Frame) -> Plane:
    return orient_plane(frame.detail, frame.format.orientation)


def _edges(luma: Plane, size: tuple[int, int]) -> np.ndarray:
    """Differences between neighbours, as a vector of length 1, or 0 for a flat picture."""
    levels = scale_plane(luma, *size).levels()
    edges = np.concatenate([np.diff(levels, axis=axis).ravel() for axis in (0, 1)])
    return edges / (np.linalg.norm(edges) or 1)
