"""CMYK pictures that have a profile. FFmpeg's decoders mix the black ink into the others, so Pillow reads them."""

import io
from dataclasses import replace

import av
import numpy as np

from deepvque.video.convert.icc import is_for_inks, profile_space
from deepvque.video.frame import Frame
from deepvque.video.picture import Plane

INKS = "cmyk"  # the pixel format of a frame whose four planes are amounts of ink


def with_inks(frame: Frame, packet: av.Packet | None) -> Frame:
    """The frame as the inks that its packet holds, if its profile is for inks. Otherwise the frame itself."""
    form = frame.format
    profile = form.icc_profile
    if packet is None or not (profile and is_for_inks(profile) and profile_space(profile)):
        return frame
    from PIL import Image

    try:
        with Image.open(io.BytesIO(bytes(packet)), formats=("JPEG", "TIFF")) as image:
            if (image.mode, image.size) != ("CMYK", (form.width, form.height)):
                return frame
            planes = tuple(Plane(np.asarray(ink), form.width) for ink in image.split())
    except (OSError, Image.DecompressionBombError):
        return frame
    inks = replace(form, pix_fmt=INKS, family="rgb", bits=8, has_alpha=False, range=None, matrix=None)
    return replace(frame, planes=planes, format=inks)
