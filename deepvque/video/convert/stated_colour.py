"""What an input's tags, its ICC profile and the user's flags say about its colours."""

from typing import NamedTuple

from deepvque.video.convert.icc import is_for_inks, profile_space
from deepvque.video.convert.readings import are_alike
from deepvque.video.frame import Format
from deepvque.video.read.inks import INKS
from deepvque.video.read.inputs import Input
from deepvque.video.tags import DOLBY_VISION_5, SDR_CURVES, Colour


class StatedColour(NamedTuple):
    """None is what they leave open."""

    primaries: str | None = None
    transfer: str | None = None
    profile: bytes | None = None

    def filled(self, matrix: str, otherwise: Colour) -> Colour:
        if self.profile:
            return Colour(matrix, profile=self.profile)
        if otherwise.profile and not self.primaries and not is_for_inks(otherwise.profile):
            return Colour(matrix, profile=otherwise.profile)
        return Colour(matrix, self.primaries or otherwise.primaries, self.transfer or otherwise.transfer)


_SRGB = StatedColour("bt709", "sdr")


def stated_transfer(source: Input, form: Format) -> str:
    """SDR, or the kind of HDR."""
    return form.transfer if form.transfer == DOLBY_VISION_5 else source.settings.transfer or form.transfer


def stated_colour(source: Input, form: Format) -> StatedColour:
    settings, transfer = source.settings, stated_transfer(source, form)
    if transfer == DOLBY_VISION_5:
        return StatedColour("bt2020", transfer)
    primaries = settings.primaries or form.primaries
    if transfer != "sdr":  # a profile beside an HDR tag is a stand-in for SDR screens
        return StatedColour(primaries, transfer)
    if form.pix_fmt == INKS:
        return StatedColour(profile=form.icc_profile)
    if form.pix_fmt.startswith("xyz"):  # unpacking has made sRGB of it
        return _SRGB
    if form.icc_profile and not settings.primaries and not has_unusable_profile(form):
        is_srgb = are_alike(Colour("", profile=form.icc_profile), Colour(""))
        return _SRGB if is_srgb else StatedColour(profile=form.icc_profile)
    curve = settings.transfer or SDR_CURVES.get(form.transfer_code)
    if source.header.is_picture_format:
        # A gamma of 2.2 is how a PNG says sRGB to readers that know no better.
        return StatedColour(primaries or "bt709", "sdr" if curve in (None, "gamma 2.2") else curve)
    return StatedColour(primaries, curve)


def has_unusable_profile(form: Format) -> bool:
    profile = form.icc_profile
    return profile is not None and (not profile_space(profile) or is_for_inks(profile) != (form.pix_fmt == INKS))
