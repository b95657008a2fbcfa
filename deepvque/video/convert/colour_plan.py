"""Deciding from tags, profiles and flags which colours each input has, and what brings them to the reference's.

Most pairs share one colour space, so `primaries` and `icc` are imported only where they are needed.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError
from deepvque.video.convert.ycbcr import KNOWN_MATRICES, is_opaque, over_grey, to_picture, usual_matrix
from deepvque.video.frame import INKS, Format, Frame
from deepvque.video.geometry import subsampling
from deepvque.video.picture import Picture, Plane
from deepvque.video.read.inputs import PREVIEW_FRAMES, Input
from deepvque.video.report import Notes, PairReport
from deepvque.video.tags import DOLBY_VISION_5, SDR_CURVES, TRANSFERS, WHITE_NITS, Colour, is_for_inks

_DISPLAY_GAMMA = 2.2  # near enough to every SDR curve to tell whether one was applied
_LEAST_CURVE_EFFECT = 0.02  # on the mean of a picture, from 0 to 1; only black and white ones show less
_LEVELS_STEP_PIXELS = 8  # a mean needs few of them

_Convert = Callable[[np.ndarray], np.ndarray]  # of R'G'B'


class _StatedColour(NamedTuple):
    """What an input's tags, its ICC profile and the user's flags say. None is what they leave open."""

    primaries: str | None = None
    transfer: str | None = None
    profile: bytes | None = None

    def filled(self, matrix: str, otherwise: Colour) -> Colour:
        if self.profile:
            return Colour(matrix, profile=self.profile)
        if otherwise.profile and not self.primaries and not is_for_inks(otherwise.profile):
            return Colour(matrix, profile=otherwise.profile)
        return Colour(matrix, self.primaries or otherwise.primaries, self.transfer or otherwise.transfer)


_SRGB = _StatedColour("bt709", "sdr")


def _stated_transfer(source: Input, form: Format) -> str:
    """SDR, or the kind of HDR."""
    return form.transfer if form.transfer == DOLBY_VISION_5 else source.settings.transfer or form.transfer


def _stated_colour(source: Input, form: Format) -> _StatedColour:
    settings = source.settings
    transfer = _stated_transfer(source, form)
    if transfer == DOLBY_VISION_5:
        return _StatedColour("bt2020", transfer)
    primaries = settings.primaries or form.primaries
    if transfer != "sdr":  # a profile beside an HDR tag is a stand-in for SDR screens
        return _StatedColour(primaries, transfer)
    if form.pix_fmt == INKS:
        return _StatedColour(profile=form.icc_profile)
    if form.pix_fmt.startswith("xyz"):  # unpacking has made sRGB of it
        return _SRGB
    if form.icc_profile and not settings.primaries and not _has_unusable_profile(form):
        is_srgb = _are_alike(Colour("", profile=form.icc_profile), Colour(""))
        return _SRGB if is_srgb else _StatedColour(profile=form.icc_profile)
    curve = settings.transfer or SDR_CURVES.get(form.transfer_code)
    if source.header.is_picture_format and not source.header.is_array:  # an array cannot carry its profile
        # A gamma of 2.2 is how a PNG says sRGB to readers that know no better.
        return _StatedColour(primaries or "bt709", "sdr" if curve in (None, "gamma 2.2") else curve)
    return _StatedColour(primaries, curve)


def _has_unusable_profile(form: Format) -> bool:
    if form.icc_profile is None:
        return False
    from deepvque.video.icc import profile_space

    return not profile_space(form.icc_profile) or is_for_inks(form.icc_profile) != (form.pix_fmt == INKS)


def _are_alike(one: Colour, other: Colour) -> bool:
    if one.shares_space_with(other):
        return True
    from deepvque.video.convert.primaries import look_alike

    return look_alike(one, other)


def _ways_to_convert(source: Colour, target: Colour) -> list[_Convert | None]:
    """The likeliest comes first. None leaves R'G'B' as it is."""
    if source.shares_space_with(target):
        return [None]
    from deepvque.video.convert.primaries import interpretations

    return [one.convert for one in interpretations(source, target)]


