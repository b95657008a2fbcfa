"""Bringing both inputs to one upright size and one matrix, and recording every step."""

from collections.abc import Hashable, Iterator

from deepvque.errors import InputError
from deepvque.video.align.space.borders import placed, reframed, with_lost_picture
from deepvque.video.align.space.layout import Layout, bars_of, find_layout
from deepvque.video.align.space.placement import REACH, Placement
from deepvque.video.convert.colouring import Colouring, match_colours
from deepvque.video.convert.geometry import Shape, crop_plane, orient_plane, scale_planes
from deepvque.video.convert.ignored_crop import ignored_container_crop
from deepvque.video.frame import Format, Frame, check_size
from deepvque.video.options import Crop, Settings
from deepvque.video.picture import Picture, Plane
from deepvque.video.read.inputs import Input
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


class Normaliser:
    """Turns one input's frames into Pictures: at its first size and matrix, until `MatchedInputs` says otherwise."""

    def __init__(self, source: Input, notes: Notes) -> None:
        self.source, self._notes = source, notes
        self.shape = Shape.upright(source.format)
        self.crop = source.settings.crop
        self.scaled_size = self.shape.size  # before the crop
        self.size = self.shape.cropped(self.crop).size  # after it
        self.has_bars = False  # the crop was found, so what it leaves out must stay empty
        self.placement: Placement | None = None  # of a distorted picture that is not edge to edge with the reference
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
        picture = self.colouring(self._upright(frame.planes, form), form, self._count - 1)
        if self.crop and self.has_bars:
            return reframed(picture, self.crop)
        if self.placement:
            return placed(picture, self.placement)
        if (picture.width, picture.height) != self.size:
            picture = picture.with_planes(scale_planes(picture.planes, self.size))
        return picture

    def _upright(self, planes: tuple[Plane, ...], form: Format) -> tuple[Plane, ...]:
        """With the user's crop. Frames of another size are first scaled, wherever pixels will be counted."""
        planes = tuple(orient_plane(plane, form.orientation) for plane in planes)
        if self.crop or self.placement:
            planes = scale_planes(planes, self.scaled_size)
        if self.crop and not self.has_bars:
            planes = tuple(crop_plane(plane, self.crop, planes[0]) for plane in planes)
        return planes

    @property
    def cropped_shape(self) -> Shape:
        return self.shape._replace(width=self.scaled_size[0], height=self.scaled_size[1]).cropped(self.crop)

    def detail_plane(self, frame: Frame) -> Plane:
        """Luma or green, as coded: enough to see where things are, without the cost of converting colours."""
        planes = self._upright((frame.planes[frame.format.family == "rgb"],), frame.format)
        return scale_planes(planes, self.cropped_shape.size)[0]

    def picture(self, frame: Frame) -> Picture:
        """At `cropped_shape`, for a look at a frame out of its turn."""
        picture = self.colouring(self._upright(frame.planes, frame.format), frame.format, 0)
        return picture.with_planes(scale_planes(picture.planes, self.cropped_shape.size))

    @property
    def form(self) -> Hashable:
        """Everything that its partner decided about this input's pictures."""
        return self.source.rearranged, self.crop, self.colouring.form

    def note(self, step: str) -> None:
        self._notes.convert(f"{self.source.settings.role}: {step}")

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
            yield f"{'black bars left out: ' if self.has_bars else ''}cropped to {self.crop}"
        size, new_size = self.cropped_shape.size, self.size
        if self.placement:
            size, new_size = self.placement.source[:2], self.placement.target[:2]
        if size != new_size:
            yield "scaled from {}x{} to {}x{} (bicubic)".format(*size, *new_size)


class MatchedInputs:
    """Directs both inputs to the reference's size and colours, or refuses a pair that cannot be compared."""

    def __init__(self, reference: Input, distorted: Input, settings: Settings, notes: Notes) -> None:
        self.normalisers = Normaliser(reference, notes), Normaliser(distorted, notes)
        match_colours(self.normalisers[0].colouring, self.normalisers[1].colouring, notes)
        _match_shape(*self.normalisers, settings, notes)

    def finish(self, reference: Picture, distorted: Picture) -> Picture:
        """The distorted picture as it is scored, now that its reference picture is known."""
        placement = self.normalisers[1].placement
        return with_lost_picture(reference, distorted, placement) if placement else distorted


