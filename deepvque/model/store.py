"""A model on disk: a folder with `model.json` and `weights.safetensors`. Reading either runs no code."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Meta, Struct

from deepvque import resources
from deepvque.errors import ModelError
from deepvque.features.architecture import Architecture
from deepvque.files import staged
from deepvque.model.regressor import Regressor
from deepvque.model.scale import QUALITY_SCALE, Scale

FORMAT = 1
DESCRIPTION_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"


class Description(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    name: str
    architecture: Architecture
    regressor: Regressor | None = None  # a pretrained encoder has none yet
    scale: Scale = QUALITY_SCALE
    # Each regressor input is multiplied by (3 / viewing distance) to its exponent. Without any, the distance is fixed.
    viewing_exponents: tuple[Annotated[float, Meta(ge=0, le=8)], ...] = ()
    training: dict[str, Any] = {}  # what it saw, for people and for `evaluate`; it changes no score


class _Version(Struct):
    format: int


@dataclass(frozen=True, eq=False)
class Model:
    description: Description
    weights: dict[str, np.ndarray]

    @cached_property
    def encoder_hash(self) -> str:
        """Of everything that decides the measurements."""
        architecture = self.description.architecture
        digest = hashlib.sha256(msgspec.json.encode(architecture))
        for name in sorted(self.weights if architecture.backbone else architecture.weight_shapes()):
            digest.update(self.weights[name].astype("<f4").tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def hash(self) -> str:
        """Of everything that decides a score."""
        description = self.description
        parts = self.encoder_hash, description.regressor, description.scale, description.viewing_exponents
        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]

    def average(self, inputs: np.ndarray) -> np.ndarray:
        """From the regressor's inputs for each frame to those for the whole video."""
        architecture = self.description.architecture
        if not architecture.time_norm:
            return inputs.mean(axis=0)
        # A tap's distance is its error to the power of its exponent. MS-SSIM's loss is already a squared error.
        exponents = [2.0, *(float(self.weights[f"distance.{tap.name}.exponent"][0]) for tap in architecture.taps())]
        norms = np.maximum(architecture.time_norm / np.array(exponents), 1)
        return (inputs**norms).mean(axis=0) ** (1 / norms)


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in resources.MODELS.glob(f"*/{DESCRIPTION_FILE}"))


def load_model(model: str | os.PathLike[str] | Model) -> Model:
    """A shipped model by name, or a model's folder. `./default` is a folder, and so is any `Path`."""
    if isinstance(model, Model):
        return model
    folder = resources.MODELS / model if isinstance(model, str) and model in shipped_names() else Path(model)
    if not (folder / DESCRIPTION_FILE).is_file():
        names = ", ".join(shipped_names())
        raise ModelError(f"no model {os.fspath(model)!r}: give one of {names}, or a folder with a {DESCRIPTION_FILE}")
    try:
        text = (folder / DESCRIPTION_FILE).read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
            raise ModelError(f"{folder} has model format {version} and this release reads {FORMAT}: upgrade deepvque")
        loaded = Model(msgspec.json.decode(text, type=Description), safetensors.numpy.load_file(folder / WEIGHTS_FILE))
        _check(loaded)
    except (OSError, ValueError, TypeError, msgspec.MsgspecError, safetensors.SafetensorError) as error:
        raise ModelError(f"the model in {folder} is damaged: {error}") from error
    return loaded


def _check(model: Model) -> None:
    """The kernels check no bounds, so nothing that disagrees with the description may reach them."""
    architecture, regressor = model.description.architecture, model.description.regressor
    for name, shape in architecture.weight_shapes().items():
        array = model.weights.get(name)
        if array is None or array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"{name} should be finite numbers of shape {shape}")
        if name.startswith("distance.") and array.min() <= 0:
            raise ValueError(f"{name} should be positive")
    if len(model.description.viewing_exponents) not in (0, len(architecture.input_names())):
        raise ValueError("it should have a viewing exponent for each input of its regressor")
    if regressor and regressor.input_count != len(architecture.input_names()):
        raise ValueError(f"its regressor should have {len(architecture.input_names())} inputs")


def save_model(model: Model, folder: Path) -> None:
    """Write the model's two files into `folder`. Stage a new folder, so that they appear together."""
    _check(model)
    folder.mkdir(parents=True, exist_ok=True)
    with staged(folder / WEIGHTS_FILE) as draft:
        draft.write_bytes(safetensors.numpy.save(model.weights))
    # Last, because a folder counts as a model once it has this file.
    with staged(folder / DESCRIPTION_FILE) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(model.description)) + b"\n")