def _fit_for_scoring(colour: Colour) -> Colour:
    """The colour itself, unless nothing can be converted to it, or it is linear light, which hides dark damage."""
    if not colour.profile:
        return colour._replace(transfer="srgb") if colour.transfer == "linear" else colour
    from deepvque.video.convert.primaries import is_fit_for_scoring

    return colour if is_fit_for_scoring(colour.profile) else Colour(colour.matrix)


def is_beyond_sdr(colour: Colour | None) -> bool:
    """Whether it is HDR, or SDR in other primaries than BT.709's, and its tags say what light it stands for."""
    if colour is None or colour.profile or colour.matrix not in KNOWN_MATRICES:
        return False
    return colour.transfer in TRANSFERS.values() or (colour.transfer == "sdr" and colour.primaries != "bt709")


class _ColourPlan(NamedTuple):
    """What is done to the frames of one format."""

    form: Format  # with its range and matrix settled
    own: Colour
    convert: _Convert | None
    result: Colour


class Colouring:
    """Turns one input's planes into Pictures: in its own first colours, until `match_colours` says otherwise."""

    def __init__(self, source: Input, notes: Notes) -> None:
        self.source, self._notes = source, notes
        self.tagged_matrix = self._matrix_of(source.format)
        self.matrix = self.tagged_matrix or usual_matrix(source.format.width, source.format.height)
        self.untagged_matrix = self.matrix
        self.transfer = _stated_transfer(source, source.format)
        usual = Colour(self.matrix, "bt709" if self.transfer == "sdr" else "bt2020")
        self._may_be_linear = True
        # That of its first frame, which is also what later frames without tags are taken to have.
        self.untagged = self.stated(source.format).filled(self.matrix, usual)
        self.target = _fit_for_scoring(self.untagged)
        self.applies_alpha = True
        self._leaves_open = False
        self._plans: dict[Format, _ColourPlan] = {}

    def __call__(self, planes: tuple[Plane, ...], tagged: Format, index: int) -> Picture:
        plan = self._plans.get(tagged) or self._settle(tagged, index)
        picture = _coloured(planes, plan)
        if tagged.has_alpha and not is_opaque(planes[-1], tagged.bits):
            if self.applies_alpha:
                picture = over_grey(picture, planes[-1], tagged.bits)
            self.note("shown over grey where transparent" if self.applies_alpha else "transparency ignored")
        return picture

    @property
    def form(self) -> Hashable:
        """Everything that its partner decided about this input's colours."""
        return self.target, self.untagged, self.applies_alpha

    def leave_open(self) -> None:
        """Where its first colours can be read in several ways, leave them as they are, for the caller to convert."""
        self._leaves_open = True
        self._plans.clear()

    def stated(self, form: Format) -> _StatedColour:
        stated = _stated_colour(self.source, form)
        if not self._may_be_linear and stated.transfer in (None, "linear"):
            return stated._replace(transfer="sdr")
        return stated

    def rule_out_linear(self) -> None:
        """Take it to have an ordinary curve, even if it or its partner is tagged as linear light."""
        self._may_be_linear = False
        self.untagged = self.stated(self.source.format).filled(self.matrix, self.untagged)

    def range_of(self, form: Format) -> str:
        return self.source.settings.range or form.range or ("limited" if form.family == "yuv" else "full")

    def note(self, step: str) -> None:
        self._notes.convert(f"{self.source.settings.role}: {step}")

    def _matrix_of(self, form: Format) -> str | None:
        if form.family != "yuv":
            return None
        matrix = self.source.settings.matrix or form.matrix
        if matrix == "derived":  # from the primaries, and so named as they are
            return self.source.settings.primaries or form.primaries
        return matrix

    def _settle(self, tagged: Format, index: int) -> _ColourPlan:
        """Fill in what a format's tags leave open, check it against the first, and say what will be done to it."""
        name = self.source.name
        if _stated_transfer(self.source, tagged) != self.transfer:
            raise InputError(
                f"{name} changes from {_title(self.transfer)} to {_title(tagged.transfer)} at its frame "
                f"{index}; score the part before that with --frames"
            )
        matrix = (self._matrix_of(tagged) or self.untagged_matrix) if tagged.family == "yuv" else None
        form = replace(tagged, range=self.range_of(tagged), matrix=matrix)
        own = self.stated(tagged).filled(matrix or self.matrix, self.untagged)
        ways = _ways_to_convert(own, self.target)
        plan = _ColourPlan(form, own, ways[0], self.target)
        if self._leaves_open and len(ways) > 1 and _are_alike(own, self.untagged):
            plan = _ColourPlan(form, own, None, own)
        if own.matrix != self.matrix or form.family == "rgb" or any(ways):
            unknown = [one for one in (own.matrix, self.matrix) if one not in KNOWN_MATRICES]
            if unknown:
                raise InputError(f"{name} cannot be compared across the {unknown[0]} matrix; convert one input first")
        if _has_unusable_profile(tagged) and not self.source.settings.primaries:
            self._notes.warn(f"{name} has an ICC profile that is damaged or does not fit it; it is ignored")
        for step in self._steps(tagged, plan):
            self.note(step)
        self._plans[tagged] = plan
        return plan

    def _steps(self, tagged: Format, plan: _ColourPlan) -> Iterator[str]:
        form = plan.form
        for tag in ("range", "matrix", "transfer", "primaries"):
            value = getattr(self.source.settings, tag)
            if value and value != getattr(tagged, tag):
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
        if _ways_to_convert(plan.own, self.target)[0]:
            whose = "the reference's " if self.target.profile else ""
            yield f"colours converted from its {plan.own.describe()} to {whose}{self.target.describe()}"


