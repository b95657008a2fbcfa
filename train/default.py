"""Rebuild the default model: python -m train.default --data FOLDER --work FOLDER"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from deepvque.features.architecture import Architecture, Detail, Stream, Texture
from deepvque.model import Model, MonotoneRegressor, save_model
from deepvque.training.datasets import Dataset
from deepvque.training.pretrain.architectures import linear_layers
from deepvque.training.train import fitted_model
from train.data.cache import key_of
from train.data.examples import cached, constructed_examples, labelled_examples, picture_examples
from train.data.human_scores import RATED_SETS, load_pictures
from train.data.labelled import Clip, labelled_clips, labelled_stills
from train.fit.cell_norms import NORM
from train.fit.labels import ExampleTable
from train.fit.playback import time_fields
from train.fit.recipe import pretrained_encoder, recipe
from train.fit.scale import viewers_scale
from train.fit.training import fit_svr, train_distance
from train.fit.viewing import viewing_exponents

FOLDS = 5
LAW_CONTENTS = ("bigbuckbunny_1080p", "ferris_720p", "davis_rollercoaster")
# Each first layer keeps every dimension of its blocks, and the details hold what is finer, so nothing goes unseen.
_AUTOENCODER = Architecture(
    lines=270,
    enlarge=True,
    native_ms_ssim=False,
    volume_frames=4,
    volume_side=64,
    streams=(
        Stream("luma", ("y",), linear_layers(32, (2, 4, 4), (1, 2, 2), (1, 2, 2))),
        Stream("chroma", ("u", "v"), linear_layers(32, (1, 4, 4)) + linear_layers(16, (1, 2, 2)), reduction=2),
    ),
    distance="l2",
)
ARCHITECTURE = replace(
    _AUTOENCODER,
    distance="masked",
    sliding=True,
    textures=(Texture("luma.0", (1, 4, 4)),),
    details=(Detail(("y",), side=8, zooms=(4, 2)), Detail(("u", "v"), side=8, zooms=(2, 1))),
    again=("luma.1", "luma.2", "luma.0.texture", "detail.y"),  # for banding, flicker, sharpening and added lines
    damped_by="luma.0",  # it sees motion
    rms_activity=True,
    saturating=True,
    time_norm=NORM,  # as over the picture, so that cells sampled from a clip's frames stand for all of it
    sdr_levels=True,
)


def fold_of(content: str) -> int:
    return zlib.crc32(content.encode()) % FOLDS


def is_test_clip(content: str) -> bool:
    """No model-labelled example of these contents is trained on."""
    return content in LAW_CONTENTS or fold_of(content) == 0


@dataclass(frozen=True)
class Material:
    encoder: Model  # with the architecture to train, and as yet no weights for its distance
    datasets: list[Dataset]
    clips: list[Clip]
    stills: list[Clip]
    examples: ExampleTable
    trainable: np.ndarray  # marks every example but the test clips and stills
    key: str  # changes with the examples

    @property
    def is_of_rated_content(self) -> np.ndarray:
        """Marks the human-scored pictures, and the stills that were cut from their references."""
        return np.isin(self.examples.content, [item.content for dataset in self.datasets for item in dataset.items])

    def fit(self, usable: np.ndarray) -> tuple[Model, MonotoneRegressor]:
        usable = usable & self.trainable
        distance = train_distance(self.encoder.description.architecture, self.examples, usable)
        regressor = fit_svr(distance, self.examples, usable)
        description = replace(self.encoder.description, regressor=regressor)
        return Model(description, self.encoder.weights | distance.arrays()), regressor


def gather(data: Path, work: Path) -> Material:
    plain = pretrained_encoder("default", _AUTOENCODER, data, work, steps=0)
    encoder = Model(replace(plain.description, architecture=ARCHITECTURE), plain.weights)
    rated = [load_pictures(name, data) for name in RATED_SETS]
    datasets = [dataset for dataset, _ in rated]
    clips = labelled_clips(data, work / "clips")
    references = {item.content: item.reference for dataset in datasets for item in dataset.items}
    stills = labelled_stills(data, work / "stills", references)
    pictures = (example for dataset, quality in rated for example in picture_examples(dataset, quality, encoder))
    rows = [(item.reference, item.distorted, item.content, item.distortion) for one in datasets for item in one.items]
    key = key_of(cached, ARCHITECTURE, plain.encoder_hash, rows, [quality for _, quality in rated], clips, stills)
    examples = ExampleTable(
        cached(work / "picture-cells", key, pictures)
        + cached(work / "clip-cells", key, labelled_examples("clips", clips, work / "clips", encoder))
        + cached(work / "still-cells", key, labelled_examples("stills", stills, work / "stills", encoder))
        + cached(work / "constructed-cells", key, constructed_examples(clips, work / "clips", encoder))
    )
    is_test = np.isnan(examples.quality) & np.array([is_test_clip(content) for content in examples.content])
    return Material(encoder, datasets, clips, stills, examples, ~is_test, key)


@recipe
def default(data: Path, work: Path, output: Path) -> None:
    material = gather(data, work)
    model, regressor = material.fit(material.trainable)
    clips = [clip for clip in material.clips if not is_test_clip(clip.content)]
    scale = viewers_scale(data)
    description = fitted_model(model, regressor, material.datasets, name="default", scale=scale).description
    training = description.training | {
        "encoder_fitted_on": description.training["fitted_on"],
        "model_labelled_clips": len(clips),
        "model_labelled_stills": sum(not is_test_clip(still.content) for still in material.stills),
    }
    exponents = viewing_exponents(data, regressor)
    description = replace(description, viewing_exponents=exponents, training=training, **time_fields(data))
    save_model(Model(description, model.weights), output)


if __name__ == "__main__":
    default()
