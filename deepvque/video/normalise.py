"""Bringing both inputs to one upright size and one matrix, and recording every step."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from deepvque.errors import InputError
from deepvque.video.colour import is_opaque, over_grey, to_picture, usual_matrix
from deepvque.video.frame import LUMA_WEIGHTS, Format, Frame, check_size
from deepvque.video.geometry import Shape, crop_of_bars, crop_plane, orient_plane, scale_plane
from deepvque.video.options import Crop
from deepvque.video.picture import Picture, Plane
from deepvque.video.report import Notes
from deepvque.video.sources import Input

_TURNS = {
    (False, True, False): "mirrored left to right",
    (False, False, True): "mirrored top to bottom",
    (False, True, True): "rotated by 180 degrees",
    (True, True, False): "rotated 90 degrees clockwise",
    (True, False, True): "rotated 90 degrees anticlockwise",
    (True, False, False): "rotated 90 degrees clockwise and mirrored",
    (True, True, True): "rotated 90 degrees anticlockwise and mirrored",
}
_FRAMES_SEARCHED_FOR_BARS = 25
_LARGEST_TRIM = 16  # pixels that an encoder adds or removes to reach whole blocks


class Normaliser:
    """Turns one input's frames into Pictures: at its own first size and matrix, until `match_inputs` says otherwise."""

    def __init__(self, source: Input, notes: Notes) -> None:
        self.source, self._notes = source, notes
        self.shape = Shape.upright(source.format)
        self.crop = source.settings.crop
        self.scaled_size = self.shape.size  # before the crop
        self.size = self.shape.cropped(self.crop).size  # after it
        self.tagged_matrix = self._matrix_of(source.format)
        self.untagged_matrix = self.matrix = self.tagged_matrix or usual_matrix(*self.shape.size)
        self.transfer = source.settings.transfer or source.format.transfer
        self.applies_alpha = True
        self._settled: dict[Format, Format] = {}
        self._count = 0
        for note in source.header.notes:
            self.note(note)
        if crop := self.crop:
            if crop.left + crop.width > self.shape.width or crop.top + crop.height > self.shape.height:
                raise InputError(f"the crop {crop} reaches outside {source.name}, which is {self.shape}; reduce it")
            check_size(f"the crop of {source.name}", crop.width, crop.height)

    def __call__(self, frame: Frame) -> Picture:
        form = self._settled.get(frame.format) or self._settle(frame.format)
        self._count += 1
        planes = tuple(orient_plane(plane, form.orientation) for plane in frame.planes)
        if crop := self.crop:
            planes = _scaled(planes, self.scaled_size)
            planes = tuple(crop_plane(plane, crop, planes[0]) for plane in planes)
        picture = to_picture(planes, form, self.matrix)
        if form.has_alpha and not is_opaque(planes[-1], form.bits):
            if self.applies_alpha:
                picture = over_grey(picture, planes[-1], form.bits)
            self.note("shown over grey where transparent" if self.applies_alpha else "transparency ignored")
        if (picture.width, picture.height) != self.size:
            picture = Picture(*_scaled((picture.y, picture.u, picture.v), self.size))
        return picture

    def note(self, step: str) -> None:
        self._notes.convert(f"{self.source.settings.role}: {step}")

    def lumas(self) -> Iterator[Plane]:
        """The first frames' luma. This uses the input up."""
        return (self(frame).y for frame in islice(self.source, _FRAMES_SEARCHED_FOR_BARS))

    def _matrix_of(self, form: Format) -> str | None:
        return self.source.settings.matrix or form.matrix if form.family == "yuv" else None

    def _settle(self, tagged: Format) -> Format:
        """Fill in what a format's tags leave open, check it against the first, and say what will be done to it."""
        name, settings, shape = self.source.name, self.source.settings, Shape.upright(tagged)
        if not shape.matches(self.shape):
            raise InputError(
                f"{name} changes shape from {self.shape} to {shape} at its frame {self._count}; "
                "score the part before that with --frames"
            )
        if (settings.transfer or tagged.transfer) != self.transfer:
            raise InputError(
                f"{name} changes from {self.transfer.upper()} to {tagged.transfer.upper()} at its frame "
                f"{self._count}; score the part before that with --frames"
            )
        form = replace(
            tagged,
            range=settings.range or tagged.range or ("limited" if tagged.family == "yuv" else "full"),
            matrix=self._matrix_of(tagged) or self.untagged_matrix if tagged.family == "yuv" else None,
        )
        if form.matrix not in (None, self.matrix) or form.family == "rgb":
            for matrix in {form.matrix or self.matrix, self.matrix} - set(LUMA_WEIGHTS):
                raise InputError(f"{name} cannot be compared across the {matrix} matrix; convert one input first")
        for step in self._steps(tagged, form, shape):
            self.note(step)
        self._settled[tagged] = form
        return form

    def _steps(self, tagged: Format, form: Format, shape: Shape) -> Iterator[str]:
        settings = self.source.settings
        for tag in ("range", "matrix", "transfer"):
            if (value := getattr(settings, tag)) and value != getattr(tagged, tag):
                yield f"{tag} set to {value}"
        if any(form.orientation):
            yield f"{_TURNS[form.orientation]}, as its metadata asks"
        if shape.size != self.scaled_size:
            yield "scaled from {}x{} to {}x{} (bicubic)".format(*shape.size, *self.scaled_size)
        if self.crop:
            yield f"cropped to {self.crop}"
        if (size := Shape(*self.scaled_size).cropped(self.crop).size) != self.size:
            yield "scaled from {}x{} to {}x{} (bicubic)".format(*size, *self.size)
        if form.bits != 8:
            yield f"{form.bits}-bit samples put on the 8-bit scale, without rounding"
        if form.family == "rgb":
            yield f"RGB converted to Y'CbCr ({self.matrix})"
        elif form.range == "full":
            yield "full range mapped to limited range"
        if form.family == "grey":
            yield "grey given neutral chroma"
        if form.matrix not in (None, self.matrix):
            yield f"matrix converted from {form.matrix} to {self.matrix}"


