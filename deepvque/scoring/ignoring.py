"""An ignored area has no error, which would flatter the rest of the picture."""

import numpy as np

from deepvque.model import Model


def without_ignored(inputs: np.ndarray, model: Model, scored_share: float) -> np.ndarray:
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
