"""A source's mastering display and light levels, as options for an encoder. PyAV does not pass them on itself."""

import struct

from av.sidedata.sidedata import SideDataContainer

from deepvque.encoding.encoders import Encoder
from deepvque.encoding.master import Master
from deepvque.video.tags import HDR_TRANSFERS

_NAMES = {
    "x264": ("mastering-display", "cll"),
    "x265": ("master-display", "max-cll"),
    "av1": ("mastering-display", "content-light"),
}
_STEPS_A_COORDINATE = 50_000  # in H.264 and HEVC
_STEPS_A_NIT = 10_000
_DYNAMIC = {"DOVI_METADATA": "Dolby Vision", "DYNAMIC_HDR_PLUS": "HDR10+"}


def hdr_params(master: Master, encoder: Encoder) -> tuple[dict[str, str], list[str]]:
    """The options, and a warning for whatever they cannot carry."""
    if master.format.transfer not in HDR_TRANSFERS or "png" in master.codec:  # PyAV crashes on a PNG's side data
        return {}, []
    entries = SideDataContainer(master.first_frame)  # type: ignore[call-arg]
    warnings = [f"the encode leaves out the {title} metadata" for kind, title in _DYNAMIC.items() if kind in entries]
    display = light = None
    if "MASTERING_DISPLAY_METADATA" in entries:
        display = _display(bytes(entries["MASTERING_DISPLAY_METADATA"]), in_steps=encoder.name != "av1")
    if "CONTENT_LIGHT_LEVEL" in entries:
        light = "{},{}".format(*struct.unpack_from("2I", bytes(entries["CONTENT_LIGHT_LEVEL"])))
    if encoder.name in _NAMES:
        return {
            name: value for name, value in zip(_NAMES[encoder.name], (display, light), strict=True) if value
        }, warnings
    if display or light:
        warnings.append(f"{encoder.name} has no place for the mastering display and light levels of {master.name}")
    return {}, warnings


def _display(metadata: bytes, *, in_steps: bool) -> str | None:
    """From an AVMasteringDisplayMetadata: x and y of red, green, blue and white, and the least and most nits."""
    *ratios, has_primaries, has_luminance = struct.unpack_from("22i", metadata)
    if not (has_primaries and has_luminance and all(ratios[1::2])):
        return None
    values = [above / below for above, below in zip(ratios[::2], ratios[1::2], strict=True)]
    steps = [_STEPS_A_COORDINATE] * 8 + [_STEPS_A_NIT] * 2
    texts = [round(value * step) if in_steps else f"{value:g}" for value, step in zip(values, steps, strict=True)]
    return "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})".format(*texts)
