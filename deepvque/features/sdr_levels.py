"""In front of any extractor: pictures beyond SDR BT.709 are put on its levels, so that the same colours score alike."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from deepvque.features.extractor import Extractor, Measurement, Volume
from deepvque.video.convert.colour_plan import is_beyond_sdr


class SdrLevelsExtractor(Extractor):
    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor

    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        if is_beyond_sdr(volumes[0][0].reference.colour):  # all the pictures of two videos have the same colours
            volumes = _converted(volumes)
        return self._extractor.measure(volumes, reference_form)

    def sharing(self) -> Extractor:
        return SdrLevelsExtractor(self._extractor.sharing())


def _converted(volumes: Sequence[Volume]) -> list[Volume]:
    from deepvque.features.cpu.sdr_levels import on_sdr_levels  # late, because the torch path needs no Numba for SDR

    pairs = [pair for volume in volumes for pair in volume]
    pictures = {id(picture): picture for pair in pairs for picture in (pair.reference, pair.distorted)}  # some repeat
    new = {key: on_sdr_levels(picture) for key, picture in pictures.items()}
    return [
        [replace(pair, reference=new[id(pair.reference)], distorted=new[id(pair.distorted)]) for pair in volume]
        for volume in volumes
    ]
