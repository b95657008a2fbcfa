"""Rebuild the paper model: python -m train.paper --data FOLDER --work FOLDER"""

from pathlib import Path

from deepvque.model import save_model
from deepvque.model.regressor import QUALITY_SCALE
from deepvque.training.fitting import fit_monotone
from deepvque.training.pretrain.architectures import ARCHITECTURES
from deepvque.training.train import fitted_model
from train.data.human_scores import load_pictures
from train.fit.recipe import cached_extraction, pretrained_encoder, recipe

STEPS = 1200


@recipe
def paper(data: Path, work: Path, output: Path) -> None:
    encoder = pretrained_encoder("model-2", ARCHITECTURES["model-2"], data, work, steps=STEPS)
    live, quality = load_pictures("live_images", data)
    inputs = cached_extraction(work).regressor_inputs(live.items, encoder)
    contents = [item.content for item in live.items]
    regressor = fit_monotone(inputs, quality, contents, higher_is_better=True, ends=(100.0, 0.0))
    save_model(fitted_model(encoder, regressor, [live], name="paper", scale=QUALITY_SCALE), output)


if __name__ == "__main__":
    paper()