def match_inputs(reference: Normaliser, distorted: Normaliser, notes: Notes) -> None:
    """Direct both to the reference's size and matrix, or refuse a pair that cannot be compared."""
    _match_transfer(reference, distorted, notes)
    _match_colour(reference, distorted)
    _match_shape(reference, distorted, notes)
    for one, other in ((reference, distorted), (distorted, reference)):
        if one.source.format.interlaced and not other.source.format.interlaced:
            notes.warn(
                f"{one.source.name} is interlaced and {other.source.name} is not marked so; "
                "frames are compared as stored, so any deinterlacing counts as distortion"
            )


def _match_transfer(reference: Normaliser, distorted: Normaliser, notes: Notes) -> None:
    if reference.transfer != distorted.transfer:
        plain, tagged = (reference, distorted) if reference.transfer == "sdr" else (distorted, reference)
        raise InputError(
            f"{reference.source.name} is {reference.transfer.upper()} and {distorted.source.name} is "
            f"{distorted.transfer.upper()}, which cannot be compared; convert one, or if only a tag was lost, "
            f"pass --{plain.source.settings.role}-transfer {tagged.transfer}"
        )
    if reference.transfer != "sdr":
        notes.warn(f"HDR ({reference.transfer.upper()}) is scored on its coded values; the scale is calibrated for SDR")


def _match_colour(reference: Normaliser, distorted: Normaliser) -> None:
    yuv = [side for side in (reference, distorted) if side.source.format.family == "yuv"]
    tags = [side.tagged_matrix for side in yuv if side.tagged_matrix]
    matrix = tags[0] if tags else (yuv or [reference])[0].matrix
    for side in (reference, distorted):
        side.matrix = matrix
        side.untagged_matrix = side.tagged_matrix or matrix
    if len(yuv) == 1 and not tags and "rgb" in (reference.source.format.family, distorted.source.format.family):
        yuv[0].note(f"no matrix tag, so taken as {matrix}, the usual one for its size")
    for side in yuv:
        if tags and not side.tagged_matrix and matrix != usual_matrix(*reference.shape.size):
            side.note(f"no matrix tag, so taken as {matrix}, as its partner is")
    # Encoders without alpha keep the colours that lie under it.
    reference.applies_alpha = distorted.source.format.has_alpha
    layouts = [_chroma_layout(side.source.preview[0]) for side in yuv]
    if len(set(layouts)) == 2:
        distorted.note("{1} chroma compared with the reference's {0}".format(*layouts))


def _chroma_layout(frame: Frame) -> str:
    y, u = frame.planes[:2]
    names = {(1, 1): "4:4:4", (2, 1): "4:2:2", (2, 2): "4:2:0", (1, 2): "4:4:0", (4, 1): "4:1:1"}
    return names.get((round(y.width / u.width), round(y.height / u.height)), "4:1:0")


def _match_shape(reference: Normaliser, distorted: Normaliser, notes: Notes) -> None:
    wanted, found = reference.shape.cropped(reference.crop), distorted.shape.cropped(distorted.crop)
    shows_whole_frame = found.size == reference.shape.size or not found.matches(wanted)
    if reference.crop and not distorted.crop and shows_whole_frame and found.matches(reference.shape):
        distorted.scaled_size, distorted.crop = reference.shape.size, reference.crop
    elif not found.matches(wanted):
        raise InputError(
            f"{reference.source.name} is {wanted} and {distorted.source.name} is {found}, a different shape; "
            + _remedy_for_shape(reference, distorted, wanted, found)
        )
    elif found.size == wanted.size and (found.pixel_aspect or 1) != (wanted.pixel_aspect or 1):
        notes.convert(f"pixel aspect tags differ ({wanted} and {found}); the samples are compared as stored")
    elif 1 < max(abs(found.width - wanted.width), abs(found.height - wanted.height)) <= _LARGEST_TRIM:
        notes.warn(
            f"{distorted.source.name} is {found}, nearly the reference's {wanted}, and is scaled to it; "
            "if it was cropped or padded instead, pass --crop or --crop-distorted"
        )
    distorted.size = reference.size


def _remedy_for_shape(reference: Normaliser, distorted: Normaliser, wanted: Shape, found: Shape) -> str:
    for side, target, flag in ((reference, found, "--crop"), (distorted, wanted, "--crop-distorted")):
        if not side.crop and (crop := crop_of_bars(side.lumas(), side.shape, target)):
            return f"black bars explain it, so pass {flag} {crop}"
    if found.width == wanted.width and 0 < found.height - wanted.height < 16:
        return f"if the encoder padded it, pass --crop-distorted {Crop(*wanted.size, 0, 0)}"
    if Shape(found.height, found.width).matches(Shape(*wanted.size)):
        return "one seems to have lost its rotation tag, so restore it"
    return "crop them to the same area with --crop or --crop-distorted W:H:X:Y"


def _scaled(planes: tuple[Plane, ...], size: tuple[int, int]) -> tuple[Plane, ...]:
    """Scale the first plane to `size`, and the others in proportion."""
    luma = planes[0]
    return tuple(
        scale_plane(
            plane, -(-size[0] // round(luma.width / plane.width)), -(-size[1] // round(luma.height / plane.height))
        )
        for plane in planes
    )
