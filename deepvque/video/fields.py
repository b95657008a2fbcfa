"""Interlaced and telecined video."""

from deepvque.video.inputs import Input
from deepvque.video.options import Settings
from deepvque.video.report import Notes


def match_fields(reference: Input, distorted: Input, settings: Settings, notes: Notes) -> tuple[Input, Input]:
    for one, other in ((reference, distorted), (distorted, reference)):
        if one.format.interlaced and not other.format.interlaced:
            notes.warn(
                f"{one.name} is interlaced and {other.name} is not marked so; "
                "frames are compared as stored, so any deinterlacing counts as distortion"
            )
    return reference, distorted
