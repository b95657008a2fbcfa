"""Rebuild the paper model: python -m train.paper --data FOLDER --work FOLDER"""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from deepvque.measuring import measure
from deepvque.model import Model, save_model
from deepvque.training.fitting import fit_monotone
from train.human_scores import load_pictures
from train.recipe import pretrained_encoder, recipe

STEPS = 1200


@recipe
def paper(data: Path, work: Path, output: Path) -> None:
    encoder = pretrained_encoder("model-2", data, work, steps=STEPS)
    live, quality = load_pictures("live_images", data)
    inputs = np.array([measure(item.reference, item.distorted, encoder, threads=1).inputs[0] for item in live.items])
    contents = [item.content for item in live.items]
    regressor = fit_monotone(inputs, quality, contents, higher_is_better=True, ends=(100.0, 0.0))
    training = encoder.description.training | {"fitted_on": [{"dataset": live.name, "contents": sorted(set(contents))}]}
    description = replace(encoder.description, name="paper", regressor=regressor, training=training)
    save_model(Model(description, encoder.weights), output)


if __name__ == "__main__":
    paper()
