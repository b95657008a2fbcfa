"""From one input's frames to upright Pictures of the size and colours that are scored, with a note of every step."""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from deepvque.errors import InputError
from deepvque.video.convert.colour_plan import Colouring
from deepvque.video.frame import Format, Frame, check_size
from deepvque.video.geometry import Shape, crop_plane, orient_plane, scale_planes
from deepvque.video.ignored import greyed
from deepvque.video.options import Crop
from deepvque.video.picture import Picture, Plane
from deepvque.video.read.inputs import Input
from deepvque.video.report import Notes
from deepvque.video.workers import FrameWorkers, result_of

_TURNS = {
    (False, True, False): "mirrored left to right",
    (False, False, True): "mirrored top to bottom",
    (False, True, True): "rotated by 180 degrees",
    (True, True, False): "rotated 90 degrees clockwise",
    (True, False, True): "rotated 90 degrees anticlockwise",
    (True, False, False): "rotated 90 degrees clockwise and mirrored",
    (True, True, True): "rotated 90 degrees anticlockwise and mirrored",
}


class Realignment(NamedTuple):
    """What alignment in space does to a picture, in place of plain scaling."""

    apply: Callable[[Picture], Picture]
    area_size: tuple[int, int]  # of the part that it takes
    scaled_size: tuple[int, int]  # of that part afterwards


class Normaliser:
    """Turns one input's frames into Pictures: at its first size and matrix, until it is matched to a partner."""

    def __init__(self, source: Input, notes: Notes) -> None:
        self.source = source
        self.shape = Shape.upright(source.format)
        self.crop = source.settings.crop
        self.scaled_size = self.shape.size  # before the crop
        self.size = self.shape.cropped(self.crop).size  # after it
        self.has_bars = False  # the crop was found, so what it leaves out must stay empty
        self.realignment: Realignment | None = None
        self.undisturbed_area: Crop | None = None  # of its pictures, if alignment in space changes their borders
        self.ignored: tuple[Crop, ...] = ()  # areas of its pictures
        self.colouring = Colouring(source, notes)
        self._formats_seen: set[Format] = set()
        self._count = 0
        self._ahead: tuple[FrameWorkers, Callable[[], list[Frame]]] | None = None
        self._begun: dict[int, tuple[Frame, Picture | Future[Picture]]] = {}  # by the identity of a frame's planes
        for note in source.header.notes:
            self.note(note)
        crop = self.crop
        if crop:
            if crop.left + crop.width > self.shape.width or crop.top + crop.height > self.shape.height:
                raise InputError(f"the crop {crop} reaches outside {source.name}, which is {self.shape}; reduce it")
            check_size(f"the crop of {source.name}", crop.width, crop.height)

    def __call__(self, frame: Frame) -> Picture:
        form = frame.format
        if form not in self._formats_seen:
            self._check(form)
        _, begun = self._begun.pop(id(frame.planes), (None, None))
        picture = result_of(begun) if begun else self._converted(frame)
        self._count += 1
        if picture.y.samples is not frame.planes[0].samples:
            self._begin_upcoming()
        return picture

    def resume(self, source: Input) -> None:
        """Go on with the same input from a later frame."""
        self.source = source
        self._count = source.first_number

    def work_ahead(self, workers: FrameWorkers, upcoming: Callable[[], list[Frame]]) -> None:
        """From now on, convert these frames early if that is slow. They stay unread, so alignment sees no change."""
        if workers.count > 1:
            self._ahead = workers, upcoming

    def _begin_upcoming(self) -> None:
        if not self._ahead or self.source.rearranged:  # then other frames take their place
            return
        workers, upcoming = self._ahead
        earlier, self._begun = self._begun, {}
        for frame in upcoming()[: workers.count]:
            # A new format and transparency leave notes, so they wait for their turn.
            if frame.format in self._formats_seen and not frame.format.has_alpha:
                key = id(frame.planes)
                self._begun[key] = earlier.get(key) or (frame, workers.begin(partial(self._converted, frame)))

    def _converted(self, frame: Frame) -> Picture:
        picture = self.colouring(self._upright(frame.planes, frame.format), frame.format, self._count)
        if self.realignment:
            picture = self.realignment.apply(picture)
        elif (picture.width, picture.height) != self.size:
            picture = picture.with_planes(scale_planes(picture.planes, self.size))
        return greyed(picture, self.ignored) if self.ignored else picture

    def _upright(self, planes: tuple[Plane, ...], form: Format) -> tuple[Plane, ...]:
        """With the user's crop. Frames of another size are first scaled, wherever pixels will be counted."""
        if any(form.orientation):
            planes = tuple(orient_plane(plane, form.orientation) for plane in planes)
        if self.crop or self.realignment:
            planes = scale_planes(planes, self.scaled_size)
        if self.crop and not self.has_bars:
            planes = tuple(crop_plane(plane, self.crop, planes[0]) for plane in planes)
        return planes

    @property
    def cropped_shape(self) -> Shape:
        return self.shape._replace(width=self.scaled_size[0], height=self.scaled_size[1]).cropped(self.crop)

    @property
    def is_moved(self) -> bool:
        """Whether its picture does not lie edge to edge with its partner's."""
        return self.realignment is not None and not self.has_bars

    def detail_plane(self, frame: Frame) -> Plane:
        """Luma or green, as coded: enough to see where things are, without the cost of converting colours."""
        planes = self._upright((frame.detail,), frame.format)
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
        self.colouring.note(step)

    def _check(self, form: Format) -> None:
        """Check a format against the first, and say what will be done to it."""
        shape = Shape.upright(form)
        if not shape.matches(self.shape):
            raise InputError(
                f"{self.source.name} changes shape from {self.shape} to {shape} at its frame {self._count}; "
                "score the part before that with --frames"
            )
        for step in self._steps(form, shape):
            self.note(step)
        self._formats_seen.add(form)

    def _steps(self, form: Format, shape: Shape) -> Iterator[str]:
        if any(form.orientation):
            yield f"{_TURNS[form.orientation]}, as its metadata asks"
        if shape.size != self.scaled_size:
            yield _scaling_note(shape.size, self.scaled_size)
        if self.crop:
            yield f"{'black bars left out: ' if self.has_bars else ''}cropped to {self.crop}"
        size, new_size = self.cropped_shape.size, self.size
        if self.realignment:
            size, new_size = self.realignment.area_size, self.realignment.scaled_size
        if size != new_size:
            yield _scaling_note(size, new_size)


def _scaling_note(size: tuple[int, int], new_size: tuple[int, int]) -> str:
    return "scaled from {}x{} to {}x{} (bicubic)".format(*size, *new_size)
