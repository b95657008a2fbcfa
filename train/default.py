"""Rebuild the default model: python -m train.default --data FOLDER --work FOLDER"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from deepvque.model import Model, MonotoneRegressor, save_model
from deepvque.model.scale import QUALITY_SCALE
from deepvque.training.datasets import Dataset
from deepvque.training.train import fitted_model
from train.distance_training import Examples, fit_svr, train_distance
from train.examples import cached, clip_examples, picture_examples
from train.human_scores import load_pictures
from train.labelled_clips import Clip, build_clips, load_clips
from train.recipe import pretrained_encoder, recipe
from train.viewing import viewing_exponents

FOLDS = 5
LAW_CONTENTS = ("bigbuckbunny_1080p", "ferris_720p", "davis_rollercoaster")
_FINE_STEP = 11  # odd, so that the bands fall on every part of a codec's blocks


def fold_of(content: str) -> int:
    return zlib.crc32(content.encode()) % FOLDS


def is_test_clip(content: str) -> bool:
    """Nothing is trained or chosen on these contents."""
    return content in LAW_CONTENTS or fold_of(content) == 0


@dataclass(frozen=True)
class Material:
    encoder: Model  # with the architecture to train, and as yet no weights for its distance
    datasets: list[Dataset]
    clips: list[Clip]
    examples: Examples
    trainable: np.ndarray  # marks every example but the test clips

    def fit(self, usable: np.ndarray) -> tuple[Model, MonotoneRegressor]:
        usable = usable & self.trainable
        distance = train_distance(self.encoder.description.architecture, self.examples, usable)
        regressor = fit_svr(distance, self.examples, usable)
        description = replace(self.encoder.description, regressor=regressor)
        return Model(description, self.encoder.weights | distance.arrays()), regressor


def gather(data: Path, work: Path) -> Material:
    plain = pretrained_encoder("default", data, work, steps=0)
    architecture = replace(plain.description.architecture, distance="masked", fine_step=_FINE_STEP, coarse_ms_ssim=True)
    encoder = Model(replace(plain.description, architecture=architecture), plain.weights)
    build_clips(data, work)
    clips = load_clips(work)
    rated = [load_pictures(name, data) for name in ("live_images", "tid2013")]
    examples = Examples(
        cached(work / "picture-cells", (example for pair in rated for example in picture_examples(*pair, encoder)))
        + cached(work / "clip-cells", clip_examples(clips, work / "clips", encoder))
    )
    is_test = np.isnan(examples.quality) & np.array([is_test_clip(content) for content in examples.content])
    return Material(encoder, [dataset for dataset, _ in rated], clips, examples, ~is_test)


@recipe
def default(data: Path, work: Path, output: Path) -> None:
    material = gather(data, work)
    model, regressor = material.fit(material.trainable)
    clips = [clip for clip in material.clips if not is_test_clip(clip.content)]
    description = fitted_model(model, regressor, material.datasets, name="default", scale=QUALITY_SCALE).description
    training = description.training | {
        "encoder_fitted_on": description.training["fitted_on"],
        "model_labelled_clips": len(clips),
    }
    exponents = viewing_exponents(model, regressor, clips, work / "clips")
    save_model(Model(replace(description, viewing_exponents=exponents, training=training), model.weights), output)


if __name__ == "__main__":
    default()
