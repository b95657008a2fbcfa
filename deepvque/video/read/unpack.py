"""From a PyAV frame to planes and tags, without changing a sample's value."""

import re
from fractions import Fraction
from functools import lru_cache

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from deepvque.errors import InputError
from deepvque.video import tags
from deepvque.video.frame import Family, Format, Frame, Orientation, check_size
from deepvque.video.picture import Plane
from deepvque.video.read.side_data import SideDataReader

_PLANAR = re.compile(r"(yuv[aj]?4\d\dp|gbra?p|gray)((9|10|12|14|16)le)?")


def plane_view(plane: av.video.plane.VideoPlane, dtype: np.typing.DTypeLike) -> Plane:
    """The plane's own memory, padding included, unless it is stored bottom-up."""
    samples = np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)
    return Plane(samples if plane.line_size > 0 else samples[::-1].copy(), plane.width)


class Unpacker:
    def __init__(self, name: str, pixel_aspect: Fraction | None, side_data: SideDataReader, *, copy: bool) -> None:
        self._side_data = side_data
        self._name = name
        self._pixel_aspect = pixel_aspect
        self._copy = copy
        self._orientation = Orientation()
        self._reformatters = VideoReformatter(), VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Frame:
        check_size(self._name, frame.width, frame.height)
        pix_fmt = frame.format.name
        family, bits, has_alpha, steps = _route_to_planar(pix_fmt)
        matrix, icc_profile = self._side_data.matrix_and_profile(frame)
        if matrix is not None:
            self._orientation = self._orient(np.frombuffer(matrix, np.int32))
        transfer = tags.TRANSFERS.get(frame.color_trc, "sdr")
        if self._side_data.is_dolby_vision_5:  # its samples mean nothing without each frame's metadata
            transfer = "dolby-vision-5"
        form = Format(
            frame.width,
            frame.height,
            pix_fmt,
            family,
            bits,
            has_alpha,
            range=None if family == "rgb" else "full" if "yuvj" in pix_fmt else tags.RANGES.get(frame.color_range),
            matrix=tags.MATRICES.get(frame.colorspace) if family == "yuv" else None,
            transfer=transfer,
            transfer_code=frame.color_trc,
            primaries=tags.PRIMARIES.get(frame.color_primaries),
            icc_profile=icc_profile,
            pixel_aspect=self._pixel_aspect,
            orientation=self._orientation,
            interlaced=bool(frame.interlaced_frame),
            top_field_first=self._side_data.top_field_first(frame),
        )
        for reformatter, step in zip(self._reformatters, steps, strict=False):
            frame.colorspace = tags.UNSPECIFIED  # swscale refuses some matrices even when it only repacks
            frame = reformatter.reformat(frame, format=step, threads=1)
        planes = [plane_view(plane, np.uint8 if bits == 8 else np.uint16) for plane in frame.planes]
        if family == "rgb":
            planes[:3] = planes[2], planes[0], planes[1]
        if self._copy and not steps:
            planes = [Plane(plane.samples.copy(), plane.width) for plane in planes]
        return Frame(tuple(planes), form)

    def _orient(self, matrix: np.ndarray) -> Orientation:
        """Read a display matrix, which maps a stored (x, y) to (a x + c y, b x + d y)."""
        a, b, c, d = (float(matrix[index]) for index in (0, 1, 3, 4))
        if min(abs(a), abs(b)) > 0.02 * max(abs(a), abs(b)):
            raise InputError(f"{self._name} is tagged with a rotation that is not a right angle; remove the tag")
        return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


@lru_cache
def _route_to_planar(pix_fmt: str) -> tuple[Family, int, bool, tuple[str, ...]]:
    """The family, depth and alpha of the planar form of a format, and the conversions that lead there."""
    form = av.VideoFormat(pix_fmt, 64, 64)
    has_alpha = form.has_palette or any(component.is_alpha for component in form.components)
    bits = max(component.bits for component in form.components)
    family: Family = "yuv"
    if form.is_rgb or form.has_palette or pix_fmt.startswith(("xyz", "ya", "mono")):
        family = "rgb"
    elif len(form.components) == 1:
        family = "grey"
    if _PLANAR.fullmatch(pix_fmt):
        return family, bits, has_alpha, ()
    bits = 8 if bits <= 8 else bits if bits in (10, 12) else 16
    depth = "" if bits == 8 else f"{bits}le"
    if family == "grey":
        return family, bits, False, (f"gray{depth}",)
    if family == "yuv":
        layout = "444" if form.chroma_width() == 64 else "422" if form.chroma_height() == 64 else "420"
        return family, bits, has_alpha, (f"yuv{'a' * has_alpha}{layout}p{depth}",)
    planar = f"gbr{'a' * has_alpha}p{depth}"
    # From palettes, grey and short words, swscale is exact only on the way to packed RGB.
    if bits == 8 and not (form.is_rgb and form.bits_per_pixel >= 24):
        return family, bits, has_alpha, ("rgba" if has_alpha else "rgb24", planar)
    return family, bits, has_alpha, (planar,)