def _coloured(planes: tuple[Plane, ...], plan: _ColourPlan) -> Picture:
    if plan.convert is None:
        return to_picture(planes, plan.form, plan.result)
    from deepvque.video.convert.primaries import channels_recoloured, recoloured

    if plan.form.family == "rgb":
        return channels_recoloured(planes[:-1] if plan.form.has_alpha else planes, plan.form, plan.convert, plan.result)
    return recoloured(to_picture(planes, plan.form, plan.own), plan.convert, plan.result)


def match_colours(reference: Colouring, distorted: Colouring, notes: Notes) -> None:
    _match_transfer(reference, distorted, notes)
    _match_matrix(reference, distorted)
    _match_exr(reference, distorted, notes)
    _match_space(reference, distorted)
    # Encoders without alpha keep the colours that lie under it.
    reference.applies_alpha = distorted.source.format.has_alpha


def _match_transfer(reference: Colouring, distorted: Colouring, notes: Notes) -> None:
    if reference.transfer != distorted.transfer:
        raise InputError(
            f"{reference.source.name} is {_title(reference.transfer)} and {distorted.source.name} is "
            f"{_title(distorted.transfer)}, which cannot be compared; {_remedy_for_transfer(reference, distorted)}"
        )
    if reference.transfer != "sdr":
        notes.warn(_coded_values_warning(reference.transfer))


def _coded_values_warning(transfer: str) -> str:
    return f"HDR ({_title(transfer)}) is scored on its coded values; the scale is calibrated for SDR"


def with_sdr_levels_noted(report: PairReport, colour: Colour) -> PairReport:
    """The report for a model that has `sdr_levels`."""
    if not is_beyond_sdr(colour):
        return report
    white = "" if colour.transfer == "sdr" else f", with white at {WHITE_NITS} nits and highlights kept"
    line = f"both: {colour.describe()} scored as the same colours in SDR BT.709{white}"
    warnings = tuple(one for one in report.warnings if one != _coded_values_warning(colour.transfer))
    return replace(report, conversions=(*report.conversions, line), warnings=warnings)


def _remedy_for_transfer(reference: Colouring, distorted: Colouring) -> str:
    if DOLBY_VISION_5 in (reference.transfer, distorted.transfer):
        return "profile 5 has its true colours only after Dolby Vision processing, so convert it with that first"
    plain, tagged = (reference, distorted) if reference.transfer == "sdr" else (distorted, reference)
    return f"convert one, or if only a tag was lost, pass --{plain.source.settings.role}-transfer {tagged.transfer}"


def _title(transfer: str) -> str:
    return "Dolby Vision profile 5" if transfer == DOLBY_VISION_5 else transfer.upper()


