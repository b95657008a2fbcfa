"""Bringing both inputs to one upright size and one matrix, and recording every step."""

from collections.abc import Hashable, Iterator
from itertools import islice

from deepvque.errors import InputError
from deepvque.video.colouring import Colouring, match_colours
from deepvque.video.frame import Format, Frame, check_size
from deepvque.video.geometry import Shape, crop_of_bars, crop_plane, orient_plane, scale_plane
from deepvque.video.inputs import Input
from deepvque.video.options import Crop, Settings
from deepvque.video.picture import Picture, Plane
from deepvque.video.report import Notes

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
        self.colouring = Colouring(source, notes)
        self._formats_seen: set[Format] = set()
        self._count = 0
        for note in source.header.notes:
            self.note(note)
        if crop := self.crop:
            if crop.left + crop.width > self.shape.width or crop.top + crop.height > self.shape.height:
                raise InputError(f"the crop {crop} reaches outside {source.name}, which is {self.shape}; reduce it")
            check_size(f"the crop of {source.name}", crop.width, crop.height)

    def __call__(self, frame: Frame) -> Picture:
        form = frame.format
        if form not in self._formats_seen:
            self._check(form)
        self._count += 1
        planes = tuple(orient_plane(plane, form.orientation) for plane in frame.planes)
        if crop := self.crop:
            planes = _scaled(planes, self.scaled_size)
            planes = tuple(crop_plane(plane, crop, planes[0]) for plane in planes)
        picture = self.colouring(planes, form, self._count - 1)
        if (picture.width, picture.height) != self.size:
            picture = picture.with_planes(_scaled(picture.planes, self.size))
        return picture

    @property
    def form(self) -> Hashable:
        """Everything that its partner decided about this input's pictures."""
        return self.source.rearranged, self.crop, self.colouring.form

    def note(self, step: str) -> None:
        self._notes.convert(f"{self.source.settings.role}: {step}")

    def lumas(self) -> Iterator[Plane]:
        """The first frames' luma. This uses the input up."""
        return (self(frame).y for frame in islice(self.source, _FRAMES_SEARCHED_FOR_BARS))

    def _check(self, form: Format) -> None:
        """Check a format against the first, and say what will be done to it."""
        name, shape = self.source.name, Shape.upright(form)
        if not shape.matches(self.shape):
            raise InputError(
                f"{name} changes shape from {self.shape} to {shape} at its frame {self._count}; "
                "score the part before that with --frames"
            )
        for step in self._steps(form, shape):
            self.note(step)
        self._formats_seen.add(form)

    def _steps(self, form: Format, shape: Shape) -> Iterator[str]:
        if any(form.orientation):
            yield f"{_TURNS[form.orientation]}, as its metadata asks"
        if shape.size != self.scaled_size:
            yield "scaled from {}x{} to {}x{} (bicubic)".format(*shape.size, *self.scaled_size)
        if self.crop:
            yield f"cropped to {self.crop}"
        if (size := Shape(*self.scaled_size).cropped(self.crop).size) != self.size:
            yield "scaled from {}x{} to {}x{} (bicubic)".format(*size, *self.size)


class MatchedInputs:
    """Directs both inputs to the reference's size and colours, or refuses a pair that cannot be compared."""

    def __init__(self, reference: Input, distorted: Input, settings: Settings, notes: Notes) -> None:
        self.normalisers = Normaliser(reference, notes), Normaliser(distorted, notes)
        match_colours(self.normalisers[0].colouring, self.normalisers[1].colouring, notes)
        _match_shape(*self.normalisers, notes)

    def finish(self, reference: Picture, distorted: Picture) -> Picture:
        """The distorted picture as it is scored, now that its reference picture is known."""
        return distorted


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
