"""Scoring the rest of the picture as if an ignored area were not there.

The reader has made it grey. Flat, it would make the picture seem calm, and so the errors more visible. Without an
error, it would dilute them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deepvque.features.extractor import Volume
from deepvque.model import Model
from deepvque.video import FramePair
from deepvque.video.ignored import with_scenery
from deepvque.video.options import Crop


def as_busy_as_the_rest(volumes: Sequence[Volume], areas: Sequence[Crop]) -> Sequence[Volume]:
    def filled(pair: FramePair) -> FramePair:
        reference, distorted = with_scenery(pair.reference, pair.distorted, areas)
        return replace(pair, reference=reference, distorted=distorted)

    return [list(map(filled, volume)) for volume in volumes] if areas else volumes


def undiluted(inputs: np.ndarray, model: Model, scored_share: float) -> np.ndarray:
    """Each of the regressor's inputs is a power of a mean over the picture. It becomes that of the share scored."""
    if scored_share == 1:
        return inputs
    architecture = model.description.architecture
    taps = architecture.taps()
    if architecture.distance == "masked":
        powers = [model.tap_exponent(tap) / model.weights[f"distance.{tap.name}.norm"][0] for tap in taps]
    else:
        powers = [{"l1": 1.0, "l2": 0.5}[architecture.distance]] * len(taps)
    return inputs / scored_share ** np.array([1.0, *powers])