def _match_shape(reference: Normaliser, distorted: Normaliser, settings: Settings, notes: Notes) -> None:
    wanted, found = reference.cropped_shape, distorted.cropped_shape
    shows_whole_frame = found.size == reference.shape.size or not found.matches(wanted)
    if uncropped := ignored_container_crop(reference.source, distorted.source):
        distorted.scaled_size, distorted.crop = uncropped
        distorted.note("made without the crop in the reference's container, and so cropped alike")
    elif reference.crop and not distorted.crop and shows_whole_frame and found.matches(reference.shape):
        distorted.scaled_size, distorted.crop = reference.shape.size, reference.crop
    elif found.size == wanted.size and (found.pixel_aspect or 1) != (wanted.pixel_aspect or 1):
        notes.convert(f"pixel aspect tags differ ({wanted} and {found}); the samples are compared as stored")
    if settings.shift is None:
        _align(reference, distorted, settings, notes)
    elif not distorted.cropped_shape.matches(wanted):
        raise _different_shape(reference, distorted, _crop_of_bars(reference, distorted))
    elif any(settings.shift):
        _shift_as_given(reference, distorted, *settings.shift)
    distorted.size = reference.size


def _shift_as_given(reference: Normaliser, distorted: Normaliser, right: int, down: int) -> None:
    if 2 * abs(right) > reference.size[0] or 2 * abs(down) > reference.size[1]:
        raise InputError(f"--shift {right}:{down} is over half of the picture, {reference.cropped_shape}; reduce it")
    distorted.placement = Placement.of_shift(right, down, reference.size, distorted.cropped_shape.size)
    distorted.note(f"taken as {distorted.placement}, as given, and put back")


def _align(reference: Normaliser, distorted: Normaliser, settings: Settings, notes: Notes) -> None:
    layout = find_layout(reference, distorted, settings.offset or 0)
    if layout is None:
        raise _different_shape(reference, distorted)
    if area := layout.reference_area:
        reference.crop, reference.size, reference.has_bars = area, (area.width, area.height), True
        if max(Placement.of_area(area, reference.size, reference.shape.size).added) <= REACH:
            notes.warn(f"{reference.source.name} has black padding that {distorted.source.name} lacks; it is left out")
    if any(layout.placement.lost) or any(layout.placement.added):
        distorted.placement = layout.placement
        _report_placement(distorted, layout, notes)
        return
    wanted, found = reference.cropped_shape, distorted.cropped_shape
    if not found.matches(wanted):
        notes.warn(f"{distorted.source.name} is {found}, stretched from the reference's {wanted}, and is scaled back")
    elif not layout.is_seen and 1 < max(abs(found.width - wanted.width), abs(found.height - wanted.height)) <= REACH:
        notes.warn(
            f"{distorted.source.name} is {found}, nearly the reference's {wanted}, and is scaled to it; "
            "if it was cropped or padded instead, pass --crop or --crop-distorted"
        )


def _report_placement(distorted: Normaliser, layout: Layout, notes: Notes) -> None:
    placement = layout.placement
    has_bars = layout.distorted_area and max(placement.added) > REACH
    if has_bars and not any(placement.lost):
        distorted.note(f"black bars left out: {placement}")
        return
    distorted.note(f"found to be {placement}, and aligned")
    notes.warn(
        f"{distorted.source.name} was {placement} against the reference, so it is aligned before scoring; "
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
        if crops := bars_of(side, preview.__getitem__, range(len(preview))).crops_to(other.cropped_shape):
            return f"black bars explain it, so pass {flag} {crops[0]}"
    return None


def _remedy_for_shape(wanted: Shape, found: Shape) -> str:
    if found.width == wanted.width and 0 < found.height - wanted.height < REACH:
        return f"if the encoder padded it, pass --crop-distorted {Crop(*wanted.size, 0, 0)}"
    if Shape(found.height, found.width).matches(Shape(*wanted.size)):
        return "one seems to have lost its rotation tag, so restore it"
    return "crop them to the same area with --crop or --crop-distorted W:H:X:Y"