def _match_matrix(reference: Colouring, distorted: Colouring) -> None:
    yuv = [side for side in (reference, distorted) if side.source.format.family == "yuv"]
    tags = [side.tagged_matrix for side in yuv if side.tagged_matrix]
    matrix = tags[0] if tags else (yuv or [reference])[0].matrix
    for side in (reference, distorted):
        side.matrix = matrix
        side.untagged_matrix = side.tagged_matrix or matrix
    if len(yuv) == 1 and not tags and "rgb" in (reference.source.format.family, distorted.source.format.family):
        yuv[0].note(f"no matrix tag, so taken as {matrix}, the usual one for its size")
    if tags and matrix != usual_matrix(reference.source.format.width, reference.source.format.height):
        for side in yuv:
            if not side.tagged_matrix:
                side.note(f"no matrix tag, so taken as {matrix}, as its partner is")
    layouts = [_chroma_layout(side.source.preview[0]) for side in yuv]
    if len(set(layouts)) == 2:
        distorted.note(f"{layouts[1]} chroma compared with the reference's {layouts[0]}")


def _match_exr(reference: Colouring, distorted: Colouring, notes: Notes) -> None:
    """EXR is meant to hold linear light, but ffmpeg reads and writes it without a curve. Brightness shows which."""
    if _is_exr(reference) == _is_exr(distorted) or reference.transfer != "sdr":
        return
    exr, other = (reference, distorted) if _is_exr(reference) else (distorted, reference)
    if exr.source.settings.transfer:
        return
    levels = _first_levels(exr)
    as_stored = levels.mean()
    with_curve = (levels ** (1 / _DISPLAY_GAMMA)).mean()
    if with_curve - as_stored < _LEAST_CURVE_EFFECT:
        notes.warn(
            f"{exr.source.name} is taken as linear light, which its first frames cannot confirm; "
            f"if it was converted without a curve, pass --{exr.source.settings.role}-transfer sdr"
        )
        return
    other.rule_out_linear()
    if _first_levels(other).mean() < (as_stored + with_curve) / 2:
        exr.rule_out_linear()
        exr.note("EXR taken as stored, not as linear light, since its levels are its partner's")


def _is_exr(side: Colouring) -> bool:
    """FFmpeg calls every EXR linear, and decodes it to floats."""
    form = side.source.format
    is_float = form.pix_fmt.endswith(("f16le", "f32le"))
    return side.source.header.is_picture_format and is_float and SDR_CURVES.get(form.transfer_code) == "linear"


def _first_levels(side: Colouring) -> np.ndarray:
    """Some of the luma of its first frames, from 0 for black to 1 for white."""
    levels = []
    for frame in islice(side.source.preview, PREVIEW_FRAMES):
        form = replace(frame.format, range=side.range_of(frame.format), matrix=None)
        luma = to_picture(frame.planes, form, Colour("bt709")).y.levels()
        levels.append(luma[::_LEVELS_STEP_PIXELS, ::_LEVELS_STEP_PIXELS].ravel())
    return ((np.concatenate(levels) - 16) / 219).clip(0, 1)


def _match_space(reference: Colouring, distorted: Colouring) -> None:
    own_colours = reference.untagged, distorted.untagged
    for side, own, partners in zip((reference, distorted), own_colours, own_colours[::-1], strict=True):
        side.untagged = side.stated(side.source.format).filled(side.untagged_matrix, partners)
        if not _are_alike(side.untagged, own):
            side.note(f"not tagged, so taken to have its partner's {side.untagged.describe()}")
    reference.target = distorted.target = _fit_for_scoring(reference.untagged)._replace(matrix=reference.matrix)
    if not _are_alike(reference.untagged, distorted.untagged):
        for side in (reference, distorted):
            form = side.source.format
            is_bare = not (form.icc_profile or form.primaries or side.source.settings.primaries)
            if side.source.header.is_picture_format and is_bare and side.untagged.transfer == "sdr":
                side.note("no colour profile, so taken as sRGB")


def _chroma_layout(frame: Frame) -> str:
    y, u = frame.planes[:2]
    names = {(1, 1): "4:4:4", (2, 1): "4:2:2", (2, 2): "4:2:0", (1, 2): "4:4:0", (4, 1): "4:1:1"}
    return names.get(subsampling(u, y), "4:1:0")
