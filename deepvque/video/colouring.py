"""Bringing both inputs to the reference's colours, and recording every step."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from deepvque.errors import InputError
from deepvque.video.colour import is_opaque, over_grey, to_picture, usual_matrix
from deepvque.video.frame import LUMA_WEIGHTS, Format, Frame
from deepvque.video.inputs import Input
from deepvque.video.picture import Picture, Plane
from deepvque.video.report import Notes


class Colouring:
    """Turns one input's planes into Pictures: in its own first colours, until `match_colours` says otherwise."""

    def __init__(self, source: Input, notes: Notes) -> None:
        self.source, self._notes = source, notes
        self.tagged_matrix = self._matrix_of(source.format)
        self.untagged_matrix = self.matrix = self.tagged_matrix or usual_matrix(
            source.format.width, source.format.height
        )
        self.transfer = source.settings.transfer or source.format.transfer
        self.applies_alpha = True
        self._settled: dict[Format, Format] = {}

    def __call__(self, planes: tuple[Plane, ...], tagged: Format, index: int) -> Picture:
        form = self._settled.get(tagged) or self._settle(tagged, index)
        picture = to_picture(planes, form, self.matrix)
        if form.has_alpha and not is_opaque(planes[-1], form.bits):
            if self.applies_alpha:
                picture = over_grey(picture, planes[-1], form.bits)
            self.note("shown over grey where transparent" if self.applies_alpha else "transparency ignored")
        return picture

    @property
    def form(self) -> Hashable:
        """Everything that its partner decided about this input's colours."""
        return self.matrix, self.untagged_matrix, self.applies_alpha

    def note(self, step: str) -> None:
        self._notes.convert(f"{self.source.settings.role}: {step}")

    def _matrix_of(self, form: Format) -> str | None:
        return self.source.settings.matrix or form.matrix if form.family == "yuv" else None

    def _settle(self, tagged: Format, index: int) -> Format:
        """Fill in what a format's tags leave open, check it against the first, and say what will be done to it."""
        name, settings = self.source.name, self.source.settings
        if (settings.transfer or tagged.transfer) != self.transfer:
            raise InputError(
                f"{name} changes from {self.transfer.upper()} to {tagged.transfer.upper()} at its frame "
                f"{index}; score the part before that with --frames"
            )
        form = replace(
            tagged,
            range=settings.range or tagged.range or ("limited" if tagged.family == "yuv" else "full"),
            matrix=self._matrix_of(tagged) or self.untagged_matrix if tagged.family == "yuv" else None,
        )
        if form.matrix not in (None, self.matrix) or form.family == "rgb":
            for matrix in {form.matrix or self.matrix, self.matrix} - set(LUMA_WEIGHTS):
                raise InputError(f"{name} cannot be compared across the {matrix} matrix; convert one input first")
        for step in self._steps(tagged, form):
            self.note(step)
        self._settled[tagged] = form
        return form

    def _steps(self, tagged: Format, form: Format) -> Iterator[str]:
        settings = self.source.settings
        for tag in ("range", "matrix", "transfer"):
            if (value := getattr(settings, tag)) and value != getattr(tagged, tag):
                yield f"{tag} set to {value}"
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


def match_colours(reference: Colouring, distorted: Colouring, notes: Notes) -> None:
    _match_transfer(reference, distorted, notes)
    _match_matrix(reference, distorted)


def _match_transfer(reference: Colouring, distorted: Colouring, notes: Notes) -> None:
    if reference.transfer != distorted.transfer:
        plain, tagged = (reference, distorted) if reference.transfer == "sdr" else (distorted, reference)
        raise InputError(
            f"{reference.source.name} is {reference.transfer.upper()} and {distorted.source.name} is "
            f"{distorted.transfer.upper()}, which cannot be compared; convert one, or if only a tag was lost, "
            f"pass --{plain.source.settings.role}-transfer {tagged.transfer}"
        )
    if reference.transfer != "sdr":
        notes.warn(f"HDR ({reference.transfer.upper()}) is scored on its coded values; the scale is calibrated for SDR")


def _match_matrix(reference: Colouring, distorted: Colouring) -> None:
    yuv = [side for side in (reference, distorted) if side.source.format.family == "yuv"]
    tags = [side.tagged_matrix for side in yuv if side.tagged_matrix]
    matrix = tags[0] if tags else (yuv or [reference])[0].matrix
    for side in (reference, distorted):
        side.matrix = matrix
        side.untagged_matrix = side.tagged_matrix or matrix
    if len(yuv) == 1 and not tags and "rgb" in (reference.source.format.family, distorted.source.format.family):
        yuv[0].note(f"no matrix tag, so taken as {matrix}, the usual one for its size")
    for side in yuv:
        if (
            tags
            and not side.tagged_matrix
            and matrix != usual_matrix(reference.source.format.width, reference.source.format.height)
        ):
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
